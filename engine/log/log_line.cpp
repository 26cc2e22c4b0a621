#include "log/log_line.hpp"

#include <array>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <string_view>

namespace reconq::detail {
namespace {

constexpr std::size_t kMaxSourceText = 256;
constexpr std::size_t kMaxKeyText = 1024;
constexpr std::size_t kMaxMessageText = 2048;
static_assert(kMaxSourceText + kMaxKeyText + kMaxMessageText + 256 <= PIPE_BUF);

void append_escaped(std::string& line, char byte) {
  if (byte == '\n') {
    line += "\\n";
  } else if (byte == '"' || byte == '\\') {
    line += {'\\', byte};
  } else if (byte >= ' ' && byte <= '~') {
    line += byte;
  } else {
    std::array<char, 5> hex{};
    std::snprintf(hex.data(), hex.size(), "\\x%02x", static_cast<unsigned char>(byte));
    line += hex.data();
  }
}

void append_field(std::string& line, std::string_view name, std::string_view text,
                  std::size_t max_size) {
  line.append(" ").append(name).append("=\"");
  const std::size_t end = line.size() + max_size;
  for (; !text.empty() && line.size() < end; text.remove_prefix(1)) append_escaped(line, text[0]);
  line += text.empty() ? "\"" : "...\"";
}

}  // namespace

std::string log_line(const LogRecord& record) {
  std::string line = record.level == LogLevel::warning ? "reconq: warning:" : "reconq: error:";
  append_field(line, "source", record.source, kMaxSourceText);
  if (!record.key.empty()) append_field(line, "key", record.key, kMaxKeyText);
  append_field(line, "message", record.message, kMaxMessageText);
  return line + '\n';
}

}  // namespace reconq::detail

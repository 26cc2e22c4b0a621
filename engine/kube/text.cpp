#include "kube/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <system_error>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <nlohmann/json.hpp>

namespace reconq::detail::kube {
namespace {

/// Debian's Abseil has a string_view of its own.
absl::string_view for_abseil(std::string_view text) noexcept { return {text.data(), text.size()}; }

constexpr std::size_t kMaxSettingsBytes = std::size_t{64} << 20U;

struct CloseSettingsFile {
  void operator()(std::FILE* file) const noexcept { std::fclose(file); }
};

}  // namespace

std::string concat(std::initializer_list<std::string_view> parts) {
  const auto all = std::views::join(parts);
  return {all.begin(), all.end()};
}

std::string hex_of(char byte) { return absl::AsciiStrToUpper(absl::BytesToHexString({&byte, 1})); }

std::string printable(std::string_view text, std::size_t limit) {
  std::string out;
  for (const char c : text) {
    if (out.size() >= limit) return out + "...";
    if (c >= ' ' && c <= '~') {
      out += c;
    } else if (c == '\n') {
      out += "\\n";
    } else {
      out += "\\x" + hex_of(c);
    }
  }
  return out;
}

std::string valid_utf8(std::string_view text) {
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
      .get<std::string>();
}

bool has_control_character(std::string_view text) noexcept {
  return std::ranges::any_of(text, absl::ascii_iscntrl);
}

std::string_view without_blanks(std::string_view text) noexcept {
  const absl::string_view rest = absl::StripAsciiWhitespace(for_abseil(text));
  return {rest.data(), rest.size()};
}

std::string lower_case(std::string_view text) { return absl::AsciiStrToLower(for_abseil(text)); }

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  return absl::StrSplit(for_abseil(text), separator, absl::SkipEmpty());
}

std::string to_base64(std::string_view bytes) { return absl::Base64Escape(for_abseil(bytes)); }

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  return absl::Base64Unescape(for_abseil(text), &bytes) ? std::optional(bytes) : std::nullopt;
}

std::string timestamp(std::chrono::system_clock::time_point time, const char* format) {
  return absl::FormatTime(format, absl::FromChrono(time), absl::UTCTimeZone());
}

std::optional<std::int64_t> seconds_since_1970(std::string_view rfc3339) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, for_abseil(rfc3339), &time, nullptr))
    return std::nullopt;
  return absl::ToUnixSeconds(time);
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the library sets none.
  return value == nullptr ? "" : value;
}

std::string read_settings_file(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseSettingsFile> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw std::system_error(errno, std::generic_category());
  std::string text;
  std::array<char, 4096> block{};
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) throw std::system_error(errno, std::generic_category());
    text.append(block.data(), count);
    if (text.size() > kMaxSettingsBytes) throw std::system_error(EFBIG, std::generic_category());
  }
  return text;
}

}  // namespace reconq::detail::kube

#include "reader/key_lines.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace reconq::replay {
namespace {

bool has(std::string_view line, std::string_view part) {
  return line.find(part) != std::string_view::npos;
}

bool has(std::string_view line, char c) { return line.find(c) != std::string_view::npos; }

bool is_json(std::string_view line) {
  if (has(line, '"') || has("{}[]", line.front())) return true;
  // The tail of a record closes more than it opens.
  return (line.ends_with('}') && !has(line, '{')) || (line.ends_with(']') && !has(line, '['));
}

bool is_kubectl_message(std::string_view line) {
  constexpr auto kOpenings = std::to_array<std::string_view>(
      {"No resources found", "error: ", "Error from server", "Warning: ", "Unable to connect to ",
       "The connection to the server "});
  return std::ranges::any_of(kOpenings,
                             [&](std::string_view opening) { return line.starts_with(opening); });
}

bool is_yaml(std::string_view line) {
  return line == "---" || line.starts_with("- ") || line.ends_with(':') || has(line, ": ");
}

// Nearly any text would pass for keys, and give figures that mean nothing. Returns what `line`
// evidently is instead, with the fix, or nothing.
std::string_view other_format(std::string_view line, bool first) {
  if (line.size() > 1 && line.front() == '"' && line.find('"', 1) == line.size() - 1) {
    return "a JSON string: print keys without quotes, as 'jq -r' does";
  }
  if (is_json(line)) {
    return "JSON, but the input does not begin with a whole record: remove what comes before the "
           "first one";
  }
  if (is_kubectl_message(line)) return "a message from kubectl: record its standard output only";
  if (line.starts_with("# ") || line.starts_with("// ")) return "a comment: remove it";
  if (line.starts_with("```")) return "a Markdown fence: remove it";
  if (is_yaml(line)) return "YAML: use 'kubectl get -o json'";
  if (has(line, '\t') || has(line, "  ") || (first && line == "NAME")) {
    return "a table: use 'kubectl get -o json' or '-o name'";
  }
  if (line.find_first_of(" ,;") != std::string_view::npos || has(line, R"(\n)")) {
    return R"(several keys or columns: put one key on each line, as -o jsonpath does with {"\n"})";
  }
  return {};
}

// Stops one byte past `max_bytes`, so that an endless line takes no more memory than a key.
void take_line(Lookahead& bytes, std::string& line, std::size_t max_bytes) {
  line.clear();
  while (line.size() <= max_bytes) {
    const std::string_view chunk = bytes.available().substr(0, max_bytes + 1 - line.size());
    const auto length = static_cast<std::size_t>(
        std::ranges::find_if(chunk, [](char c) { return c == '\n' || c == '\r'; }) - chunk.begin());
    line += chunk.substr(0, length);
    bytes.skip(length);
    if (chunk.empty() || length < chunk.size()) {
      line.erase(line.find_last_not_of(" \t") + 1);
      return;
    }
  }
}

}  // namespace

void read_key_lines(Text& text, const KeySink& sink, const ReaderOptions& options) {
  std::string line;
  for (bool first = true; text.skip_space_and_marks() != Lookahead::kEnd; first = false) {
    take_line(text.bytes(), line, options.max_key_bytes);
    const std::string problem = key_problem(line, options.max_key_bytes);
    // The tail of a cut record is often too long for a key, but that is not what is wrong with it.
    const bool is_text = problem.empty() || (!has(line, '\0') && is_utf8(line));
    if (options.format == Format::detect && is_text) {
      if (const std::string_view other = other_format(line, first); !other.empty()) {
        throw Fault(text.line(), excerpt(line) + " looks like " + std::string(other) +
                                     " (if it is a key, pass --format keys)");
      }
    }
    if (!problem.empty()) throw Fault(text.line(), problem);
    sink(line);
  }
}

}  // namespace reconq::replay

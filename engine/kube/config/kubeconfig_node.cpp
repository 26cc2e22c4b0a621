#include "kube/config/kubeconfig_node.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

// These limits are needed because a YAML alias can make a document infinite.
constexpr int kMaxYamlMerges = 100;
constexpr int kMaxExtensionDepth = 100;
constexpr std::size_t kMaxExtensionBytes = std::size_t{64} << 10U;

bool is_json_number(const std::string& text) {
  if (text.empty() || text.find_first_not_of("0123456789+-.eE") != std::string::npos) return false;
  try {
    const Object object = Object::parse(concat({R"({"n":)", text, "}"}));
    return object["n"].number().has_value();
  } catch (const std::invalid_argument&) {
    return false;
  }
}

std::string for_yaml_cpp(std::string text) {
  if (text.find('\0') != std::string::npos) return text;  // UTF-16, which it decodes.
  // yaml-cpp does not treat a lone CR as a line break.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  // yaml-cpp lets an unclosed quote swallow the rest of the file, unless the file ends in the
  // middle of a line.
  return text + "\n#";
}

}  // namespace

KubeconfigNode::KubeconfigNode(const YAML::Node& node, std::string file, std::string field,
                               int line)
    : node_(node), file_(std::move(file)), field_(std::move(field)), line_(line) {}

KubeconfigNode KubeconfigNode::parse(const std::string& file, const std::string& text) {
  try {
    return {YAML::Load(for_yaml_cpp(text)), file, "", 0};
  } catch (const YAML::Exception& error) {
    const bool tabs = text.find("\n\t") != std::string::npos && !text.starts_with('{');
    // What follows a colon in yaml-cpp's messages is text from the file.
    const auto last_line = static_cast<int>(std::ranges::count(text, '\n'));
    KubeconfigNode(YAML::Node(), file, "", std::min(error.mark.line, last_line) + 1)
        .fail(concat({"is not valid YAML: ", printable(error.msg.substr(0, error.msg.find(':'))),
                      tabs ? " (indent with spaces, not tabs)" : ""}));
  }
}

KubeconfigNode KubeconfigNode::child(const YAML::Node& node, std::string field, int line) const {
  return {node, file_, std::move(field), line};
}

KubeconfigNode KubeconfigNode::member(const YAML::Node& node, std::string_view name,
                                      int line) const {
  // If its colon is mistyped, a field's name includes its value, which may be a secret.
  const std::string_view shown = name.substr(0, name.find_first_of(": ="));
  return child(node, concat({field_, field_.empty() ? "" : ".", printable(shown, 40)}), line);
}

KubeconfigNode KubeconfigNode::called(std::string field) const {
  return child(node_, std::move(field), line_);
}

void KubeconfigNode::collect(std::vector<std::pair<std::string, KubeconfigNode>>& found,
                             int& merges) const {
  if (!*this) return;
  if (!node_.IsMap()) fail("must be a mapping of names to values");
  if (++merges > kMaxYamlMerges) fail("merges too many mappings");
  std::set<std::string> names;
  std::vector<KubeconfigNode> bases;
  for (const auto& entry : node_) {
    const std::string& name = entry.first.Scalar();
    const KubeconfigNode value = member(entry.second, name, entry.first.Mark().line + 1);
    if (!names.insert(name).second) value.fail("is there twice");
    if (name != "<<") {
      found.emplace_back(name, value);
    } else if (value.node_.IsSequence()) {
      for (const KubeconfigNode& base : value.items()) bases.push_back(base);
    } else {
      bases.push_back(value);
    }
  }
  for (const KubeconfigNode& base : bases) base.called(field_).collect(found, merges);
}

std::vector<std::pair<std::string, KubeconfigNode>> KubeconfigNode::members() const {
  std::vector<std::pair<std::string, KubeconfigNode>> all;
  int merges = 0;
  collect(all, merges);
  std::set<std::string> names;
  std::vector<std::pair<std::string, KubeconfigNode>> first;
  for (const auto& entry : all) {
    if (names.insert(entry.first).second) first.push_back(entry);
  }
  return first;
}

KubeconfigNode KubeconfigNode::operator[](std::string_view name) const {
  for (const auto& [key, value] : members()) {
    if (key == name) return value;
  }
  return member(YAML::Node(), name, line_);
}

std::vector<KubeconfigNode> KubeconfigNode::items() const {
  std::vector<KubeconfigNode> all;
  if (!*this) return all;
  if (!node_.IsSequence()) fail("must be a list");
  for (const auto& item : node_) {
    all.push_back(
        child(item, concat({field_, "[", std::to_string(all.size()), "]"}), item.Mark().line + 1));
  }
  return all;
}

std::string KubeconfigNode::text() const {
  if (!*this) return "";
  if (!node_.IsScalar()) fail("must be a string");
  if (node_.Scalar().find('\0') != std::string::npos) fail("has a zero byte");
  return node_.Scalar();
}

std::string KubeconfigNode::line() const {
  std::string value = text();
  if (has_control_character(value)) fail("has a line break or another control character");
  return value;
}

std::string KubeconfigNode::path() const {
  const std::string value = line();
  if (value.empty()) return "";
  // Absolute, since the process may change its directory before the file is read again.
  std::error_code error;
  const std::filesystem::path file = std::filesystem::absolute(file_, error);
  if (error) fail("cannot be resolved: " + error.message());
  return (file.parent_path() / value).lexically_normal().string();
}

bool KubeconfigNode::flag() const {
  bool value = false;
  if (*this && !YAML::convert<bool>::decode(node_, value)) fail("must be true or false");
  return value;
}

std::string KubeconfigNode::json() const {
  std::string out;
  write_json(out, 0);
  return out;
}

void KubeconfigNode::write_json(std::string& out, int depth) const {
  if (depth > kMaxExtensionDepth || out.size() > kMaxExtensionBytes) fail("is too large");
  const char* comma = "";
  if (!*this) {
    out += "null";
  } else if (node_.IsMap()) {
    out += '{';
    for (const auto& [name, value] : members()) {
      out += concat({std::exchange(comma, ","), quote(name), ":"});
      value.called(field_).write_json(out, depth + 1);
    }
    out += '}';
  } else if (node_.IsSequence()) {
    out += '[';
    for (const KubeconfigNode& item : items()) {
      out += std::exchange(comma, ",");
      item.called(field_).write_json(out, depth + 1);
    }
    out += ']';
  } else {
    const std::string value = text();
    const bool unquoted = node_.Tag() == "?";
    const bool literal = unquoted && (value == "true" || value == "false" || is_json_number(value));
    out += literal ? value : quote(value);
  }
}

void KubeconfigNode::fail(std::string_view why) const {
  throw ConfigError(concat({"reconq: ", printable(file_), line_ > 0 ? ":" : "",
                            line_ > 0 ? std::to_string(line_) : "", ": ",
                            field_.empty() ? "the file" : field_, " ", why}));
}

}  // namespace reconq::detail::kube

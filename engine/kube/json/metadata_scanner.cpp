#include "kube/json/metadata_scanner.hpp"

#include <utility>

#include "kube/json/json_framer.hpp"
#include "kube/text.hpp"

namespace reconq::detail::kube {

void MetadataScanner::scan(std::string_view bytes) {
  for (const char c : bytes) {
    if (in_string_) {
      scan_in_string(c);
    } else if (c == '"') {
      in_string_ = true;
      string_ = c;
    } else if (!is_json_space(c)) {
      after_colon_ = c == ':';
      if (c == '{' || c == '[') ++depth_;
      if ((c == '}' || c == ']') && depth_ != 0) --depth_;
      if (depth_ != 0 && depth_ <= path_.size() && (after_colon_ || c == '{' || c == '[')) {
        path_[depth_ - 1] = after_colon_ ? string_ : "";
      }
    }
  }
}

void MetadataScanner::scan_in_string(char c) {
  if (string_.size() <= kLongestString) string_ += c;
  if (std::exchange(escaped_, false)) return;
  escaped_ = c == '\\';
  in_string_ = c != '"';
  if (!in_string_ && after_colon_ && string_.size() <= kLongestString) take_string_value();
}

void MetadataScanner::take_string_value() {
  if (event_ && depth_ == 1 && path_[0] == R"("type")") type_ = string_;
  if (event_ && path_[0] != R"("object")") return;
  const std::size_t top = event_ ? 1 : 0;
  if (depth_ != top + 2 || path_[top] != R"("metadata")") return;
  for (std::size_t n = 0; n < kFields.size(); ++n) {
    if (path_[top + 1] == kFields[n]) values_[n] = string_;
  }
}

std::string MetadataScanner::summary() const {
  std::string members;
  for (std::size_t n = 0; n < kFields.size(); ++n) {
    if (values_[n].empty()) continue;
    members += concat({members.empty() ? "" : ",", kFields[n], ":", values_[n]});
  }
  const std::string object = concat({R"({"metadata":{)", members, "}}"});
  return event_ ? concat({R"({"type":)", type_, R"(,"object":)", object, "}"}) : object;
}

}  // namespace reconq::detail::kube

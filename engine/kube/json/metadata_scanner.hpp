// Finds the name and identity of an object whose JSON is too large or too deep to parse. It takes
// pieces of any size, holds a few short strings, and checks nothing.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace reconq::detail::kube {

class MetadataScanner {
 public:
  /// `event` is true if the text is a watch event, and false if it is a bare object.
  explicit MetadataScanner(bool event) noexcept : event_(event) {}

  void scan(std::string_view bytes);

  /// JSON of the same shape, with only an event's type and the name, namespace, uid and resource
  /// version in the object's metadata.
  [[nodiscard]] std::string summary() const;

 private:
  static constexpr std::array<std::string_view, 4> kFields{R"("name")", R"("namespace")",
                                                           R"("uid")", R"("resourceVersion")"};
  /// A longer string counts as missing.
  static constexpr std::size_t kLongestString = 4096;

  void scan_in_string(char c);
  void take_string_value();

  // Strings are kept as they came, with their quotes.
  bool event_;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
  bool after_colon_ = false;
  std::string string_;
  std::array<std::string, 3> path_;  // The current member's name at each depth.
  std::string type_ = "null";
  std::array<std::string, kFields.size()> values_;
};

}  // namespace reconq::detail::kube

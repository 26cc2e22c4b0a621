// A value in a kubeconfig, with its location. Any invalid value throws a ConfigError that names the
// file, the line and the field, and never quotes the value.
#pragma once

#include <yaml-cpp/yaml.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kube/access.hpp"

namespace reconq::detail::kube {

class KubeconfigNode {
 public:
  /// The whole of `text`, which was read from `file`.
  static KubeconfigNode parse(const std::string& file, const std::string& text);

  KubeconfigNode(const KubeconfigNode&) = default;
  // Assigning to a YAML::Node changes the document.
  KubeconfigNode& operator=(const KubeconfigNode&) = delete;
  ~KubeconfigNode() = default;

  /// False if it is missing or null, which read as empty.
  explicit operator bool() const { return !node_.IsNull(); }
  KubeconfigNode operator[](std::string_view name) const;
  /// Returns the same value, named `field` in error messages.
  [[nodiscard]] KubeconfigNode called(std::string field) const;

  [[nodiscard]] std::string text() const;
  /// Text with no control characters.
  [[nodiscard]] std::string line() const;
  /// A relative path is resolved against the kubeconfig's directory.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::vector<KubeconfigNode> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, KubeconfigNode>> members() const;
  [[nodiscard]] std::string json() const;

  [[noreturn]] void fail(std::string_view why) const;

  /// If `check` throws std::runtime_error, rethrows that as a ConfigError with this value's
  /// location.
  template <class Check>
  auto checked(Check check, std::string_view value) const {
    try {
      return check(value);
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }

 private:
  KubeconfigNode(const YAML::Node& node, std::string file, std::string field, int line);

  [[nodiscard]] KubeconfigNode child(const YAML::Node& node, std::string field, int line) const;
  [[nodiscard]] KubeconfigNode member(const YAML::Node& node, std::string_view name,
                                      int line) const;
  void collect(std::vector<std::pair<std::string, KubeconfigNode>>& found, int& merges) const;
  void write_json(std::string& out, int depth) const;

  YAML::Node node_;
  std::string file_;
  std::string field_;
  int line_;  // From 1, or 0 if unknown.
};

}  // namespace reconq::detail::kube

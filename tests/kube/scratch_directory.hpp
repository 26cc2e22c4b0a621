#pragma once

#include <string>
#include <string_view>

namespace reconq::test {

/// A new directory, which goes with all that is in it.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Replaces the file at a stroke, making directories as needed, and returns its path.
  std::string write(const std::string& name, std::string_view text) const;  // NOLINT(*-nodiscard)

 private:
  std::string path_;
};

}  // namespace reconq::test

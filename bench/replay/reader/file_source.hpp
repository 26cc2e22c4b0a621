#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "reader/byte_source.hpp"

namespace reconq::replay {

/// A file, a pipe or standard input.
class FileSource final : public ByteSource {
 public:
  /// "-" is standard input. Throws SourceError, naming the path, if it cannot be opened.
  explicit FileSource(const std::string& path);
  ~FileSource() override;

  std::size_t read(std::span<char> out) override;

  /// What messages call this input.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

 private:
  bool owned_;
  std::string name_;
  int descriptor_;
};

}  // namespace reconq::replay

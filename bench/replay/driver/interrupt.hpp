// Ctrl-C, the only way to end a live watch. The first one ends the input; the second, the process.
//
// catch_interrupt is called once, before any thread starts. The handler may run on any thread, and
// any thread may call interrupted.
#pragma once

#include <cstddef>
#include <exception>
#include <span>

#include "reader/byte_source.hpp"
#include "reader/file_source.hpp"

namespace reconq::replay {

void catch_interrupt();
[[nodiscard]] bool interrupted() noexcept;

/// Unwinds the reader.
class Interrupted : public std::exception {};

/// Throws Interrupted instead of waiting on.
class InterruptibleSource final : public ByteSource {
 public:
  explicit InterruptibleSource(FileSource& file) : file_(&file) {}

  std::size_t read(std::span<char> out) override;

 private:
  FileSource* file_;
};

}  // namespace reconq::replay

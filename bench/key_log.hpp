// A sequence of keys, end to end in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reconq::bench {

/// with_same_room() gives an empty log that can take as much again with no allocation and no page
/// fault, so that a worker can fill it in a timed part.
template <class Key>
class KeyLog;

template <>
class KeyLog<std::uint64_t> {
 public:
  void append(std::uint64_t key) { keys_.push_back(key); }
  [[nodiscard]] std::size_t size() const noexcept { return keys_.size(); }
  std::uint64_t operator[](std::size_t position) const noexcept { return keys_[position]; }

  [[nodiscard]] KeyLog with_same_room() const {
    KeyLog log = *this;
    log.keys_.clear();
    return log;
  }

 private:
  // Keeps a log that one thread writes off the lines that others read.
  alignas(128) std::vector<std::uint64_t> keys_;
};

template <>
class KeyLog<std::string> {
 public:
  void append(std::string_view key) { bounds_.push_back(text_.append(key).size()); }
  [[nodiscard]] std::size_t size() const noexcept { return bounds_.size() - 1; }
  std::string_view operator[](std::size_t position) const noexcept {
    return {text_.data() + bounds_[position], bounds_[position + 1] - bounds_[position]};
  }

  [[nodiscard]] KeyLog with_same_room() const {
    KeyLog log = *this;
    log.text_.clear();
    log.bounds_.resize(1);
    return log;
  }

 private:
  alignas(128) std::string text_;
  std::vector<std::size_t> bounds_{0};
};

}  // namespace reconq::bench

// User-defined keys that make trouble for a queue.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <stdexcept>

namespace reconq::test {

/// Counts its live copies, and can be told to throw from its copy, hash or equality.
class TrackedKey {
 public:
  enum class Fault : unsigned char { none, copy, hash, equal };

  struct Error : std::runtime_error {
    Error() : std::runtime_error("a planted fault") {}
  };

  explicit TrackedKey(int id) noexcept : id_(id) { alive_.fetch_add(1, std::memory_order_relaxed); }
  TrackedKey(const TrackedKey& other) : id_(other.id_) {
    trip(Fault::copy);
    alive_.fetch_add(1, std::memory_order_relaxed);
  }
  TrackedKey& operator=(const TrackedKey&) = default;
  ~TrackedKey() { alive_.fetch_sub(1, std::memory_order_relaxed); }

  [[nodiscard]] int id() const noexcept { return id_; }
  [[nodiscard]] std::size_t hash() const {
    trip(Fault::hash);
    return static_cast<std::size_t>(id_);
  }
  bool operator==(const TrackedKey& other) const {
    trip(Fault::equal);
    return id_ == other.id_;
  }

  /// Constructions less destructions.
  static long alive() { return alive_.load(std::memory_order_relaxed); }

  /// On this thread, `fault` throws every time after it has passed `passes` times.
  static void arm(Fault fault, int passes = 0) {
    armed_ = fault;
    passes_ = passes;
  }

 private:
  static void trip(Fault fault) {
    if (armed_ == fault && passes_-- <= 0) throw Error();
  }

  static inline std::atomic<long> alive_{0};
  static inline thread_local Fault armed_ = Fault::none;
  static inline thread_local int passes_ = 0;

  int id_;
};

}  // namespace reconq::test

template <>
struct std::hash<reconq::test::TrackedKey> {
  std::size_t operator()(const reconq::test::TrackedKey& key) const { return key.hash(); }
};

// What an informer keeps about its user's code: the errors, and whether this thread is running it.
// Any thread may call it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <reconq/detail/informer_core.hpp>

#include "controller/reentrancy_guard.hpp"

namespace reconq::detail::cache {

/// A statistic. Relaxed, since it publishes nothing else.
class Tally {
 public:
  void add(std::uint64_t count = 1) noexcept { count_.fetch_add(count, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const noexcept {
    return count_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<std::uint64_t> count_{0};
};

class UserCode {
 public:
  explicit UserCode(const Setup& setup)
      : name_(setup.name), on_error_(setup.on_error), key_text_(setup.key_text) {}

  [[nodiscard]] bool runs_here() const noexcept { return ReentrancyGuard<UserCode>::of(*this); }

  /// Counts the error, and passes it to the hook or else to the log. An error with no name gets the
  /// informer's name.
  void report(const Error& error) noexcept;
  [[nodiscard]] std::exception_ptr last_source_error() const;
  [[nodiscard]] std::string_view log_source() const noexcept {
    return name_.empty() ? "informer" : std::string_view(name_);
  }

  /// Calls `step`. If that throws, reports it and returns false.
  bool guarded(ErrorOrigin origin, std::string_view name, std::optional<RawKey> key,
               const auto& step) noexcept {
    try {
      step();
      return true;
    } catch (...) {
      report({origin, name, key, std::current_exception()});
      return false;
    }
  }

  [[nodiscard]] std::uint64_t errors(ErrorOrigin origin) const noexcept {
    return errors_[static_cast<std::size_t>(origin)].get();
  }

 private:
  void write_to_log(const Error& error) const noexcept;

  std::string name_;
  std::function<void(const Error&)> on_error_;
  std::string (*key_text_)(RawKey key);
  mutable std::mutex mutex_;  // Owns last_source_error_.
  std::exception_ptr last_source_error_;
  std::array<Tally, static_cast<std::size_t>(ErrorOrigin::refused_add) + 1> errors_;
};

}  // namespace reconq::detail::cache

#pragma once

#include <exception>
#include <utility>

#include <reconq/context.hpp>
#include <reconq/detail/controller_core.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/result.hpp>

namespace reconq {

namespace detail {
template <class Key, class Hash, class Equal>
class UserCode;
}

/// One run of an async or a batch reconciler. The key cannot run again until this run has been
/// finished and the reconciler has returned.
///
/// One thread uses it at a time. It may move between threads and finish on any of them, even after
/// its controller is gone. Finishing it again, or finishing a moved-from run, does nothing.
template <class Key>
class AsyncRun {
 public:
  using KeyView = detail::KeyView<Key>;

  AsyncRun(AsyncRun&& other) noexcept
      : run_(std::exchange(other.run_, nullptr)), key_(other.key_) {}

  /// If this object holds an unfinished run, that run ends with Result::retry().
  AsyncRun& operator=(AsyncRun&& other) noexcept {
    if (this != &other) {
      finish(Result::retry());
      run_ = std::exchange(other.run_, nullptr);
      key_ = other.key_;
    }
    return *this;
  }

  AsyncRun(const AsyncRun&) = delete;
  AsyncRun& operator=(const AsyncRun&) = delete;

  /// An unfinished run ends with Result::retry().
  ~AsyncRun() {
    if (run_ != nullptr) finish(Result::retry());
  }

  /// The key and the context are valid until the run is finished, even if this object is moved.
  [[nodiscard]] KeyView key() const noexcept { return detail::view_of<Key>(key_); }
  [[nodiscard]] Context& context() const noexcept { return detail::context_of(*run_); }

  void finish(const Result& result) noexcept { end(result, nullptr); }

  /// Finishes as if the reconciler had thrown `error`: the key is retried, and Hooks::on_error gets
  /// the error.
  void fail(const std::exception_ptr& error) noexcept { end(Result::retry(), error); }

 private:
  template <class, class, class>
  friend class detail::UserCode;

  AsyncRun(detail::OpenRun& run, detail::KeyHandle<Key> key) noexcept : run_(&run), key_(key) {}

  void end(const Result& result, const std::exception_ptr& error) noexcept {
    if (run_ != nullptr) detail::finish_run(*std::exchange(run_, nullptr), result, error);
  }

  detail::OpenRun* run_;  // Null once finished.
  detail::KeyHandle<Key> key_;
};

}  // namespace reconq

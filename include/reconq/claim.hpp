#pragma once

#include <cstdint>
#include <utility>

#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/queue_core.hpp>
#include <reconq/result.hpp>

namespace reconq {

namespace detail {
// Not a member of Claim, where it crashes g++ 16.
inline constexpr Outcome kDroppedClaim{.kind = Outcome::Kind::retry};
}  // namespace detail

template <class Key, class Hash, class Equal>
class Queue;

/// The exclusive right to run one key, as returned by Queue::get.
///
/// One thread uses a claim at a time. It may move between threads and end on any of them, even
/// after its queue is gone. Ending it never throws, and is lock-free, except that the last claim of
/// a queue that is gone frees the queue's memory. Ending it again, or ending a moved-from claim,
/// does nothing.
template <class Key>
class Claim {
 public:
  using KeyView = detail::KeyView<Key>;

  Claim(Claim&& other) noexcept
      : engine_(std::exchange(other.engine_, nullptr)), run_(other.run_), key_(other.key_) {}

  /// If this object holds an open claim, that claim ends with Result::retry().
  Claim& operator=(Claim&& other) noexcept {
    if (this != &other) {
      end(&detail::kDroppedClaim);
      engine_ = std::exchange(other.engine_, nullptr);
      run_ = other.run_;
      key_ = other.key_;
    }
    return *this;
  }

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// An open claim ends with Result::retry(), so an exception does not lose the key.
  ~Claim() {
    if (engine_ != nullptr) end(&detail::kDroppedClaim);
  }

  /// The key is valid until the claim ends, even if the claim is moved.
  [[nodiscard]] KeyView key() const noexcept { return detail::view_of<Key>(key_); }

  /// See Context::reasons.
  [[nodiscard]] std::uint16_t reasons() const noexcept { return run_.reasons(); }

  /// Ends the run and keeps the failure count, like client-go's Done.
  void done() noexcept { end(nullptr); }

  /// Ends the run as `result` says.
  void finish(const Result& result) noexcept { end(&detail::ResultAccess::outcome(result)); }

 private:
  template <class, class, class>
  friend class Queue;

  Claim(detail::Engine& engine, detail::RunId run, detail::KeyHandle<Key> key) noexcept
      : engine_(&engine), run_(run), key_(key) {}

  void end(const detail::Outcome* outcome) noexcept {
    if (engine_ != nullptr) detail::finish_claim(*std::exchange(engine_, nullptr), run_, outcome);
  }

  detail::Engine* engine_;  // Null once ended.
  detail::RunId run_;
  detail::KeyHandle<Key> key_;
};

}  // namespace reconq

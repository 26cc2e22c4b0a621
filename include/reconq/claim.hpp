#pragma once

#include <cstdint>
#include <utility>

#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/queue_core.hpp>
#include <reconq/result.hpp>

namespace reconq {

template <class Key, class Hash, class Equal>
class Queue;

/// The exclusive right to run one key.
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
      : engine_(std::exchange(other.engine_, nullptr)),
        id_(other.id_),
        storage_(other.storage_),
        key_(other.key_),
        ticket_(other.ticket_) {}

  /// A claim that this one still holds ends as a retry.
  Claim& operator=(Claim&& other) noexcept {
    if (this != &other) {
      finish(Result::retry());
      engine_ = std::exchange(other.engine_, nullptr);
      id_ = other.id_;
      storage_ = other.storage_;
      key_ = other.key_;
      ticket_ = other.ticket_;
    }
    return *this;
  }

  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// A claim that has not ended is a retry, so an exception loses no key.
  ~Claim() {
    if (engine_ != nullptr) finish(Result::retry());
  }

  /// Valid until the claim ends, however often it moves.
  [[nodiscard]] KeyView key() const noexcept { return detail::view_of<Key>(key_); }

  /// Ends the run and keeps the failure count, like client-go's Done.
  void done() noexcept { end(nullptr); }

  /// Ends the run as `result` says.
  void finish(Result result) noexcept { end(&detail::ResultAccess::outcome(result)); }

 private:
  template <class, class, class>
  friend class Queue;

  Claim(detail::Engine& engine, const detail::RunHandle& handle,
        detail::KeyHandle<Key> key) noexcept
      : engine_(&engine), id_(handle.id), storage_(handle.key), key_(key), ticket_(handle.ticket) {}

  void end(const detail::Outcome* outcome) noexcept {
    if (engine_ != nullptr) {
      detail::end_run(*std::exchange(engine_, nullptr), id_, storage_, outcome, ticket_);
    }
  }

  detail::Engine* engine_;  // Null once ended.
  std::uint64_t id_;
  const void* storage_;
  detail::KeyHandle<Key> key_;
  detail::Ticket ticket_;
};

}  // namespace reconq

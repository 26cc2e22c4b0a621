// The calls of a round. Every member of theirs sometimes throws, and most sometimes yield.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string_view>
#include <thread>
#include <utility>

#include <reconq/dispatcher.hpp>

#include "common.hpp"
#include "dispatch/call_audit.hpp"
#include "finishers.hpp"

namespace reconq::stress::dispatch {

struct Injected : std::runtime_error {
  Injected() : runtime_error("injected") {}
};

/// What the calls of one round share.
struct World {
  CallAudit& audit;
  Finishers& finishers;
  std::uint64_t seed;
  /// No call gives up, and its retries have no end, so all content must arrive.
  bool persistent;
  std::atomic<std::uint64_t> copies{0};
};

/// The object that is synced.
struct Snapshot {
  std::uint64_t dice = 0;
  Content taken{};  ///< What the sync took off the calls, for the syncing thread to apply.
};

inline void misbehave(Random& random) {
  if (random.one_in(8)) std::this_thread::yield();
  if (random.one_in(40)) throw Injected();
}

/// A member that makes its call's copy throw.
class Fragile {
 public:
  explicit Fragile(World& world) noexcept : world_(&world) {}
  Fragile(Fragile&&) noexcept = default;
  Fragile(const Fragile& other) : world_(other.world_) {
    // Elsewhere it could be the last attempt, and its content would rightly go unsent.
    if (!world_->persistent) return;
    if (world_->copies.fetch_add(1, std::memory_order_relaxed) % 61 == 0) throw Injected();
  }

  World* operator->() const noexcept { return world_; }

 private:
  World* world_;
};

struct Request {
  Fragile world;
  std::uint32_t key;
  CallId id;
  Content content;

  [[nodiscard]] Random dice(std::uint64_t purpose) const {
    return Random(Random(world->seed + id).next() + purpose);
  }

  [[nodiscard]] Random begin() const {
    return dice(2 + world->audit.begin_attempt(key, id, content));
  }

  /// The server's answer. It may throw.
  Result answer(Random& random) const {
    if (random.one_in(4)) std::this_thread::yield();
    const std::uint32_t roll = random.below(32);
    const bool succeeds = roll > 4;
    if (succeeds) world->audit.apply(content);
    world->audit.end_attempt(key, id, succeeds);
    if (succeeds) return Result::done();
    if (roll == 0) throw Injected();
    if (roll == 1) return Result::after(std::chrono::milliseconds(0));
    if (roll == 2) return Result::retry().not_before(std::chrono::milliseconds(1));
    return roll == 3 && !world->persistent ? Result::give_up() : Result::retry();
  }
};

struct Blocking : Request {
  Result execute(Context& /*context*/) const {
    Random random = begin();
    return answer(random);
  }
};

struct Async : Request {
  void execute(AsyncCall handle) const {
    Random random = begin();
    // It uses `this` on another thread, which the dispatcher must keep alive.
    Finishers::Job job([this, random, kept = std::move(handle)]() mutable {
      AsyncCall own = std::move(kept);
      static_cast<void>(own.context().stop_token());
      try {
        own.finish(answer(random));
      } catch (const Injected&) {
        if (random.one_in(2)) own.fail(std::current_exception());
      }
    });
    if (random.one_in(4)) {
      job();
    } else {
      world->finishers.post(std::move(job));
    }
    misbehave(random);
  }
};

template <class Form>
struct Patch : Form {
  static constexpr std::string_view type = "patch";

  void merge(const Patch& older) {
    Random random = this->dice(0);
    exclusively(random, [&] {
      for (const CallId piece : older.content) {
        if (!this->world->audit.applied(piece)) this->content.push_back(piece);
      }
    });
  }

  void sync(Snapshot& snapshot) {
    Random random(snapshot.dice++);
    exclusively(random, [&] {
      if (!random.one_in(3)) return;
      for (const CallId piece : std::exchange(this->content, {})) snapshot.taken.push_back(piece);
    });
  }

  [[nodiscard]] bool is_no_op() const {
    Random random = this->dice(1);
    misbehave(random);
    return this->content.empty();
  }

  void exclusively(Random& random, const std::function<void()>& change) const {
    this->world->audit.enter_rules(this->key);
    change();
    if (random.one_in(4)) std::this_thread::yield();
    this->world->audit.leave_rules(this->key);
    misbehave(random);
  }
};

/// Outranks a patch in the rounds that have a table. It has none of the optional members.
template <class Form>
struct Bind : Form {
  static constexpr std::string_view type = "bind";
};

}  // namespace reconq::stress::dispatch

#include "dispatcher/intake.hpp"

#include <exception>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "dispatcher/waiting_calls.hpp"

namespace reconq::detail::dispatch {
namespace {

struct SyncedCall {
  CallRef seen{};  // As it was when the hold began.
  CallRef copy{};
  bool no_op = false;
};

/// The calls of one sync, in order. The usual single call needs no allocation.
class SyncedCalls {
 public:
  void add_if_it_syncs(StoredCall& call) {
    if (!call.kind().syncs) return;
    if (!only_.seen && several_.empty()) {
      only_.seen = call.share();
      return;
    }
    if (several_.empty()) several_.push_back(std::move(only_));
    several_.push_back({.seen = call.share()});
  }

  [[nodiscard]] std::span<SyncedCall> all() noexcept {
    return only_.seen ? std::span(&only_, 1) : std::span(several_);
  }

 private:
  SyncedCall only_;
  std::vector<SyncedCall> several_;
};

/// An object's entry, locked for one add or sync. The destructor unlocks the shard before it
/// destroys any of the user's calls or keys.
class LockedEntry {
 public:
  LockedEntry(State& state, Controller<RunId>& controller, const KeyProbe& key)
      : state_(state),
        controller_(controller),
        key_(key),
        hash_(state.table.hash(key)),
        shard_(state.table.shard_of(hash_)),
        spare_(state.own(nullptr)),
        lock_(shard_.lock()) {}
  LockedEntry(const LockedEntry&) = delete;
  LockedEntry& operator=(const LockedEntry&) = delete;

  ~LockedEntry() {
    if (entry_ != nullptr) shard_.pass_turn(*entry_);
    const EntryPtr unused =
        entry_ != nullptr ? state_.erase_if_unused(shard_, *entry_) : state_.own(nullptr);
    if (unused && unused->keeps_run) needless_run_ = unused->id;
    if (lock_) lock_.unlock();
    if (needless_run_) cancel(*needless_run_);
    seen_.reset();
    state_.dismiss(std::move(displaced_), displaced_as_, [this] { return key_.text(); });
  }

  /// Takes `call` only if it is accepted, and sets its error if it fails.
  Admission add(CallRef& call) {
    std::optional<bool> no_op;
    if (!call->kind().may_be_no_op) no_op = false;
    // For a new object this repeats once, after is_no_op has run and an entry has been allocated
    // outside the lock.
    for (;;) {
      if (closed()) return Admission::closed;
      find();
      if (closed()) return Admission::closed;
      if (entry_ != nullptr) return join(call, no_op);
      if (no_op.value_or(false)) return Admission::skipped;
      if (spare_) return accept(call, nullptr);

      lock_.unlock();
      if (!no_op) call->pending.error = consult([&] { no_op = call->is_no_op(); });
      if (!no_op) return Admission::failed;
      if (!*no_op) spare_.reset(key_.new_entry());
      lock_ = shard_.lock();
    }
  }

  /// Leaves in `synced` the replaced calls, for the caller to destroy after the unlock.
  std::exception_ptr sync(void* object, SyncedCalls& synced) {
    find();
    if (entry_ == nullptr) return nullptr;
    if (entry_->executing && !entry_->superseded) synced.add_if_it_syncs(*entry_->executing);
    for (StoredCall* call = entry_->waiting.get(); call != nullptr;
         call = call->pending.next.get()) {
      synced.add_if_it_syncs(*call);
    }
    if (synced.all().empty()) return nullptr;
    std::exception_ptr error = hold([&] {
      for (SyncedCall& call : synced.all()) {
        call.copy = call.seen->writable();
        call.copy->sync(object);
        call.no_op = call.copy->is_no_op();
      }
    });
    if (error) return error;
    if (!entry_->ran) skip_leading_no_ops(synced.all());
    for (SyncedCall& call : synced.all()) {
      CallRef& link =
          entry_->executing == call.seen ? entry_->executing : link_to(*entry_, call.seen.get());
      if (!link) continue;
      call.copy->pending = std::move(link->pending);
      link.swap(call.copy);
    }
    return nullptr;
  }

 private:
  [[nodiscard]] bool closed() const noexcept { return state_.stage() != Stage::open; }

  /// Finds the entry, and waits until no other thread holds it. It may lose all its calls
  /// meanwhile.
  void find() {
    entry_ = shard_.find(hash_, key_);
    if (entry_ != nullptr) shard_.wait_turn(*entry_, lock_);
  }

  std::exception_ptr consult(const auto& rules) noexcept {
    const RulesGuard inside(state_.table);
    try {
      rules();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::exception_ptr hold(const auto& rules) noexcept {
    entry_->held = true;
    entry_->ran = entry_->executing != nullptr;
    lock_.unlock();
    std::exception_ptr error = consult(rules);
    lock_ = shard_.lock();
    entry_->held = false;
    return error;
  }

  /// Adds a call to an object that already has an entry.
  Admission join(CallRef& call, std::optional<bool> no_op) {
    const Comparison comparison = compare(*entry_, *call->type);
    if (comparison.less_relevant) return Admission::skipped;
    StoredCall* const older = comparison.replaces;
    const bool merges = older != nullptr && older->type == call->type && older->kind().merges &&
                        call->kind().merges;
    if (merges && &older->kind() != &call->kind()) return refuse_namesake(*call);

    entry_->ran = entry_->executing != nullptr;
    if (merges || !no_op) {
      if (older != nullptr) seen_ = older->share();
      call->pending.error = hold([&] {
        if (merges) call->merge(*older);
        no_op = call->is_no_op();
      });
      if (call->pending.error) return Admission::failed;
      if (closed()) return Admission::closed;
    }
    if (!no_op.value_or(false) || may_change_without(older)) return accept(call, older);
    withdraw_through(older, CallStatus::overwritten);
    return Admission::skipped;
  }

  /// Whether a call is in flight, has just failed, or waits and is not `older`. Any of these may
  /// change the object, and so give a no-op something to do.
  [[nodiscard]] bool may_change_without(const StoredCall* older) const noexcept {
    const StoredCall* const first = entry_->waiting.get();
    return entry_->ran || entry_->backs_off ||
           (first != nullptr && (first != older || first->pending.next));
  }

  /// Fails a call that cannot merge the older one, because it is another C++ type with the same
  /// name. Overwriting would lose what was meant to be merged.
  static Admission refuse_namesake(StoredCall& call) {
    call.pending.error = std::make_exception_ptr(std::logic_error(
        "reconq: Dispatcher::add: two C++ types that merge are both named " + call.type->name));
    return Admission::failed;
  }

  void skip_leading_no_ops(std::span<const SyncedCall> synced) noexcept {
    const StoredCall* last = nullptr;
    const StoredCall* next = entry_->waiting.get();
    for (const SyncedCall& call : synced) {
      if (call.seen.get() != next || !call.no_op) break;
      last = next;
      next = call.seen->pending.next.get();
    }
    withdraw_through(last, CallStatus::skipped);
  }

  /// Removes the waiting calls up to and including `last`, or none if it is null. The object must
  /// have no call in flight.
  void withdraw_through(const StoredCall* last, CallStatus status) noexcept {
    if (last == nullptr) return;
    displaced_ = take_waiting_through(*entry_, last);
    displaced_as_ = status;
    if (entry_->waiting) return;
    entry_->backs_off = false;
    needless_run_ = entry_->id;
  }

  /// `older` is the call that it replaces, if any, which may have started or ended during a hold.
  Admission accept(CallRef& call, const StoredCall* older) {
    if (entry_ == nullptr || (!entry_->has_call() && !entry_->keeps_run)) {
      const RunId id = shard_.fresh_id(hash_);
      if (entry_ == nullptr) {
        if (!state_.admit_object()) return Admission::full;
        entry_ = spare_.release();
        entry_->id = id;
        shard_.insert(*entry_);
      }
      entry_->id = id;
      // This is the last step that can throw, and the destructor then erases the unused entry. If
      // the add is refused, a cancel is under way that has not reached this shard yet, and will
      // find the call.
      controller_.add(id);
    }
    entry_->keeps_run = false;
    if (older != nullptr && older == entry_->executing.get()) entry_->superseded = true;
    displaced_ = take_waiting(link_to(*entry_, older));
    put_waiting(link_to(*entry_, nullptr), std::move(call));
    state_.begin_work();
    return Admission::accepted;
  }

  void cancel(RunId run) noexcept {
    try {
      controller_.cancel(run);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the run will come, and find nothing.
    }
  }

  State& state_;
  Controller<RunId>& controller_;
  const KeyProbe& key_;
  const std::uint32_t hash_;
  Shard& shard_;

  EntryPtr spare_;
  CallRef seen_;  // Keeps the call that an add replaces alive during the hold.
  CallRef displaced_;
  CallStatus displaced_as_ = CallStatus::overwritten;
  std::optional<RunId> needless_run_;

  std::unique_lock<std::mutex> lock_;
  Entry* entry_ = nullptr;  // Null unless the shard is locked or the object held.
};

CallStatus status_of(Admission refusal) noexcept {
  if (refusal == Admission::skipped) return CallStatus::skipped;
  return refusal == Admission::closed ? CallStatus::closed : CallStatus::failed;
}

}  // namespace

Admission add_call(State& state, Controller<RunId>& controller, const KeyProbe& key, CallRef call) {
  const CallGuard inside(state);
  call->type = &state.types.find(call->kind().name);
  const Admission admission = LockedEntry(state, controller, key).add(call);
  if (admission == Admission::accepted) return admission;
  if (admission == Admission::full) call->pending.error = std::make_exception_ptr(DispatcherFull());
  state.deliver(std::move(call), status_of(admission), [&key] { return key.text(); });
  return admission;
}

void sync_call(State& state, Controller<RunId>& controller, const KeyProbe& key, void* object) {
  const CallGuard inside(state);
  SyncedCalls leftover;
  const std::exception_ptr error = LockedEntry(state, controller, key).sync(object, leftover);
  if (error) std::rethrow_exception(error);
}

}  // namespace reconq::detail::dispatch

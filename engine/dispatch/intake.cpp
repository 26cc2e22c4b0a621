#include "dispatch/intake.hpp"

#include <exception>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

namespace reconq::detail::dispatch {
namespace {

/// One add's or sync's stay with an object. Leaving unlocks the shard, and only then lets go of
/// what is the user's.
class Stay {
 public:
  Stay(State& state, Controller<RunId>& controller, const KeyProbe& key)
      : state_(state),
        controller_(controller),
        key_(key),
        hash_(state.table.hash(key)),
        shard_(state.table.shard_of(hash_)),
        spare_(state.own(nullptr)),
        lock_(shard_.mutex) {}
  Stay(const Stay&) = delete;
  Stay& operator=(const Stay&) = delete;

  ~Stay() {
    const EntryPtr unused =
        entry_ != nullptr ? state_.erase_if_unused(shard_, *entry_) : state_.own(nullptr);
    if (unused && unused->keeps_run) needless_run_ = unused->id;
    if (lock_) lock_.unlock();
    if (needless_run_) cancel(*needless_run_);
    seen_.reset();
    state_.dismiss(std::move(displaced_), displaced_as_);
  }

  /// Takes `call` only if it is accepted, and sets its error if it fails.
  Admission add(Owed& call) {
    StoredCall& fresh = *call.call;
    std::optional<bool> no_op;
    if (!fresh.kind().may_be_no_op) no_op = false;
    for (;;) {  // Repeats at most twice: once it knows no_op, and once it has an entry to spare.
      if (closed()) return Admission::closed;
      find();
      if (closed()) return Admission::closed;
      if (const StoredCall* newest = entry_ != nullptr ? entry_->newest() : nullptr) {
        if (fresh.type->relevance < newest->type->relevance) return Admission::skipped;
        if (fresh.type == newest->type && fresh.kind().merges && newest->kind().merges) {
          return &fresh.kind() == &newest->kind() ? merge(call) : refuse_namesake(call);
        }
      }
      const bool known = entry_ != nullptr;
      if (no_op && *no_op && !(known && (entry_->executing || entry_->backs_off))) return drop();
      if (no_op && (known || spare_)) return accept(call);

      entry_ = nullptr;
      lock_.unlock();
      if (!no_op) call.error = consult([&] { no_op = fresh.is_no_op(); });
      if (!no_op) return Admission::failed;
      if (!known && !*no_op) spare_.reset(key_.new_entry());
      lock_.lock();
    }
  }

  /// Leaves in `copy` the call that it has no more use for.
  std::exception_ptr sync(void* object, CallRef& copy) {
    find();
    if (entry_ == nullptr || !entry_->newest()->kind().syncs) return nullptr;
    bool no_op = false;
    std::exception_ptr error = hold([&] {
      copy = seen_->writable();
      copy->sync(object);
      no_op = copy->is_no_op();
    });
    if (error) return error;
    if (no_op && !entry_->ran) {
      withdraw(CallStatus::skipped);
    } else if (entry_->waiting.call == seen_) {
      entry_->waiting.call.swap(copy);
    } else if (entry_->executing == seen_) {
      entry_->executing.swap(copy);
    }
    return nullptr;
  }

 private:
  [[nodiscard]] bool closed() const noexcept { return state_.stage() != Stage::open; }

  /// Waits out other threads' holds. An entry that nobody holds has a call.
  void find() {
    Entry* found = shard_.find(hash_, key_);
    for (; found != nullptr && found->held; found = shard_.find(hash_, key_)) {
      found->awaited = true;
      shard_.released.wait(lock_);
    }
    entry_ = found;
  }

  std::exception_ptr consult(const auto& rules) noexcept {
    const InsideRules inside(state_.table);
    try {
      rules();
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }

  std::exception_ptr hold(const auto& rules) noexcept {
    seen_ = entry_->newest()->share();
    entry_->held = true;
    entry_->ran = entry_->executing != nullptr;
    lock_.unlock();
    std::exception_ptr error = consult(rules);
    lock_.lock();
    entry_->held = false;
    if (std::exchange(entry_->awaited, false)) shard_.released.notify_all();
    return error;
  }

  Admission merge(Owed& call) {
    bool no_op = false;
    call.error = hold([&] {
      call.call->merge(*seen_);
      no_op = call.call->is_no_op();
    });
    if (call.error) return Admission::failed;
    if (closed()) return Admission::closed;
    return no_op && !entry_->ran && !entry_->backs_off ? drop() : accept(call);
  }

  /// Overwriting would lose what was meant to be merged.
  static Admission refuse_namesake(Owed& call) {
    call.error = std::make_exception_ptr(
        std::logic_error("reconq: Dispatcher::add: two C++ types that merge are both named " +
                         call.call->type->name));
    return Admission::failed;
  }

  /// For a no-op. Not while a call is in flight or has just failed, which may have changed the
  /// object.
  Admission drop() noexcept {
    if (entry_ != nullptr) withdraw(CallStatus::overwritten);
    return Admission::skipped;
  }

  /// For an object with no call in flight.
  void withdraw(CallStatus status) noexcept {
    displaced_ = take_waiting(*entry_);
    displaced_as_ = status;
    needless_run_ = entry_->id;
  }

  Admission accept(Owed& call) {
    if (entry_ == nullptr || (entry_->newest() == nullptr && !entry_->keeps_run)) {
      const RunId id = shard_.fresh_id(hash_);
      if (entry_ == nullptr) {
        if (!state_.admit_object()) return Admission::full;
        entry_ = spare_.release();
        entry_->id = id;
        shard_.insert(*entry_);
      }
      entry_->id = id;
      // The last step that can throw, which leaves an unused entry for the destructor. If it is
      // refused, a cancel has yet to come to this shard, and will find the call.
      controller_.add(id);
    }
    entry_->keeps_run = false;
    displaced_ = take_waiting(*entry_);
    put_waiting(*entry_, std::move(call));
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
  CallRef seen_;  // The newest call when the hold began.
  Owed displaced_;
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

Admission add_call(State& state, Controller<RunId>& controller, const KeyProbe& key, Owed&& call) {
  const InsideCall inside(state);
  call.call->type = &state.types.find(call.call->kind().name);
  const Admission admission = Stay(state, controller, key).add(call);
  if (admission == Admission::accepted) return admission;
  if (admission == Admission::full) call.error = std::make_exception_ptr(DispatcherFull());
  state.deliver(std::move(call), status_of(admission));
  return admission;
}

void sync_call(State& state, Controller<RunId>& controller, const KeyProbe& key, void* object) {
  const InsideCall inside(state);
  CallRef leftover;
  const std::exception_ptr error = Stay(state, controller, key).sync(object, leftover);
  if (error) std::rethrow_exception(error);
}

}  // namespace reconq::detail::dispatch

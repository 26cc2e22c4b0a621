#include "controller/batch.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <utility>

#include "controller/held_run.hpp"

namespace reconq::detail {

Batch::Batch(Runs& runs) noexcept
    : runs_(runs), handles_(&one_handle_, 1), open_runs_(&one_open_run_, 1) {
  if (runs.batch_size == 1) return;
  try {
    many_handles_.resize(runs.batch_size);
    many_open_runs_.resize(runs.batch_size);
    handles_ = many_handles_;
    open_runs_ = many_open_runs_;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it keeps its one run.
  }
}

Batch::~Batch() {
  for (const OpenRun* run : open_runs_) delete run;
}

bool Batch::reserve(const Consumer* worker) noexcept {
  if (reserved_ < handles_.size()) {
    reserved_ += runs_.reserve(handles_.size() - reserved_, size_ == reserved_ ? worker : nullptr);
  }
  return size_ < reserved_;
}

void Batch::add(std::size_t count) noexcept {
  if (runs_.linger != 0 && count != 0) {
    if (empty())
      linger_end_ = std::min(saturating_add(runs_.engine.clock.now(), runs_.linger), kForever - 1);
    urgent_ |= std::ranges::any_of(vacant().first(count), [](const RunHandle& run) {
      return run.id.priority() == Priority::high || run.id.is_probe();
    });
  }
  size_ += count;
}

bool Batch::lingers() noexcept {
  if (runs_.linger == 0 || empty()) return false;
  // seq_cst: pairs with Wakeup::note_urgent_add.
  const std::uint32_t adds = runs_.engine.wakeup.urgent_adds.load(std::memory_order_seq_cst);
  if (std::exchange(urgent_adds_, adds) != adds) {
    urgent_ |= std::ranges::any_of(handles_.first(size_), [this](const RunHandle& run) {
      const KeyState state = runs_.engine.index.records.at(run.id.record()).load();
      return state.dirty() && state.run_priority() == Priority::high;
    });
  }
  return size_ < std::min(handles_.size(), runs_.most_async_runs) && !urgent_ &&
         runs_.engine.phase() == Phase::open && runs_.engine.clock.now() < linger_end_;
}

std::size_t Batch::open() noexcept {
  std::size_t opened = 0;
  for (const Nanos now = runs_.engine.clock.coarse_now(); opened < size_; ++opened) {
    OpenRun*& run = open_runs_[opened];
    if (run == nullptr) [[unlikely]] {
      run = new (std::nothrow) OpenRun(runs_, this);
      if (run == nullptr) break;
    }
    run->slot().begin(handles_[opened], now);
  }
  for (const RunHandle& handle : handles_.first(size_).subspan(opened)) {
    runs_.engine.count_event(Event::exception);
    runs_.active_runs.count_unbegun_run();
    finish_on_worker(runs_.engine, handle.id, ResultAccess::outcome(Result::retry()));
  }
  return opened;
}

[[gnu::flatten]] std::size_t Batch::launch() noexcept {
  const std::span<const RunHandle> handles = handles_.first(open());
  const HeldRun held(runs_.engine, handles, true);
  try {
    const OpenRun::Call call(this);
    if (!handles.empty()) runs_.reconciler.begin(handles, open_runs_.first(handles.size()));
  } catch (...) {
    open_runs_.front()->note_error_of_call(std::current_exception());
  }
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (open_runs_[i]->end_if_finished(handles[i])) continue;
    std::exchange(open_runs_[i], nullptr)->leave_owner(handles[i]);
    --reserved_;
  }
  urgent_ = false;
  const std::size_t launched = std::exchange(size_, 0);
  if (runs_.batch_size != 1 || runs_.linger != 0) give_room_back();
  // A worker that still has a reservation goes on to a get, which rechecks before it sleeps.
  if (reserved_ == 0) runs_.engine.quiescence.recheck();
  return launched;
}

void Batch::give_room_back() noexcept {
  if (empty() && reserved_ != 0) runs_.unreserve(std::exchange(reserved_, 0));
}

void Batch::abandon() noexcept {
  const Result again = Result::after(Duration()).keeping_failures();
  for (const RunHandle& handle : handles_.first(std::exchange(size_, 0))) {
    finish_on_worker(runs_.engine, handle.id, ResultAccess::outcome(again));
  }
  launch();
  give_room_back();
}

}  // namespace reconq::detail

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include <reconq/detail/dispatcher_core.hpp>

#include "base/require.hpp"
#include "dispatcher/attempt.hpp"
#include "dispatcher/closing.hpp"
#include "dispatcher/intake.hpp"
#include "dispatcher/state.hpp"

namespace reconq::detail::dispatch {
namespace {

constexpr std::size_t kMaxCallbackDepth = 1000;

ControllerOptions controller_options(const DispatcherOptions& options) {
  require(options.workers >= 1 && options.workers <= 4096,
          "DispatcherOptions::workers must be from 1 to 4096");
  require(options.max_in_flight >= 1, "DispatcherOptions::max_in_flight must be at least 1");
  require(options.timeout > Duration(), "DispatcherOptions::timeout must be positive");
  require(options.max_objects >= 1, "DispatcherOptions::max_objects must be at least 1");
  return {.name = options.name,
          .workers = options.workers,
          .queue = {.backoff = options.backoff,
                    .clock = options.clock,
                    .measure_times = options.measure_times},
          .timeout = options.timeout,
          .max_async_runs = options.max_in_flight};
}

}  // namespace

class DispatcherCore::Impl {
 public:
  Impl(const DispatcherOptions& options, EntryType entry_type)
      : state(std::make_shared<State>(options, entry_type)),
        closing(*state, controller),
        controller([this](AsyncRun<RunId> run) { attempt_call(state, std::move(run)); },
                   controller_options(options)) {}

  /// Throws if called from merge, sync or is_no_op. This thread may then be holding an object: a
  /// second hold could deadlock, and no callback may run during a hold.
  void forbid_in_rules(const char* function) const {
    if (!RulesGuard::of(state->table)) return;
    throw std::logic_error(std::string("reconq: Dispatcher::") + function +
                           ": called from a merge, sync or is_no_op");
  }

  const std::shared_ptr<State> state;
  Closing closing;
  Controller<RunId> controller;  // Last, so that its workers stop before the rest goes.
};

DispatcherCore::DispatcherCore(const DispatcherOptions& options, EntryType entry_type)
    : impl_(new Impl(options, entry_type)) {}

DispatcherCore::~DispatcherCore() {
  impl_->closing.abort();
  delete impl_;
}

Admission DispatcherCore::add(const KeyProbe& key, CallRef call) {
  impl_->forbid_in_rules("add");
  if (State::callback_depth() >= kMaxCallbackDepth) {
    throw std::logic_error(
        "reconq: Dispatcher::add: callbacks are nested 1,000 deep; does one add its call again "
        "whenever it is skipped, overwritten or closed?");
  }
  return add_call(*impl_->state, impl_->controller, key, std::move(call));
}

void DispatcherCore::sync(const KeyProbe& key, void* object) {
  impl_->forbid_in_rules("sync_object");
  sync_call(*impl_->state, impl_->controller, key, object);
}

void DispatcherCore::start() { impl_->closing.start(); }

std::size_t DispatcherCore::run_ready() {
  impl_->forbid_in_rules("run_ready");
  return impl_->controller.run_ready();
}

bool DispatcherCore::wait_idle(Duration timeout) {
  if (!impl_->closing.may_wait()) {
    throw std::logic_error("reconq: Dispatcher::wait_idle: called from a call or a callback");
  }
  return impl_->state->wait_idle(real_deadline(timeout));
}

bool DispatcherCore::close(Close mode, Duration timeout) {
  require(mode == Close::drain || mode == Close::cancel,
          "Dispatcher::close: mode must be drain or cancel");
  impl_->forbid_in_rules("close");
  return impl_->closing.close(mode, real_deadline(timeout));
}

DispatcherStats DispatcherCore::stats() const { return impl_->state->stats(); }

std::vector<CallReading> DispatcherCore::read() const {
  std::vector<CallReading> times;
  for (const CallType* type : impl_->state->types.by_name()) {
    times.push_back({.type = type->name,
                     .pending = type->pending.read(),
                     .successes = type->successes.read(),
                     .errors = type->errors.read(),
                     .overwritten = type->overwritten.load(std::memory_order_relaxed),
                     .skipped = type->skipped.load(std::memory_order_relaxed)});
  }
  return times;
}

Controller<RunId>& DispatcherCore::controller() const noexcept { return impl_->controller; }

}  // namespace reconq::detail::dispatch

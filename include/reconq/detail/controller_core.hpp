// The untyped controller that Controller<Key> forwards to. Controller states the contract.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <reconq/barrier.hpp>
#include <reconq/context.hpp>
#include <reconq/controller_options.hpp>
#include <reconq/detail/queue_core.hpp>
#include <reconq/duration.hpp>
#include <reconq/result.hpp>

namespace reconq::detail {

class OpenRun;

Context& context_of(OpenRun& run) noexcept;
/// Call it once. `error` may be null, and the controller may be gone.
void finish_run(OpenRun& run, const Result& result, const std::exception_ptr& error) noexcept;

/// The user's code, as the workers see it.
class Reconciler {
 public:
  enum class Kind : std::uint8_t { plain, async, batch };

  /// The workers call reconcile() for a plain one, and begin() for the others.
  [[nodiscard]] virtual Kind kind() const noexcept = 0;
  virtual Result reconcile(const RunHandle& handle, Context& context) = 0;
  /// Takes on the duty to call finish_run for each, even if it throws.
  virtual void begin(std::span<const RunHandle> handles, std::span<OpenRun* const> runs) = 0;

  [[nodiscard]] virtual bool has_on_dropped() const noexcept = 0;
  /// Copies a key for the next. Calls of these two do not overlap.
  virtual void keep_dropped(const RunHandle& handle, KeyInfo&& info) = 0;
  /// Gives the hook each of those. `if_it_throws` gets the key's text, inside the catch block.
  virtual void tell_dropped(const std::function<void(std::string_view)>& if_it_throws) noexcept = 0;
  /// Both are false if the user has set no such hook.
  virtual bool on_error(const RunHandle& handle, std::exception_ptr error) = 0;
  virtual bool on_give_up(const RunHandle& handle, std::uint32_t failures) = 0;
  /// The key, for the log.
  [[nodiscard]] virtual std::string describe(const RunHandle& handle) const noexcept = 0;
  /// Records a key that was still running when shutdown ended. Calls do not overlap.
  virtual void on_stuck(const RunHandle& handle) = 0;
  virtual void clear_stuck() noexcept = 0;

  Reconciler() = default;
  Reconciler(const Reconciler&) = delete;
  Reconciler& operator=(const Reconciler&) = delete;
  virtual ~Reconciler() = default;
};

struct ShutdownCounts {
  std::size_t dropped_ready = 0;
  std::size_t dropped_delayed = 0;
  /// If so, every on_stuck call happened before, and no more will come.
  bool complete = false;
};

class ControllerCore {
 public:
  ControllerCore(Engine& engine, Reconciler& reconciler, const ControllerOptions& options);
  ControllerCore(const ControllerCore&) = delete;
  ControllerCore& operator=(const ControllerCore&) = delete;
  ~ControllerCore();

  void start();
  std::size_t run_ready();
  std::size_t poll(Duration budget);
  void pause();
  void resume();
  void set_workers(std::size_t workers);
  [[nodiscard]] std::size_t running_workers() const;
  Barrier barrier();
  [[nodiscard]] std::chrono::nanoseconds longest_run() const;
  bool wait_settled(Duration timeout);
  bool wait_idle(Duration timeout);
  ShutdownCounts shutdown(Shutdown mode, Duration timeout);
  void begin_shutdown(Shutdown mode, Duration timeout);
  /// For a Manager: a drain runs no key while it is paused, and the log uses `name` if it has none.
  void manage(std::string_view name);

  /// Takes no lock that an add or a get takes, and costs nothing for each key.
  [[nodiscard]] ControllerReading read() const;
  /// It is cut before the queue's.
  [[nodiscard]] SharedWeakTarget weak_target() const noexcept { return weak_target_; }

 private:
  class Impl;
  std::shared_ptr<WeakTarget> weak_target_ = std::make_shared<WeakTarget>();
  std::unique_ptr<Impl> impl_;
};

}  // namespace reconq::detail

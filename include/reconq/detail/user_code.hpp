// A controller's reconciler and hooks, behind the untyped interface that the workers call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/async_run.hpp>
#include <reconq/detail/controller_core.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/log.hpp>
#include <reconq/detail/reconcile_function.hpp>
#include <reconq/hooks.hpp>

namespace reconq::detail {

template <class Key, class Hash, class Equal>
class UserCode final : public Reconciler {
 public:
  UserCode(ReconcileFunction<Key> function, Hooks<Key> hooks)
      : owned_(std::move(function.owned)),
        plain_(std::move(function.plain)),
        async_(std::move(function.async)),
        batch_(std::move(function.batch)),
        hooks_(std::move(hooks)) {
    if (!plain_ && !async_ && !batch_) {
      throw std::invalid_argument("reconq: Controller: reconcile is empty");
    }
  }

  [[nodiscard]] Kind kind() const noexcept override {
    if (plain_) return Kind::plain;
    return async_ ? Kind::async : Kind::batch;
  }
  Result reconcile(const RunHandle& handle, Context& context) override {
    return plain_(key_of(handle), context);
  }
  void begin(std::span<const RunHandle> handles, std::span<OpenRun* const> runs) override {
    if (async_) return async_(AsyncRun<Key>(*runs.front(), Traits::open(handles.front())));
    std::vector<AsyncRun<Key>> batch;
    try {
      batch.reserve(runs.size());
      for (std::size_t i = 0; i < runs.size(); ++i) {
        batch.push_back(AsyncRun<Key>(*runs[i], Traits::open(handles[i])));
      }
      batch_(batch);
    } catch (...) {
      if (!fail_unfinished(batch, runs.subspan(batch.size()))) throw;
    }
  }

  bool on_error(const RunHandle& handle, std::exception_ptr error) override {
    if (hooks_.on_error) hooks_.on_error(key_of(handle), std::move(error));
    return hooks_.on_error != nullptr;
  }
  bool on_give_up(const RunHandle& handle, std::uint32_t failures) override {
    if (hooks_.on_give_up) hooks_.on_give_up(key_of(handle), failures);
    return hooks_.on_give_up != nullptr;
  }
  [[nodiscard]] bool has_on_dropped() const noexcept override {
    return hooks_.on_dropped != nullptr;
  }
  void keep_dropped(const RunHandle& handle, KeyInfo&& info) override {
    dropped_.emplace_back(key_of(handle), std::move(info));
  }
  void tell_dropped(const std::function<void(std::string_view)>& if_it_throws) noexcept override {
    for (const auto& [key, info] : dropped_) {
      try {
        hooks_.on_dropped(key, info);
      } catch (...) {
        if_it_throws(key_text(key));
      }
    }
    dropped_.clear();
  }
  [[nodiscard]] std::string describe(const RunHandle& handle) const noexcept override {
    return key_text(key_of(handle));
  }
  void on_stuck(const RunHandle& handle) override { stuck_.emplace_back(key_of(handle)); }
  void clear_stuck() noexcept override { stuck_.clear(); }
  [[nodiscard]] const std::vector<Key>& stuck() const noexcept { return stuck_; }

  // It wraps the reconciler, so that a controller with no lease pays nothing.
  void admit_by(const auto& admit, bool started) {
    if (started || admits_) {
      throw std::logic_error("reconq: add_controller: it has started, or is under a lease");
    }
    const auto admits = [admit](AsyncRun<Key>& run) {
      const std::optional<Result> refusal = admit(run.key(), run.context());
      if (refusal) run.finish(*refusal);
      return !refusal;
    };
    wrap(plain_, [admit](const Plain& inner, KeyView<Key> key, Context& context) {
      const std::optional<Result> refusal = admit(key, context);
      return refusal ? *refusal : inner(key, context);
    });
    wrap(async_, [admits](const Async& inner, AsyncRun<Key> run) {
      if (admits(run)) inner(std::move(run));
    });
    wrap(batch_, [admits](const Batch& inner, std::span<AsyncRun<Key>> runs) {
      std::size_t admitted = 0;
      for (AsyncRun<Key>& run : runs) {
        if (admits(run)) runs[admitted++] = std::move(run);
      }
      if (admitted != 0) inner(runs.first(admitted));
    });
    admits_ = true;
  }

 private:
  using Traits = KeyTraits<Key, Hash, Equal>;
  using Plain = typename ReconcileFunction<Key>::Plain;
  using Async = typename ReconcileFunction<Key>::Async;
  using Batch = typename ReconcileFunction<Key>::Batch;

  static KeyView<Key> key_of(const RunHandle& handle) noexcept {
    return view_of<Key>(Traits::open(handle));
  }

  /// Gives them the exception that is being handled, and returns whether there was any.
  static bool fail_unfinished(std::span<AsyncRun<Key>> batch,
                              std::span<OpenRun* const> left_out) noexcept {
    const std::exception_ptr error = std::current_exception();
    bool any = !left_out.empty();
    for (OpenRun* run : left_out) finish_run(*run, Result::retry(), error);
    for (AsyncRun<Key>& run : batch) {
      any |= run.run_ != nullptr;
      run.fail(error);
    }
    return any;
  }

  /// Does nothing to an empty function, or if it throws.
  template <class Returned, class... Arguments>
  static void wrap(std::function<Returned(Arguments...)>& function, const auto& outer) {
    if (!function) return;
    auto inner = std::make_shared<std::function<Returned(Arguments...)>>();
    std::function<Returned(Arguments...)> wrapped = [outer, inner](Arguments... arguments) {
      return outer(*inner, std::forward<Arguments>(arguments)...);
    };
    *inner = std::exchange(function, std::move(wrapped));
  }

  std::shared_ptr<void> owned_;
  // Just one is set.
  Plain plain_;
  Async async_;
  Batch batch_;
  Hooks<Key> hooks_;
  std::vector<Key> stuck_;
  std::vector<std::pair<Key, KeyInfo>> dropped_;
  bool admits_ = false;
};

}  // namespace reconq::detail

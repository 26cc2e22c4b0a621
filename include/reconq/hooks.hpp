#pragma once

#include <cstdint>
#include <exception>
#include <functional>

#include <reconq/detail/key_traits.hpp>
#include <reconq/key_info.hpp>

namespace reconq {

/// Optional callbacks of a Controller. on_error and on_give_up run on the thread that ends the run,
/// before the key can run again. If one of them is not set, its event is logged instead. An
/// exception from any hook is logged.
template <class Key>
struct Hooks {
  /// The reconciler threw. The run counts as a retry.
  std::function<void(detail::KeyView<Key>, std::exception_ptr)> on_error{};
  /// The controller has given up on the key. Either the run returned Result::give_up(), and
  /// `failures` counts the earlier failures, or the run failed after ControllerOptions::max_retries
  /// retries, and `failures` includes this one.
  std::function<void(detail::KeyView<Key>, std::uint32_t failures)> on_give_up{};
  /// Shutdown has left this key with work undone: a run, a delay or a retry was dropped, or its run
  /// was still in progress. Save the KeyInfo and pass it to Queue::restore after a restart. Without
  /// this hook, the key is only counted in the report. The hook is called once for each such key,
  /// on one thread, before shutdown gives its report or the destructor returns.
  std::function<void(detail::KeyView<Key>, const KeyInfo&)> on_dropped{};
};

}  // namespace reconq

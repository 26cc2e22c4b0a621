#pragma once

#include <cstdint>
#include <exception>
#include <functional>

#include <reconq/detail/key_traits.hpp>
#include <reconq/key_info.hpp>

namespace reconq {

/// The first two hooks run on the thread that ends the run, while the key is still exclusive, and
/// one that is not set is replaced by the log. An exception from a hook is logged.
template <class Key>
struct Hooks {
  /// The reconciler threw. The run counts as a retry.
  std::function<void(detail::KeyView<Key>, std::exception_ptr)> on_error{};
  /// The run ended with Result::give_up() after `failures` earlier failures, or its own failure
  /// made them `failures`, which is past ControllerOptions::max_retries.
  std::function<void(detail::KeyView<Key>, std::uint32_t failures)> on_give_up{};
  /// Shutdown has left this key with work undone: a run, a delay or a retry was dropped, or its run
  /// was still in progress. `restore` takes it back. It is called once for each such key, on one
  /// thread, before shutdown gives its report or the destructor returns.
  std::function<void(detail::KeyView<Key>, const KeyInfo&)> on_dropped{};
};

}  // namespace reconq

// A work queue of keys that merges duplicates, holds delays and backs off failures, like
// client-go's workqueue. Use it with your own workers, or use a Controller, which has workers:
//
//   while (auto claim = queue.get(stop_token)) {
//     claim->finish(sync(claim->key()) ? Result::done() : Result::retry());
//   }
//
// A "run" of a key lasts from get until its Claim ends. A key is "ready" while it waits for a get,
// and "live" while it is ready, delayed or running, or has a failure count.
//
// Any thread may call any function, with no registration. While the destructor runs, the only call
// allowed is to end a claim.
//
//  * After an add that returns queued or merged, a run of that key starts later and sees all that
//    the caller wrote before the add. Only cancel and shutdown withdraw that run.
//  * A key has one run at a time, and each happens-before the next. Adds during a run give exactly
//    one more run.
//  * The adds, try_get, try_get_many, forget, cancel, failures and ending a claim are lock-free,
//    apart from the allocator, futex wakes, the user's own code and running out of memory. get and
//    shutdown wait. With tenants, max_running or dispatch_rate, and in an outage, all gets share a
//    lock.
//  * A call that throws (std::bad_alloc, or from the user's hash, equality or copy) has no effect.
//    add_many is the exception.
//  * size, stats, failures and inspect are exact whenever no other call is in progress.
//
// A key is an integer, a std::string, or any copyable type with a hash and an equality. Integers
// and strings take faster paths with the default Hash and Equal. Your own Hash and Equal may be
// called from several threads at once. The queue keeps its copy of a key for a while after the key
// stops being live, and reuses it for an equal key. So:
//
//  * A key must own the data that it compares, and equal keys must be interchangeable.
//  * A key's destructor may run on any thread, inside any call. It must not take a lock that
//    callers hold.
//  * A key's hash, equality, copy and destructor, and a custom backoff, may add keys (without
//    `supersede`) and call stats, failures and inspect. They must make no other call on the queue,
//    its controller or a barrier.
//
// docs/guarantees.md has the whole contract and its limits.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <reconq/add_options.hpp>
#include <reconq/claim.hpp>
#include <reconq/detail/key_traits.hpp>
#include <reconq/detail/queue_core.hpp>
#include <reconq/duration.hpp>
#include <reconq/key_info.hpp>
#include <reconq/latencies.hpp>
#include <reconq/queue_options.hpp>
#include <reconq/stats.hpp>

namespace reconq {

template <class Key, class Hash, class Equal>
class Controller;

template <class Key, class Hash = std::hash<Key>, class Equal = std::equal_to<>>
class Queue {
 public:
  /// std::string_view for std::string keys, else const Key&.
  using KeyView = detail::KeyView<Key>;

  /// Bad options throw std::invalid_argument that names the field.
  explicit Queue(const QueueOptions& options = {}, detail::Hasher<Key, Hash> hash = {},
                 Equal equal = {})
      : traits_(std::move(hash), std::move(equal)), core_(options, traits_.type()) {}

  /// Makes `key` ready. If it is running, it runs once more after the current run ends.
  Added add(KeyView key, const AddOptions& options = {}) {
    if (detail::is_plain(options)) return core_.add<kKind>(traits_.refer(key));
    return core_.add<kKind>(traits_.refer(key), options);
  }

  /// Adds `key` once `delay` has passed. Of two pending delays, the earlier deadline wins, unless
  /// `options` say otherwise.
  Added add_after(KeyView key, Duration delay, const AddOptions& options = {}) {
    return core_.add_after<kKind>(traits_.refer(key), delay, options);
  }

  /// Counts a failure, and adds `key` after the backoff.
  Added add_rate_limited(KeyView key, const AddOptions& options = {}) {
    return core_.add_rate_limited<kKind>(traits_.refer(key), options);
  }

  /// Adds each key in order, and writes one result for each. It is faster than separate adds,
  /// because their cache misses overlap. Throws std::invalid_argument if `results` is shorter than
  /// `keys`. If it throws, the keys whose results it wrote have been added, and no others.
  template <std::ranges::sized_range Keys>
  void add_many(Keys&& keys, std::span<Added> results, const AddOptions& options = {}) {
    if (results.size() < static_cast<std::size_t>(std::ranges::size(keys))) {
      throw std::invalid_argument("reconq: add_many: results is shorter than keys");
    }
    if constexpr (kBorrowable<Keys>) {
      add_borrowed(keys, results.data(), options);
    } else {
      Added* result = results.data();
      for (auto&& key : keys) *result++ = add(key, options);
    }
  }

  /// Like the above, but returns the results. If it throws, some of the keys may have been added.
  template <std::ranges::sized_range Keys>
  std::vector<Added> add_many(Keys&& keys, const AddOptions& options = {}) {
    std::vector<Added> results(std::ranges::size(keys));
    add_many(std::forward<Keys>(keys), results, options);
    return results;
  }

  /// Adds a key with the state that inspect, for_each or Hooks::on_dropped reported, for example
  /// before a restart. A key that was running becomes ready, and no retry is counted. If the key is
  /// already live, this merges as an add does, and the higher failure count is kept. An invalid
  /// `info` throws std::invalid_argument.
  Added restore(KeyView key, const KeyInfo& info) {
    return core_.restore<kKind>(traits_.refer(key), info);
  }

  /// Ends every wait for backoff, and keeps the failure counts. Returns how many keys were backing
  /// off. In an outage (see Result::unavailable), it also lets the next run start now.
  std::size_t retry_all() { return core_.retry_all(); }

  /// Clears the failure count and the last error, and nothing else.
  void forget(KeyView key) { core_.forget(traits_.refer(key)); }

  /// Removes the key: drops its waiting run, delay, failure count, reasons and last error. A run in
  /// progress continues and still excludes other runs of the key, but its Result is ignored.
  /// Returns false if the key was not live.
  bool cancel(KeyView key) { return core_.cancel(traits_.refer(key)); }

  /// Waits for a ready key and claims it. Returns nullopt once `stop` is requested, or the queue is
  /// shut down and empty.
  [[nodiscard]] std::optional<Claim<Key>> get(const std::stop_token& stop = {}) {
    return get_for(kForever, stop);
  }

  /// Like get, but also returns nullopt after `timeout`, in real time.
  [[nodiscard]] std::optional<Claim<Key>> get_for(Duration timeout,
                                                  const std::stop_token& stop = {}) {
    detail::RunHandle handle;
    if (stop.stop_requested()) return std::nullopt;
    if (!core_.try_get(handle) && core_.get({&handle, 1}, timeout, stop) == 0) return std::nullopt;
    return claim(handle);
  }

  /// Claims a ready key without waiting, or returns nullopt. It may miss a key while another call
  /// is in progress.
  [[nodiscard]] std::optional<Claim<Key>> try_get() {
    detail::RunHandle handle;
    if (!core_.try_get(handle)) return std::nullopt;
    return claim(handle);
  }

  /// Waits as get does for one key, then appends up to `limit` claims. Returns how many. A `limit`
  /// of 0 throws std::invalid_argument.
  std::size_t get_many(std::vector<Claim<Key>>& claims, std::size_t limit,
                       const std::stop_token& stop = {}) {
    return take_many(claims, limit, [&](std::span<detail::RunHandle> out) {
      return core_.get(out, kForever, stop);
    });
  }

  /// Like get_many, without waiting.
  std::size_t try_get_many(std::vector<Claim<Key>>& claims, std::size_t limit) {
    return take_many(claims, limit,
                     [&](std::span<detail::RunHandle> out) { return core_.try_get_many(out); });
  }

  /// The number of ready keys. Exact whenever no other call is in progress.
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }

  /// The key's failure count, like client-go's NumRequeues. It saturates at max_failures.
  [[nodiscard]] std::uint32_t failures(KeyView key) const {
    return core_.failures(traits_.refer(key));
  }

  /// Returns the key's state, or nullopt if the key is not live.
  [[nodiscard]] std::optional<KeyInfo> inspect(KeyView key) const {
    return core_.inspect(traits_.refer(key));
  }

  /// Calls `visitor(KeyView, const KeyInfo&)` once for each key that is live for the whole call,
  /// and at most once for any other, in no particular order. It does not block other calls, and the
  /// visitor may call any function of the queue.
  template <class Visitor>
  void for_each(Visitor&& visitor) const {
    std::vector<std::pair<Key, KeyInfo>> copies;
    core_.for_each(
        [&](detail::KeyRef key, KeyInfo&& info) {
          copies.emplace_back(detail::view_of<Key>(Traits::open(key)), std::move(info));
        },
        [&] {
          for (const auto& [key, info] : copies) visitor(static_cast<KeyView>(key), info);
          copies.clear();
        });
  }

  [[nodiscard]] Stats stats() const noexcept { return core_.stats(); }

  /// Returns histograms of wait and run times, or nullopt unless QueueOptions::measure_times or
  /// Metrics::add has turned timing on.
  [[nodiscard]] std::optional<Latencies> latencies() const noexcept { return core_.latencies(); }

  /// With Driver::caller: a descriptor that is readable while poll has work or a key is ready. When
  /// it is, call poll, and then try_get until it returns nullopt. The queue owns it, so do not read
  /// or close it. fd and poll throw std::logic_error with any other driver.
  [[nodiscard]] int fd() const { return core_.fd(); }

  /// Fires due timers and frees memory, for about `budget` at most, in real time. It always does
  /// some of its work, and fd stays readable while any is left.
  void poll(Duration budget) { core_.poll(budget); }

  /// Refuses further adds, drops pending delays and makes debouncing keys ready. Ready keys are
  /// still handed out. An empty get is not final while claims are open: a key that was added during
  /// its run becomes ready when its claim ends.
  void shutdown() { core_.shutdown(); }

 private:
  friend class Controller<Key, Hash, Equal>;
  friend struct detail::Access;
  using Traits = detail::KeyTraits<Key, Hash, Equal>;

  static constexpr detail::KeyKind kKind = Traits::kKind;
  static constexpr Duration kForever = std::chrono::nanoseconds::max();

  // Whether a range's elements stay put while a whole batch is added.
  template <class Keys>
  static constexpr bool kBorrowable =
      std::ranges::forward_range<Keys> &&
      std::is_lvalue_reference_v<std::ranges::range_reference_t<Keys>> &&
      (detail::kIsString<Key> || std::is_same_v<std::ranges::range_value_t<Keys>, Key>);

  Queue(detail::Unstarted tag, const QueueOptions& options, detail::Hasher<Key, Hash> hash,
        Equal equal)
      : traits_(std::move(hash), std::move(equal)), core_(tag, options, traits_.type()) {}

  Claim<Key> claim(const detail::RunHandle& handle) noexcept {
    return {core_.engine(), handle.id, Traits::open(handle)};
  }

  template <class Keys>
  void add_borrowed(Keys& keys, Added* results, const AddOptions& options) {
    std::array<detail::KeyRef, detail::kBatch> refs;
    std::array<std::string_view, detail::kIsString<Key> ? detail::kBatch : 0> views;
    std::size_t count = 0;
    for (const auto& key : keys) {
      if constexpr (detail::kIsString<Key>) {
        views[count] = key;
        refs[count] = traits_.refer(views[count]);
      } else {
        refs[count] = traits_.refer(key);
      }
      if (++count == refs.size()) {
        core_.add_many<kKind>(refs, results, options);
        results += std::exchange(count, 0);
      }
    }
    core_.add_many<kKind>({refs.data(), count}, results, options);
  }

  template <class First>
  std::size_t take_many(std::vector<Claim<Key>>& claims, std::size_t limit, First first) {
    if (limit == 0) throw std::invalid_argument("reconq: get_many: limit must be at least 1");
    std::array<detail::RunHandle, detail::kBatch> handles;
    std::size_t taken = 0;
    while (taken < limit) {
      const std::span<detail::RunHandle> out(handles.data(),
                                             std::min(handles.size(), limit - taken));
      std::size_t count = 0;
      try {
        // Room comes first, so that nothing can fail between a handle and its claim.
        if (claims.capacity() - claims.size() < out.size()) {
          claims.reserve(claims.size() + std::max(claims.size(), out.size()));
        }
        count = taken == 0 ? first(out) : core_.try_get_many(out);
      } catch (...) {
        if (taken == 0) throw;
      }
      for (const detail::RunHandle& handle : out.first(count)) claims.push_back(claim(handle));
      taken += count;
      if (count < out.size()) break;
    }
    return taken;
  }

  Traits traits_;
  detail::QueueCore core_;
};

}  // namespace reconq

// A handler that keeps what it is told, and checks that each event continues the last.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include <reconq/informer.hpp>

#include "common.hpp"

namespace reconq::stress::informer {

struct Item {
  std::size_t key = 0;
  std::uint64_t version = 0;  ///< Rises with each change of its key.
  std::uint32_t group = 0;
};
using ItemPointer = std::shared_ptr<const Item>;
/// By key. Null where there is none.
using Items = std::vector<ItemPointer>;

struct Planted : std::runtime_error {
  Planted() : std::runtime_error("a planted fault") {}
};

inline void check(bool holds, const char* what) {
  if (!holds) fail(what);
}

// Its state has no lock: the informer orders the calls, and TSan checks that it does.
class View {
 public:
  View(std::size_t keys, std::uint64_t seed) : random_(seed), items_(keys), versions_(keys) {}

  /// `now_and_then` is called from a few of the events.
  Registration join(Informer<std::size_t, Item>& informer,
                    std::function<void()> now_and_then = {}) {
    now_and_then_ = std::move(now_and_then);
    const std::chrono::milliseconds period(random_.one_in(2) ? 0 : 5 + random_.below(20));
    return informer.add_handler(
        {.on_add =
             [this](const auto& event) {
               check(!event.initial || !had_later_event_ || !direct_, "an initial add came late");
               had_later_event_ |= !event.initial;
               step(event.key, nullptr, event.object);
             },
         .on_update =
             [this](const auto& event) {
               check(event.resync == (event.object == event.old_object), "a wrong resync flag");
               step(event.key, event.old_object, event.object);
             },
         .on_delete = [this](const auto& event) { step(event.key, event.object, nullptr); },
         .delivery = direct_ ? Delivery::direct : Delivery::queued},
        {.filter = [this](const Item& item) { return admits(item); }, .resync_period = period});
  }

  /// Call it once the handler must be called no more.
  void seal() { sealed_.set(true); }
  [[nodiscard]] std::uint64_t events() const { return events_; }

  void check_equals(const Items& source) const {
    for (std::size_t key = 0; key < source.size(); ++key) {
      const bool visible = source[key] && (!filtered_ || source[key]->group % 2 == 0);
      check(items_[key] == (visible ? source[key] : nullptr), "a handler differs from the source");
    }
  }

 private:
  [[nodiscard]] bool admits(const Item& item) const {
    check(!sealed_.get(), "a filter was called after a stop or its removal");
    return !filtered_ || item.group % 2 == 0;
  }

  void step(std::size_t key, const ItemPointer& before, const ItemPointer& after) {
    check(items_[key] == before, "an event does not start from what the handler last saw");
    if (after) {
      check(after->key == key && after->version >= versions_[key],
            "a key's events are out of order");
      versions_[key] = after->version;
    }
    items_[key] = after;
    ++events_;
    if (slow_ && random_.one_in(300)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (now_and_then_ && random_.one_in(200)) now_and_then_();
    check(!sealed_.get(), "a handler ran after a stop or its removal");
    if (throws_ && random_.one_in(50)) throw Planted();
  }

  Random random_;
  const bool filtered_ = random_.one_in(2);
  const bool slow_ = random_.one_in(3);
  const bool throws_ = random_.one_in(3);
  const bool direct_ = random_.one_in(3);
  bool had_later_event_ = false;
  std::function<void()> now_and_then_;
  Items items_;
  std::vector<std::uint64_t> versions_;
  std::uint64_t events_ = 0;
  Unordered<bool> sealed_;
};

}  // namespace reconq::stress::informer

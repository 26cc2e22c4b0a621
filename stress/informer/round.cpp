#include "informer/round.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <reconq/reconq.hpp>

#include "informer/view.hpp"

namespace reconq::stress::informer {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kWriters = 2;
constexpr std::uint32_t kGroups = 3;
constexpr std::uint32_t kChanges = 2500;  // By each writer.
// Each new handler and each step of a resync holds the writers up, which under TSan adds up.
constexpr int kGuests = 24;
constexpr auto kLongestWriting = 2s;

enum class Ending : std::uint8_t { converge, stop_from_outside, stop_from_handler };

/// The index function throws on these.
bool unfiled(const Item& item) { return item.version % 97 == 0; }

std::string group_of(const Item& item) {
  if (unfiled(item)) throw Planted();
  return std::to_string(item.group);
}

/// A MemorySource whose run can be made to fail.
class Flaky final : public Source<std::size_t, Item> {
 public:
  void run(Sink<std::size_t, Item>& sink, std::stop_token stop) override {
    std::stop_source this_run;
    {
      const std::lock_guard lock(mutex_);
      current_run_ = this_run;
    }
    const std::stop_callback forward(stop, [&] { this_run.request_stop(); });
    memory.run(sink, this_run.get_token());
    throw Planted();
  }

  void fail_run() {
    const std::lock_guard lock(mutex_);
    current_run_.request_stop();
  }

  MemorySource<std::size_t, Item> memory;

 private:
  std::mutex mutex_;
  std::stop_source current_run_;
};

class Round {
 public:
  Round(Ending ending, std::uint64_t seed) : ending_(ending), random_(seed) {}

  std::uint64_t play() {
    prepare();
    {
      const std::jthread first_reader([this](const std::stop_token& stop) { read(stop); });
      const std::jthread second_reader([this](const std::stop_token& stop) { read(stop); });
      const std::jthread meddler(
          [this, seed = random_.next()](const std::stop_token& stop) { meddle(stop, seed); });
      std::vector<std::jthread> writers;
      writers.reserve(kWriters);
      for (std::size_t i = 0; i < kWriters; ++i) {
        writers.emplace_back([this, i, seed = random_.next()] { write(i, seed); });
      }
    }
    if (ending_ == Ending::converge) converge();
    stop();
    if (ending_ == Ending::converge) check_the_end();
    std::uint64_t events = 0;
    for (const View& view : views_) events += view.events();
    return events;
  }

 private:
  struct Guest {
    View* view;
    Registration registration;
  };

  void prepare() {
    for (std::size_t key = 0; key < keys_; ++key) put(key, 1, random_.below(kGroups));
    informer_.add_index("group", group_of);
    enqueue_key(informer_, controller_);
    informer_.add_handler({.on_add = [this](const auto& event) {
      if (event.key == keys_) last_change_seen_.set_value();
    }});
    const auto stop_now = [this] {
      if (ending_ == Ending::stop_from_handler && stop_due_.get()) informer_.stop();
    };
    for (int i = 0; i < 3; ++i) {
      views_.emplace_back(truth_.size(), random_.next());
      residents_.push_back({&views_.back(), views_.back().join(informer_, stop_now)});
    }
    controller_.start();
    informer_.start();
    if (random_.one_in(2)) check(informer_.wait_for_sync({}, kPatience), "it never synced");
  }

  void put(std::size_t key, std::uint64_t version, std::uint32_t group) {
    truth_[key] = std::make_shared<const Item>(Item{key, version, group});
    source_->memory.upsert(key, truth_[key]);
  }

  void write(std::size_t writer, std::uint64_t seed) {
    Random random(seed);
    const auto until = std::chrono::steady_clock::now() + kLongestWriting;
    for (std::uint64_t version = 2; version < kChanges; ++version) {
      if (std::chrono::steady_clock::now() > until) return halfway();
      const std::size_t key = random.below(keys_ / kWriters) * kWriters + writer;
      if (random.one_in(3)) {
        truth_[key] = nullptr;
        source_->memory.erase(key);
      } else {
        put(key, version, random.below(kGroups));
      }
      if (writer == 0 && version % 400 == 100) source_->memory.disconnect();
      if (writer == 0 && version % 400 == 0) source_->memory.reconnect();
      if (random.one_in(1500)) source_->fail_run();
      if (random.one_in(20)) std::this_thread::yield();
      if (version == kChanges / 2) halfway();
    }
  }

  void halfway() {
    stop_due_.set(true);
    if (ending_ != Ending::stop_from_outside) return;
    informer_.stop();
    for (const Guest& resident : residents_) resident.view->seal();
  }

  void read(const std::stop_token& stop) const {
    const Store<std::size_t, Item>& store = informer_.store();
    std::vector<std::uint64_t> newest(truth_.size());
    const auto check_list = [&](const Items& list) {
      std::vector<bool> listed(newest.size());
      for (const ItemPointer& item : list) {
        check(!listed[item->key], "a list has a key twice");
        listed[item->key] = true;
        check(std::exchange(newest[item->key], item->version) <= item->version,
              "a reader saw a key go back in time");
      }
    };
    for (std::uint32_t turn = 0; !stop.stop_requested(); ++turn) {
      const Items group = store.list("group", std::to_string(turn % kGroups));
      for (const ItemPointer& item : group) {
        check(item->group == turn % kGroups && !unfiled(*item),
              "an index disagrees with an object");
      }
      check_list(group);
      if (turn % 4 == 0) check_list(store.list());
      if (const ItemPointer item = store.get(turn % keys_)) check_list({item});
      check(informer_.stats().objects <= keys_, "the store has too many objects");
      std::this_thread::yield();
    }
  }

  /// Adds handlers and an index, and removes handlers from outside and from other handlers.
  void meddle(const std::stop_token& stop, std::uint64_t seed) {
    Random random(seed);
    informer_.add_index("late", group_of);
    for (int i = 0; i < kGuests && !stop.stop_requested(); ++i) {
      std::function<void()> evict;
      if (!guests_.empty() && random.one_in(3)) {
        evict = [this, victim = guests_.back().registration] { informer_.remove_handler(victim); };
        evicted_.push_back(guests_.back());
        guests_.pop_back();
      }
      View& view = views_.emplace_back(truth_.size(), random.next());
      try {
        guests_.push_back({&view, view.join(informer_, evict)});
      } catch (const std::logic_error&) {
        return check(ending_ != Ending::converge, "add_handler threw before a stop");
      }
      if (random.one_in(2)) (void)informer_.wait_for_sync(stop);
      if (guests_.size() > 2) remove_first(guests_);
      if (evicted_.size() > 2) remove_first(evicted_);
    }
  }

  void remove_first(std::deque<Guest>& guests) {
    informer_.remove_handler(guests.front().registration);
    guests.front().view->seal();
    guests.pop_front();
  }

  void converge() {
    source_->memory.reconnect();
    put(keys_, 1, 0);
    check(last_change_seen_.get_future().wait_for(kPatience) == std::future_status::ready,
          "the last change never arrived");
    check(informer_.wait_for_sync({}, kPatience), "a handler never synced");
    check(informer_.wait_settled(kPatience), "a handler never caught up");
  }

  void stop() {
    informer_.stop();
    for (View& view : views_) view.seal();
    check(controller_.shutdown(Shutdown::drain, kPatience).stuck.empty(), "a reconciler hangs");
  }

  void check_the_end() const {
    for (const Guest& resident : residents_) resident.view->check_equals(truth_);
    for (const Guest& guest : guests_) guest.view->check_equals(truth_);
    check(reconciled_ == truth_, "a reconciler missed a change");
    check(by_key(informer_.store().list()) == truth_, "the store differs from the source");
    for (std::uint32_t group = 0; group < kGroups; ++group) {
      Items filed = truth_;
      for (ItemPointer& item : filed) {
        if (item && (item->group != group || unfiled(*item))) item = nullptr;
      }
      for (const char* index : {"group", "late"}) {
        check(by_key(informer_.store().list(index, std::to_string(group))) == filed,
              "an index differs from the source");
      }
    }
  }

  [[nodiscard]] Items by_key(const Items& list) const {
    Items items(truth_.size());
    for (const ItemPointer& item : list) items[item->key] = item;
    return items;
  }

  static void on_error(const InformerError<std::size_t>& error) {
    if (error.message != Planted().what()) fail("an unexpected error: " + error.message);
  }

  const Ending ending_;
  Random random_;
  // Few keys merge often, and many make lists and resyncs take several steps.
  const std::size_t keys_ = random_.one_in(2) ? 8 : 1500;
  Items truth_ = Items(keys_ + 1);  // Each writer owns its keys. The last marks the end.
  Items reconciled_ = Items(keys_ + 1);
  std::promise<void> last_change_seen_;
  Unordered<bool> stop_due_;

  std::deque<View> views_;  // The meddler owns these three while it runs.
  std::deque<Guest> guests_;
  std::deque<Guest> evicted_;
  std::vector<Guest> residents_;

  std::shared_ptr<Flaky> source_ = std::make_shared<Flaky>();
  Informer<std::size_t, Item> informer_{
      source_, {.on_error = on_error, .backoff = Backoff::exponential(1ms, 2ms)}};
  Controller<std::size_t> controller_{[this](std::size_t key, Context&) {
                                        reconciled_[key] = informer_.store().get(key);
                                        return Result::done();
                                      },
                                      {.workers = 2}};
};

}  // namespace

std::uint64_t play_round(std::uint64_t number, std::uint64_t seed) {
  current_round = "informer round " + std::to_string(number);
  const Ending early = number % 4 == 1 ? Ending::stop_from_outside : Ending::stop_from_handler;
  return Round(number % 2 == 0 ? Ending::converge : early, seed).play();
}

}  // namespace reconq::stress::informer

#include "subject.hpp"

#include <charconv>
#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

#include <reconq/controller.hpp>
#include <reconq/queue.hpp>

namespace reconq::stress {
namespace {

using namespace std::chrono_literals;

struct Integers {
  using Key = std::uint64_t;
  using Hash = std::hash<Key>;
  static Key key(Id id) { return Key{id} << 20; }
  static Id id(Key key) { return static_cast<Id>(key >> 20); }
};

struct Strings {
  using Key = std::string;
  using Hash = std::hash<Key>;
  static Key key(Id id) { return std::to_string(id) + Key(id % 251 == 0 ? 3'000 : id % 70, '.'); }
  static Id id(std::string_view text) {
    Id parsed = 0;
    std::from_chars(text.data(), text.data() + text.size(), parsed);
    if (text != key(parsed)) fail("a claim's key is corrupt");
    return parsed;
  }
};

/// Owns heap memory, so that ASan sees a key used too late or never destroyed.
struct Objects {
  struct Key {
    Id number;
    std::string name;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const { return key.number / 3; }  // Some collide.
  };
  static Key key(Id id) { return {id, std::string(20, static_cast<char>('a' + (id % 26)))}; }
  static Id id(const Key& object) {
    if (object != key(object.number)) fail("a claim's key is corrupt");
    return object.number;
  }
};

template <class Kind>
using QueueOf = Queue<typename Kind::Key, typename Kind::Hash>;

/// The producers' side, which is the same for both.
template <class Kind>
class Producing : public Subject {
 public:
  Added add(Id key) final { return queue().add(Kind::key(key)); }
  Added add_after(Id key, Duration delay) final { return queue().add_after(Kind::key(key), delay); }
  Added add_rate_limited(Id key) final { return queue().add_rate_limited(Kind::key(key)); }
  std::vector<Added> add_many(const std::vector<Id>& ids) final {
    std::vector<typename Kind::Key> keys;
    keys.reserve(ids.size());
    for (const Id id : ids) keys.push_back(Kind::key(id));
    return queue().add_many(keys);
  }
  void forget(Id key) final { queue().forget(Kind::key(key)); }
  bool cancel(Id key) final { return queue().cancel(Kind::key(key)); }

 private:
  virtual QueueOf<Kind>& queue() = 0;
};

template <class Kind>
class QueueSubject final : public Producing<Kind> {
  using Claims = std::vector<Claim<typename Kind::Key>>;

 public:
  QueueSubject(const ControllerOptions& options, Ledger& ledger)
      : ledger_(ledger), queue_(options.queue) {
    for (std::size_t index = 0; index < options.workers; ++index) {
      consumers_.emplace_back([this, index](const std::stop_token& stop) { consume(index, stop); });
    }
  }

  [[nodiscard]] Stats stats() const override { return queue_.stats(); }

  void run_dry() override {
    consumers_.clear();
    // The gauges are not exact while a timer fires, so the end takes a whole wait with no key too.
    for (bool empty = false;;) {
      if (auto claim = queue_.get_for(2ms)) {
        run(*claim);
        empty = false;
      } else if (empty && queue_.stats().delayed == 0 && queue_.size() == 0) {
        return;
      } else {
        empty = queue_.stats().delayed == 0;
      }
    }
  }

  std::size_t shutdown(Shutdown /*mode*/) override {
    queue_.shutdown();
    // Not stopped: the shutdown alone must wake them, and they must leave no ready key behind.
    for (std::jthread& consumer : consumers_) consumer.join();
    return 0;
  }

 private:
  QueueOf<Kind>& queue() override { return queue_; }

  void run(Claim<typename Kind::Key>& claim) {
    if (const std::optional<Result> result = ledger_.run(Kind::id(claim.key()))) {
      claim.finish(*result);
    } else {
      claim.done();
    }
  }

  void consume(std::size_t index, const std::stop_token& stop) {
    Random random(index);
    for (Claims claims;; claims.clear()) {
      const std::uint32_t choice = random.below(8);
      if (choice == 0) {
        queue_.try_get_many(claims, 1 + random.below(100));
      } else if (choice == 1) {
        if (queue_.get_many(claims, 1 + random.below(100), stop) == 0) return;
      } else if (choice < 4) {
        auto claim = choice == 2 ? queue_.try_get() : queue_.get_for(50us, stop);
        if (claim) run(*claim);
      } else if (auto claim = queue_.get(stop)) {
        run(*claim);
      } else {
        return;
      }
      const auto run_all = [&] {
        for (auto& claim : claims) run(claim);
      };
      if (!claims.empty() && random.one_in(200)) {
        std::jthread(run_all).join();
      } else {
        run_all();
      }
    }
  }

  Ledger& ledger_;
  QueueOf<Kind> queue_;
  std::vector<std::jthread> consumers_;
};

template <class Kind>
class ControllerSubject final : public Producing<Kind> {
 public:
  ControllerSubject(const ControllerOptions& options, Ledger& ledger)
      : controller_(
            [&ledger](typename QueueOf<Kind>::KeyView key, Context&) {
              return ledger.run(Kind::id(key)).value_or(Result::done());
            },
            options) {
    controller_.start();
  }

  [[nodiscard]] Stats stats() const override { return controller_.stats(); }

  void run_dry() override {
    if (!controller_.wait_idle(1h)) fail("wait_idle gave up early");
  }

  std::size_t shutdown(Shutdown mode) override {
    const auto report = controller_.shutdown(mode, 1h);
    if (!report.stuck.empty()) fail("shutdown gave up early");
    return report.dropped_ready;
  }

 private:
  QueueOf<Kind>& queue() override { return controller_.queue(); }

  Controller<typename Kind::Key, typename Kind::Hash> controller_;
};

template <template <class> class Made>
std::unique_ptr<Subject> make(KeyKind kind, const ControllerOptions& options, Ledger& ledger) {
  if (kind == KeyKind::integer) return std::make_unique<Made<Integers>>(options, ledger);
  if (kind == KeyKind::string) return std::make_unique<Made<Strings>>(options, ledger);
  return std::make_unique<Made<Objects>>(options, ledger);
}

}  // namespace

std::unique_ptr<Subject> make_queue(KeyKind kind, const ControllerOptions& options,
                                    Ledger& ledger) {
  return make<QueueSubject>(kind, options, ledger);
}

std::unique_ptr<Subject> make_controller(KeyKind kind, const ControllerOptions& options,
                                         Ledger& ledger) {
  return make<ControllerSubject>(kind, options, ledger);
}

}  // namespace reconq::stress

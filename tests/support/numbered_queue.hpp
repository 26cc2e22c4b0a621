// Queues of every kind of key behind one interface that numbers the keys, so that the model test
// is compiled once.
#pragma once

#include <cctype>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/queue.hpp>

namespace reconq::test {

class NumberedQueue {
 public:
  using Ids = std::vector<std::size_t>;
  using Factory = std::unique_ptr<NumberedQueue> (*)(const QueueOptions&);

  /// try_get, get, get_for with no time, or get after a stop. A batch has no timed form.
  enum class Get : std::uint8_t { at_once, wait, timed, stopped };

  NumberedQueue() = default;
  NumberedQueue(const NumberedQueue&) = delete;
  NumberedQueue& operator=(const NumberedQueue&) = delete;
  virtual ~NumberedQueue() = default;

  virtual Added add(std::size_t id, const AddOptions& options) = 0;
  virtual Added add_after(std::size_t id, Duration delay, const AddOptions& options) = 0;
  virtual Added add_rate_limited(std::size_t id, const AddOptions& options) = 0;
  virtual std::vector<Added> add_many(const Ids& ids, const AddOptions& options) = 0;
  virtual Added restore(std::size_t id, const KeyInfo& info) = 0;
  virtual std::size_t retry_all() = 0;
  virtual void forget(std::size_t id) = 0;
  virtual bool cancel(std::size_t id) = 0;
  /// These hold the claims they get.
  virtual Ids get_one(Get how) = 0;
  virtual Ids get_many(std::size_t limit, Get how) = 0;
  [[nodiscard]] virtual std::uint16_t run_reasons(std::size_t id) const = 0;
  virtual void done(std::size_t id) = 0;
  virtual void finish(std::size_t id, Result result) = 0;
  virtual void drop(std::size_t id) = 0;
  virtual void shutdown() = 0;
  [[nodiscard]] virtual std::uint32_t failures(std::size_t id) const = 0;
  [[nodiscard]] virtual std::optional<KeyInfo> inspect(std::size_t id) const = 0;
  [[nodiscard]] virtual std::multimap<std::size_t, KeyInfo> list() const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
  [[nodiscard]] virtual Stats stats() const = 0;
};

template <class Kind>
using QueueOfKind = Queue<typename Kind::Key, typename Kind::Hash, typename Kind::Equal>;

template <class Kind>
class QueueAlone {
 public:
  explicit QueueAlone(const QueueOptions& options) : queue_(options) {}
  QueueOfKind<Kind>& queue() { return queue_; }

 private:
  QueueOfKind<Kind> queue_;
};

/// `Kind` gives Key, Hash and Equal, key(id) and its inverse id(key). `Owner` has the queue().
template <class Kind, class Owner = QueueAlone<Kind>>
class NumberedQueueOf final : public NumberedQueue {
  using Key = typename Kind::Key;

 public:
  explicit NumberedQueueOf(const QueueOptions& options) : owner_(options) {}

  Added add(std::size_t id, const AddOptions& options) override {
    return queue_.add(Kind::key(id), options);
  }
  Added add_after(std::size_t id, Duration delay, const AddOptions& options) override {
    return queue_.add_after(Kind::key(id), delay, options);
  }
  Added add_rate_limited(std::size_t id, const AddOptions& options) override {
    return queue_.add_rate_limited(Kind::key(id), options);
  }
  std::vector<Added> add_many(const Ids& ids, const AddOptions& options) override {
    std::vector<Key> keys;
    keys.reserve(ids.size());
    for (const std::size_t id : ids) keys.push_back(Kind::key(id));
    return queue_.add_many(keys, options);
  }
  Added restore(std::size_t id, const KeyInfo& info) override {
    return queue_.restore(Kind::key(id), info);
  }
  std::size_t retry_all() override { return queue_.retry_all(); }
  void forget(std::size_t id) override { queue_.forget(Kind::key(id)); }
  bool cancel(std::size_t id) override { return queue_.cancel(Kind::key(id)); }

  Ids get_one(Get how) override {
    std::optional<Claim<Key>> claim = how == Get::at_once ? queue_.try_get()
                                      : how == Get::timed
                                          ? queue_.get_for(std::chrono::seconds(0), token(how))
                                          : queue_.get(token(how));
    return claim ? Ids{hold(std::move(*claim))} : Ids{};
  }
  Ids get_many(std::size_t limit, Get how) override {
    std::vector<Claim<Key>> claims;
    const bool waits = how == Get::wait || how == Get::stopped;
    const std::size_t count =
        waits ? queue_.get_many(claims, limit, token(how)) : queue_.try_get_many(claims, limit);
    if (count != claims.size()) throw std::logic_error("get_many miscounted its claims");
    Ids ids;
    for (Claim<Key>& claim : claims) ids.push_back(hold(std::move(claim)));
    return ids;
  }

  [[nodiscard]] std::uint16_t run_reasons(std::size_t id) const override {
    return held_.at(id).reasons();
  }
  void done(std::size_t id) override { release(id).done(); }
  void finish(std::size_t id, Result result) override { release(id).finish(result); }
  void drop(std::size_t id) override { release(id); }
  void shutdown() override { queue_.shutdown(); }

  [[nodiscard]] std::uint32_t failures(std::size_t id) const override {
    return queue_.failures(Kind::key(id));
  }
  [[nodiscard]] std::optional<KeyInfo> inspect(std::size_t id) const override {
    return queue_.inspect(Kind::key(id));
  }
  [[nodiscard]] std::multimap<std::size_t, KeyInfo> list() const override {
    std::multimap<std::size_t, KeyInfo> all;
    queue_.for_each(
        [&](const auto& key, const KeyInfo& info) { all.emplace(Kind::id(key), info); });
    return all;
  }
  [[nodiscard]] std::size_t size() const override { return queue_.size(); }
  [[nodiscard]] Stats stats() const override { return queue_.stats(); }

 private:
  [[nodiscard]] std::stop_token token(Get how) const {
    if (how != Get::stopped) return never_stopped_.get_token();
    std::stop_source source;
    source.request_stop();
    return source.get_token();
  }

  std::size_t hold(Claim<Key> claim) {
    const std::size_t id = Kind::id(claim.key());
    if (!held_.emplace(id, std::move(claim)).second) throw std::logic_error("a key runs twice");
    return id;
  }

  Claim<Key> release(std::size_t id) {
    Claim<Key> claim = std::move(held_.at(id));
    held_.erase(id);
    if (!typename Kind::Equal{}(Kind::key(id), claim.key())) {
      throw std::logic_error("a claim's key has changed");
    }
    return claim;
  }

  // First, so that claims still open at the end outlive the queue.
  std::map<std::size_t, Claim<Key>> held_;
  Owner owner_;
  QueueOfKind<Kind>& queue_ = owner_.queue();
  std::stop_source never_stopped_;
};

template <class Kind>
std::unique_ptr<NumberedQueue> make_queue(const QueueOptions& options) {
  return std::make_unique<NumberedQueueOf<Kind>>(options);
}

/// Includes zero, negative values and ones that differ only in their high bits.
struct IntegerKeys {
  using Key = std::int64_t;
  using Hash = std::hash<Key>;
  using Equal = std::equal_to<>;

  static Key key(std::size_t id) {
    const auto half = static_cast<Key>(id / 2);
    return id % 2 == 0 ? half << 48 : -1 - half;
  }
  static std::size_t id(Key key) {
    return static_cast<std::size_t>(key >= 0 ? (key >> 48) * 2 : ((-1 - key) * 2) + 1);
  }
};

/// The empty string, then NULs of many lengths with the number at the very end.
struct StringKeys {
  using Key = std::string;
  using Hash = std::hash<Key>;
  using Equal = std::equal_to<>;

  static Key key(std::size_t id) {
    if (id == 0) return {};
    const std::size_t padding = id == 2 ? 70'000 : id * (id % 8 == 0 ? 17 : 1) % 5'000;
    return Key(padding - 1, '\0') + std::to_string(id);
  }
  static std::size_t id(std::string_view key) {
    return key.empty() ? 0 : std::stoul(Key(key.substr(key.rfind('\0') + 1)));
  }
};

/// Strings under a user's hash and equality, spelt differently from one call to the next.
struct CaselessKeys {
  using Key = std::string;

  static Key lower(std::string_view text) {
    Key result(text);
    for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return result;
  }
  struct Hash {
    std::size_t operator()(const Key& key) const { return std::hash<Key>{}(lower(key)); }
  };
  struct Equal {
    bool operator()(std::string_view a, std::string_view b) const { return lower(a) == lower(b); }
  };

  static Key key(std::size_t id) {
    static unsigned calls = 0;
    return (++calls % 3 == 0 ? "NAMESPACE/DEPLOYMENT-" : "namespace/deployment-") +
           std::to_string(id);
  }
  static std::size_t id(std::string_view key) {
    return std::stoul(Key(key.substr(key.find('-') + 1)));
  }
};

struct CollidingKeys {
  struct Key {
    std::string name;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& /*key*/) const { return 7; }
  };
  using Equal = std::equal_to<>;

  static Key key(std::size_t id) { return {std::to_string(id) + " is too long to be inline"}; }
  static std::size_t id(const Key& key) { return std::stoul(key.name); }
};

struct OverAlignedKeys {
  struct alignas(256) Key {
    std::size_t number;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const { return key.number; }
  };
  using Equal = std::equal_to<>;

  static Key key(std::size_t id) { return {id}; }
  static std::size_t id(const Key& key) {
    // Volatile, or the compiler would assume the answer.
    const volatile auto address = reinterpret_cast<std::uintptr_t>(&key);
    if (address % alignof(Key) != 0) throw std::logic_error("a stored key is misaligned");
    return key.number;
  }
};

}  // namespace reconq::test

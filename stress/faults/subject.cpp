#include "subject.hpp"

#include <array>
#include <exception>
#include <functional>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/detail/access.hpp>

#include "check.hpp"
#include "resources.hpp"

namespace reconq::stress::faults {
namespace {

/// Its copy allocates, and hashes collide in pairs.
template <std::size_t Alignment, std::size_t Padding>
class alignas(Alignment) Object {
 public:
  struct Hash {
    std::size_t operator()(const Object& key) const {
      throw_if_struck(Fault::hash);
      return key.id() / 2;
    }
  };

  explicit Object(Id id) : id_(std::make_unique<Id>(id)) {
    live_keys.fetch_add(1, std::memory_order_relaxed);
  }
  Object(const Object& other) : Object(other.id()) { throw_if_struck(Fault::copy); }
  Object& operator=(const Object&) = delete;
  ~Object() { live_keys.fetch_sub(1, std::memory_order_relaxed); }

  bool operator==(const Object& other) const {
    throw_if_struck(Fault::equality);
    return id() == other.id();
  }
  [[nodiscard]] Id id() const { return *id_; }

 private:
  std::unique_ptr<Id> id_;
  [[maybe_unused]] std::array<std::byte, Padding> padding_;
};

Id id_of(Id key) { return key; }
Id id_of(std::string_view key) { return static_cast<Id>(key.back()); }
template <std::size_t Alignment, std::size_t Padding>
Id id_of(const Object<Alignment, Padding>& key) {
  expect(reinterpret_cast<std::uintptr_t>(&key) % Alignment == 0, "is misaligned", key.id());
  return key.id();
}

template <class Key, class Hash = std::hash<Key>>
class SubjectOf final : public Subject {
  using View = detail::KeyView<Key>;

 public:
  explicit SubjectOf(Listener& listener) : listener_(listener) {
    keys_.reserve(kKeys);
    for (Id id = 0; id < kKeys; ++id) {
      if constexpr (detail::kIsString<Key>) {
        keys_.emplace_back((id % 8 == 0 ? 8192 : (id % 4 == 0 ? 1021 : 1)) + id,
                           static_cast<char>(id));
      } else {
        keys_.emplace_back(id);
      }
    }
  }

  void make(Form form, const ControllerOptions& options) override {
    if (form == Form::queue) {
      queue_ = &own_queue_.emplace(options.queue);
      return;
    }
    const Hooks<Key> hooks{
        .on_error = [](View, const std::exception_ptr&) { throw_if_struck(Fault::hook); },
        .on_give_up = [](View, std::uint32_t) { throw_if_struck(Fault::hook); }};
    const auto reconcile = [this](View key, Context& context) {
      const Exposure sheltered(false);
      return listener_.reconcile(id_of(key), context);
    };
    const auto begin = [this](AsyncRun<Key> run) {
      Context& context = run.context();
      hold(async_runs_, std::move(run), &context);
      throw_if_struck(Fault::reconciler);
    };
    queue_ = &(form == Form::controller ? controller_.emplace(reconcile, options, hooks)
                                        : controller_.emplace(begin, options, hooks))
                  .queue();
  }

  void destroy() override {
    own_queue_.reset();
    controller_.reset();
  }

  Added add(Id key, const AddOptions& options) override { return queue_->add(keys_[key], options); }
  Added add_after(Id key, Duration delay, const AddOptions& options) override {
    return queue_->add_after(keys_[key], delay, options);
  }
  Added add_rate_limited(Id key, const AddOptions& options) override {
    return queue_->add_rate_limited(keys_[key], options);
  }
  void add_many(std::span<const Id> keys, std::span<Added> results,
                const AddOptions& options) override {
    const auto key_of = [this](Id id) -> const Key& { return keys_[id]; };
    queue_->add_many(keys | std::views::transform(key_of), results, options);
  }
  void forget(Id key) override { queue_->forget(keys_[key]); }
  bool cancel(Id key) override { return queue_->cancel(keys_[key]); }
  std::optional<KeyInfo> inspect(Id key) override { return queue_->inspect(keys_[key]); }
  Stats stats() override { return queue_->stats(); }
  const detail::QueueCore& core() override { return detail::Access::core(*queue_); }

  bool get_for(Duration timeout) override {
    std::optional<Claim<Key>> claim = queue_->get_for(timeout);
    if (claim) hold(claims_, std::move(*claim), nullptr);
    return claim.has_value();
  }

  std::size_t try_get_many(std::size_t limit) override {
    std::vector<Claim<Key>> claims;
    const std::size_t count = queue_->try_get_many(claims, limit);
    for (Claim<Key>& claim : claims) hold(claims_, std::move(claim), nullptr);
    return count;
  }

  // The run leaves its place first: once it has ended, another thread may put the next one there.
  void finish(Id key, std::optional<Result> result) override {
    if (std::optional<Claim<Key>> claim = std::exchange(claims_[key], std::nullopt)) {
      expect(id_of(claim->key()) == key, "changed while it ran", key);
      if (result) claim->finish(*result);
      return;
    }
    AsyncRun<Key> run = std::exchange(async_runs_[key], std::nullopt).value();
    expect(id_of(run.key()) == key, "changed while it ran", key);
    if (result) return run.finish(*result);
    run.fail(std::make_exception_ptr(Planted()));
  }

  Report shutdown(Shutdown mode, Duration timeout) override {
    if (!controller_) {
      queue_->shutdown();
      return {};
    }
    const ShutdownReport<Key> report = controller_->shutdown(mode, timeout);
    return {report.dropped_ready, report.stuck.size()};
  }

  void start() override { controller_->start(); }
  std::size_t run_ready() override { return controller_->run_ready(); }
  void set_workers(std::size_t workers) override { controller_->set_workers(workers); }
  std::size_t running_workers() override { return controller_->running_workers(); }
  Barrier barrier() override { return controller_->barrier(); }
  bool wait_idle(Duration timeout) override { return controller_->wait_idle(timeout); }

 private:
  template <class Run>
  void hold(std::array<std::optional<Run>, kKeys>& places, Run run, Context* context) {
    const Exposure sheltered(false);
    const Id key = id_of(run.key());
    expect(!places[key], "runs twice at once", key);
    places[key].emplace(std::move(run));
    listener_.hold(key, context);
  }

  Listener& listener_;
  std::vector<Key> keys_;
  std::array<std::optional<Claim<Key>>, kKeys> claims_;
  std::array<std::optional<AsyncRun<Key>>, kKeys> async_runs_;
  std::optional<Queue<Key, Hash>> own_queue_;
  std::optional<Controller<Key, Hash>> controller_;
  Queue<Key, Hash>* queue_ = nullptr;
};

template <class Key>
using ObjectSubject = SubjectOf<Key, typename Key::Hash>;

}  // namespace

std::string name_of(Form form, KeyKind kind) {
  constexpr std::array kForms{"a queue", "a controller", "an async controller"};
  constexpr std::array kKinds{"integers", "strings", "objects", "mapped objects", "wide objects"};
  return std::string(kForms[static_cast<std::size_t>(form)]) + " of " +
         kKinds[static_cast<std::size_t>(kind)];
}

std::unique_ptr<Subject> make_subject(KeyKind kind, Listener& listener) {
  switch (kind) {
    case KeyKind::integer:
      return std::make_unique<SubjectOf<Id>>(listener);
    case KeyKind::string:
      return std::make_unique<SubjectOf<std::string>>(listener);
    case KeyKind::object:
      return std::make_unique<ObjectSubject<Object<8, 8>>>(listener);
    case KeyKind::mapped_object:
      return std::make_unique<ObjectSubject<Object<64, 8192>>>(listener);
    case KeyKind::wide_object:
      break;
  }
  return std::make_unique<ObjectSubject<Object<64, 840>>>(listener);
}

}  // namespace reconq::stress::faults

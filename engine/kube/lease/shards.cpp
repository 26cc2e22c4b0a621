#include <algorithm>
#include <utility>

#include <reconq/detail/lease_gate.hpp>
#include <reconq/kube/shards.hpp>

#include "base/require.hpp"
#include "kube/lease/balancer.hpp"
#include "kube/lease/dropped_keys.hpp"
#include "kube/lease/lease_renewer.hpp"

namespace reconq::kube {

class Shards::Impl final : public detail::kube::LeaseRenewer {
 public:
  Impl(const Client& client, const ShardOptions& given)
      : LeaseRenewer(client, given.lease, given.buckets), membership_(api_, options, buckets) {}

  [[nodiscard]] std::vector<std::size_t> held() const {
    const auto term = gate->term();
    std::vector<std::size_t> open;
    for (std::size_t bucket = 0; term && bucket < buckets; ++bucket) {
      if (term->is_open(bucket)) open.push_back(bucket);
    }
    return open;
  }

  /// The minimum time for which a dropped key is kept. A failed holder loses its buckets sooner
  /// than this.
  [[nodiscard]] std::chrono::nanoseconds keep_keys_for() const {
    return 4 * options.lease_duration.nanoseconds();
  }

  // Both have an entry for each controller, and are fixed from start() on.
  std::vector<Target> targets;
  std::vector<std::shared_ptr<detail::kube::DroppedKeys>> dropped;

 private:
  using Clock = detail::kube::LeaseClock;

  /// The keys that still have to be added to a controller, because listing them failed or it was
  /// full.
  struct Backlog {
    std::vector<bool> unlisted;  // By bucket.
    detail::kube::DroppedKeys::Keys keys;
  };

  // Each term joins as a new member, so a late write from an earlier term cannot affect it.
  void campaign(const std::stop_token& stop) override {
    membership_.refresh(
        stop);  // A member that could take no bucket would leave its share to nobody.
    const std::string token = detail::kube::random_token();
    hold(membership_.new_member(token), stop,
         [&](detail::kube::Term& term) { serve(term, token); });
  }

  void serve(detail::kube::Term& term, const std::string& token) {
    const auto lasts = options.lease_duration.nanoseconds();
    detail::kube::Balancer balancer(membership_, term, token, buckets, lasts);
    backlogs_.resize(targets.size(), {std::vector<bool>(buckets), {}});
    std::vector<std::size_t> told;
    bool failing = false;
    Clock::time_point failing_since;
    Clock::time_point aged = Clock::now();
    do {
      if (!failing) failing_since = Clock::now();
      failing = !attempt([&] { balancer.round(); });
      if (failing && Clock::now() - failing_since > lasts) attempt([&] { leave(term); });
      if (!failing && Clock::now() - aged > keep_keys_for()) {
        aged = Clock::now();
        age_dropped_keys(aged);
      }
      if (auto now = held(); now != told) {
        told = std::move(now);
        tell_of_change(told.size());
      }
      for (std::size_t i = 0; i < targets.size() && !term.token().stop_requested(); ++i) {
        for (const std::size_t bucket : balancer.gained) backlogs_[i].unlisted[bucket] = true;
        attempt([&] {
          targets[i].weak_target->use([&] { enqueue(targets[i], *dropped[i], backlogs_[i]); });
        });
      }
      balancer.gained.clear();
      attempt([&] { membership_.remove_ended_members(term.token()); });
    } while (term.doze_until(Clock::now() + options.retry_period.nanoseconds()));
    if (!told.empty()) tell_of_change(0);
  }

  // Leaves the group. A member that cannot take buckets would otherwise leave its share unserved.
  [[noreturn]] void leave(detail::kube::Term& term) const {
    term.end();
    throw Error("reconq: the Leases of " + options.name +
                    " could not be read or changed for lease_duration, so this replica gives up "
                    "its buckets",
                Error::Kind::timeout);
  }

  void age_dropped_keys(Clock::time_point now) const {
    for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
      if (membership_.bucket(bucket).free) continue;
      for (const auto& keys : dropped) keys->age(bucket, now);
    }
  }

  void enqueue(const Target& target, detail::kube::DroppedKeys& recalled, Backlog& backlog) const {
    if (std::ranges::count(backlog.unlisted, true) != 0) {
      const auto wanted = [&](const std::string& key) -> bool {
        return backlog.unlisted[detail::kube::bucket_of(key, buckets)];
      };
      for (std::string& key : target.all_keys()) {
        if (wanted(key)) backlog.keys.insert(std::move(key));
      }
      backlog.unlisted.assign(buckets, false);
    }
    // Do this in every round: a key that was refused just before its bucket opened may be recorded
    // only afterwards.
    for (const std::size_t bucket : held()) backlog.keys.merge(recalled.take(bucket));
    for (; !backlog.keys.empty(); backlog.keys.erase(backlog.keys.begin())) {
      if (target.add(*backlog.keys.begin()) == Added::full) return;
    }
    backlog.keys = detail::kube::DroppedKeys::Keys();  // Frees its table.
  }

  detail::kube::Membership membership_;
  // One for each controller. They outlast a term, since they hold the only record of some dropped
  // keys.
  std::vector<Backlog> backlogs_;
};

Shards::Shards(const Client& client, const ShardOptions& options) {
  detail::require(options.buckets >= 1 && options.buckets <= 1024,
                  "ShardOptions::buckets must be from 1 to 1024");
  detail::require(options.lease.name.size() <= 63,
                  "ShardOptions::lease.name must have at most 63 characters");
  impl_ = std::make_unique<Impl>(client, options);
}

// Finishes before the members are destroyed, since a hook may call held() until then.
Shards::~Shards() { impl_->finish(); }

void Shards::start() { impl_->start(); }

void Shards::stop() { impl_->stop(); }

std::size_t Shards::bucket_of(std::string_view key) const noexcept {
  return detail::kube::bucket_of(key, impl_->buckets);
}

std::vector<std::size_t> Shards::held() const { return impl_->held(); }

void Shards::add(const std::function<void(const Admit&)>& install, Target target) {
  detail::require(static_cast<bool>(target.all_keys), "Shards::add_controller: all_keys is empty");
  impl_->before_start([&] {
    impl_->targets.reserve(impl_->targets.size() + 1);
    impl_->dropped.reserve(impl_->dropped.size() + 1);
    auto dropped =
        std::make_shared<detail::kube::DroppedKeys>(impl_->buckets, impl_->keep_keys_for());
    install([gate = impl_->gate, count = impl_->buckets, dropped](
                std::string_view key, Context& context) -> std::optional<Result> {
      const std::size_t bucket = detail::kube::bucket_of(key, count);
      if (detail::kube::enter(*gate, bucket, context)) return std::nullopt;
      dropped->add(bucket, key, detail::kube::LeaseClock::now());
      return Result::done();
    });
    impl_->dropped.push_back(std::move(dropped));
    impl_->targets.push_back(std::move(target));
  });
}

}  // namespace reconq::kube

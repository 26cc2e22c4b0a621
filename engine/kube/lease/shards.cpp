#include <algorithm>
#include <stdexcept>

#include <reconq/kube/shards.hpp>

#include "kube/lease/balancer.hpp"
#include "kube/lease/keeper.hpp"
#include "timer/require.hpp"

namespace reconq::kube {

class Shards::Impl final : public detail::kube::Keeper {
 public:
  Impl(const Client& client, const ShardOptions& given)
      : Keeper(client, given.lease, given.buckets), roll_(api_, options, buckets) {}

  [[nodiscard]] std::vector<std::size_t> held() const {
    const auto term = gate->term();
    std::vector<std::size_t> open;
    for (std::size_t bucket = 0; term && bucket < buckets; ++bucket) {
      if (term->is_open(bucket)) open.push_back(bucket);
    }
    return open;
  }

  std::vector<Target> targets;  // Fixed from start() on.

 private:
  using Clock = detail::kube::LeaseClock;

  // Each term is a new member, so nothing that an old one wrote, however late, can count for it.
  void campaign(const std::stop_token& stop) override {
    roll_.refresh(stop);  // A member that could take no bucket would leave its share to nobody.
    const std::string token = detail::kube::random_token();
    hold(roll_.new_member(token), stop, [&](detail::kube::Term& term) { serve(term, token); });
  }

  void serve(detail::kube::Term& term, const std::string& token) {
    const auto lasts = options.lease_duration.nanoseconds();
    detail::kube::Balancer balancer(roll_, term, token, buckets, lasts);
    std::vector<std::size_t> told;
    auto last_good = Clock::now();
    do {
      if (attempt([&] { balancer.round(); })) last_good = Clock::now();
      if (Clock::now() - last_good > lasts) term.end();  // As above.
      if (std::exchange(told, held()) != told) tell_of_change();
      enqueue(balancer.gained);
    } while (term.doze_until(Clock::now() + options.retry_period.nanoseconds()));
    if (!told.empty()) tell_of_change();
  }

  /// After a failure it leaves `gained` as it is, for the next round to try again.
  void enqueue(std::vector<bool>& gained) const {
    if (std::ranges::count(gained, true) == 0) return;
    bool all = true;
    for (const Target& target : targets) {
      all &= attempt([&] { target.lifeline->use([&] { enqueue(target, gained); }); });
    }
    if (all) gained.assign(buckets, false);
  }

  void enqueue(const Target& target, const std::vector<bool>& gained) const {
    for (const std::string& key : target.all_keys()) {
      if (gained[detail::kube::bucket_of(key, buckets)] && target.add(key) == Added::full) {
        throw std::runtime_error("reconq: Shards: a controller is too full for a bucket's keys");
      }
    }
  }

  detail::kube::Roll roll_;
};

Shards::Shards(const Client& client, const ShardOptions& options) {
  detail::require(options.buckets >= 1 && options.buckets <= 1024,
                  "ShardOptions::buckets must be from 1 to 1024");
  detail::require(options.lease.name.size() <= 63,
                  "ShardOptions::lease.name must have at most 63 characters");
  impl_ = std::make_unique<Impl>(client, options);
}

// Before the members go, since a hook may call held() until then.
Shards::~Shards() { stop(); }

void Shards::start() { impl_->start(); }

void Shards::stop() { impl_->stop(); }

std::size_t Shards::bucket_of(std::string_view key) const noexcept {
  return detail::kube::bucket_of(key, buckets());
}

std::vector<std::size_t> Shards::held() const { return impl_->held(); }

std::shared_ptr<detail::kube::LeaseGate> Shards::gate() const noexcept { return impl_->gate; }

std::size_t Shards::buckets() const noexcept { return impl_->buckets; }

void Shards::add(const std::function<void()>& install, Target target) {
  detail::require(static_cast<bool>(target.all_keys), "Shards::add_controller: all_keys is empty");
  impl_->before_start([&] {
    impl_->targets.reserve(impl_->targets.size() + 1);
    install();
    impl_->targets.push_back(std::move(target));
  });
}

}  // namespace reconq::kube

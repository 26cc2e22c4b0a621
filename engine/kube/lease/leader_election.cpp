#include <utility>
#include <vector>

#include <reconq/kube/leader_election.hpp>

#include "kube/lease/lease_renewer.hpp"
#include "kube/lease/observed_lease.hpp"

namespace reconq::kube {

class LeaderElection::Impl final : public detail::kube::LeaseRenewer {
 public:
  Impl(const Client& client, const LeaseOptions& given) : LeaseRenewer(client, given, 1) {}

  std::vector<std::function<void(bool)>> controllers;  // Fixed from start() on.

 private:
  using Clock = detail::kube::LeaseClock;

  void campaign(const std::stop_token& stop) override {
    const auto asked = Clock::now();
    const std::optional<Object> lease = api_.get(options.name, stop);
    seen_.note(lease ? &*lease : nullptr, Clock::now(), options.lease_duration.nanoseconds());
    if (!seen_.free(asked) && (!lease || !is_own(*lease) || !seen_.settled(asked))) return;
    hold(lease ? *lease : api_.blank(options.name), stop,
         [this](detail::kube::Term& term) { lead(term); });
  }

  void lead(detail::kube::Term& term) {
    term.set_open(0, true);
    set_leading(true);
    while (term.doze_until(Clock::time_point::max())) {
    }
    set_leading(false);
  }

  void set_leading(bool leads) {
    for (const auto& controller : controllers) controller(leads);
    tell_of_change(leads ? 1 : 0);
  }

  detail::kube::ObservedLease seen_;
};

LeaderElection::LeaderElection(const Client& client, const LeaseOptions& options)
    : impl_(std::make_unique<Impl>(client, options)) {}

// Finishes before the members are destroyed, since a hook may call is_leader() until then.
LeaderElection::~LeaderElection() {
  impl_->finish();
  weak_target_->cut();
}

void LeaderElection::start() { impl_->start(); }

void LeaderElection::stop() { impl_->stop(); }

bool LeaderElection::is_leader() const {
  const auto term = impl_->gate->term();
  return term && term->is_open(0);
}

const std::string& LeaderElection::lease_name() const noexcept { return impl_->options.name; }

std::shared_ptr<detail::kube::LeaseGate> LeaderElection::gate() const noexcept {
  return impl_->gate;
}

// The Result for a key that a worker took just before the pause: try again later. A drain drops
// delays, so this cannot keep a drain from ending.
Result LeaderElection::refusal() const noexcept {
  return Result::after(impl_->options.retry_period).keeping_failures();
}

void LeaderElection::add(const std::function<void()>& install,
                         std::function<void(bool)> set_leading) {
  impl_->before_start([&] {
    impl_->controllers.reserve(impl_->controllers.size() + 1);
    install();
    impl_->controllers.emplace_back(std::move(set_leading))(false);
  });
}

}  // namespace reconq::kube

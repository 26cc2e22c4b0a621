#include "kube/lease/balancer.hpp"

#include <algorithm>
#include <map>
#include <string_view>

namespace reconq::detail::kube {

// If the buckets do not divide evenly, the members that hold the most keep one extra, so that fewer
// buckets move.
std::size_t Balancer::share() const {
  const std::size_t buckets = closed_at_.size();
  std::map<std::string_view, std::size_t> held;
  for (std::size_t bucket = 0; bucket < buckets; ++bucket)
    ++held[membership_.bucket(bucket).member];
  const std::vector<std::string>& members = membership_.members();
  const auto rank = std::ranges::count_if(members, [&](const std::string& other) {
    return held[other] != held[member_] ? held[other] > held[member_] : other < member_;
  });
  return buckets / members.size() + (std::cmp_less(rank, buckets % members.size()) ? 1 : 0);
}

void Balancer::close(std::size_t bucket) {
  term_.set_open(bucket, false);
  closed_at_[bucket] = LeaseClock::now();
}

bool Balancer::open(std::size_t bucket) {
  if (!membership_.take(bucket, token_, term_.token())) return false;
  // Open the bucket before its keys are listed, so that no key is dropped after the listing.
  term_.set_open(bucket, true);
  gained.push_back(bucket);
  return true;
}

void Balancer::round() {
  membership_.refresh(term_.token());
  if (std::ranges::count(membership_.members(), member_) == 0) {
    term_.end();
    throw_lost(member_);
  }

  const std::size_t wanted = share();
  const std::size_t count = closed_at_.size();
  gained.reserve(count);
  std::size_t held = 0;
  std::string lost;
  for (std::size_t bucket = 0; bucket < count; ++bucket) {
    if (!term_.is_open(bucket)) continue;
    const bool ours = membership_.bucket(bucket).member == member_;
    if (ours && held < wanted) {
      ++held;
      continue;
    }
    close(bucket);
    if (ours) continue;
    term_.interrupt(bucket);  // Its Lease was changed by hand, or by an etcd restore.
    lost += (lost.empty() ? "" : ", ") + membership_.bucket(bucket).lease.key();
  }

  for (std::size_t bucket = 0; bucket < count; ++bucket) {
    if (term_.is_open(bucket) || membership_.bucket(bucket).member != member_ ||
        !membership_.bucket(bucket).settled)
      continue;
    if (held < wanted) {
      held += open(bucket) ? 1U : 0U;
    } else if (!term_.has_runs(bucket)) {
      // After a term has ended, every bucket looks closed. That is safe, since no run can start
      // either.
      membership_.release(bucket, term_.token());
    } else if (LeaseClock::now() - closed_at_[bucket] >= grace_period_) {
      term_.interrupt(bucket);
    }
  }

  // Each member starts at a different bucket, so that they seldom race for one bucket.
  const std::size_t first = std::hash<std::string>()(token_) % count;
  for (std::size_t step = 0; step < count && held < wanted; ++step) {
    const std::size_t bucket = (first + step) % count;
    const Membership::Bucket& state = membership_.bucket(bucket);
    if (state.free && state.settled && !term_.has_runs(bucket)) held += open(bucket) ? 1U : 0U;
  }
  if (!lost.empty()) throw_lost(lost);
}

}  // namespace reconq::detail::kube

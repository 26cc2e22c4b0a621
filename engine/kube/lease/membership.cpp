#include "kube/lease/membership.hpp"

#include <algorithm>
#include <utility>

namespace reconq::detail::kube {
namespace {

constexpr std::string_view kGroupLabel = "reconq/shards";
constexpr std::string_view kCountAnnotation = "reconq/buckets";

}  // namespace

std::string Membership::bucket_name(std::size_t number) const {
  return options_.name + "-bucket-" + std::to_string(number);
}

std::string Membership::member_named(std::string_view token) const {
  return options_.name + "-member-" + std::string(token);
}

Object Membership::blank(const std::string& name) const {
  return api_.blank(name, R"(,"labels":{)" + quote(kGroupLabel) + ':' + quote(options_.name) +
                              R"(},"annotations":{)" + quote(kCountAnnotation) + ':' +
                              quote(std::to_string(buckets_.size())) + '}');
}

Object Membership::new_member(std::string_view token) const { return blank(member_named(token)); }

void Membership::refresh(const std::stop_token& stop) {
  const Moment asked = LeaseClock::now();
  Leases leases;
  for (Object& lease :
       api_.list(std::string(kGroupLabel) + '=' + options_.name, buckets_.size(), stop)) {
    std::string name(lease.name());
    leases.emplace(std::move(name), std::move(lease));
  }
  const Moment now = LeaseClock::now();
  check_count(leases, stop);
  read_members(leases, asked, now, stop);
  read_buckets(leases, asked, now);
  leases_ = std::move(leases);
}

// Replicas with different bucket counts would put one key in two buckets. Only one replica can
// create the first bucket's Lease, and its count is the group's.
void Membership::check_count(const Leases& leases, const std::stop_token& stop) const {
  const std::string count = std::to_string(buckets_.size());
  const auto check = [&](const Object& lease) {
    const auto found = lease.annotation(kCountAnnotation);
    if (found == count && lease.label(kGroupLabel) == options_.name) return;
    throw ConfigError("reconq: ShardOptions::buckets is " + count + ", but Lease " + lease.key() +
                      (found && found != count ? " is for " + quote(*found)
                                               : " lacks the group's label or annotation"));
  };
  for (const auto& entry : leases) check(entry.second);
  if (leases.contains(bucket_name(0)) || api_.compare_and_swap(blank(bucket_name(0)), stop)) return;
  check(api_.get(bucket_name(0), stop).value_or(api_.blank(bucket_name(0))));
}

void Membership::read_members(Leases& leases, Moment asked, Moment now,
                              const std::stop_token& stop) {
  std::erase_if(observed_members_,
                [&](const auto& entry) { return !leases.contains(entry.first); });
  members_.clear();
  const std::string prefix = member_named("");
  for (auto& [name, lease] : leases) {
    if (!name.starts_with(prefix) || holder_of(lease).empty()) continue;
    ObservedLease& seen = observed_members_[name];
    seen.note(&lease, now, options_.lease_duration.nanoseconds());
    // The swap fails if it has been renewed since, and after the swap no renewal can succeed.
    auto ended = seen.free(asked)
                     ? api_.compare_and_swap(with_spec(lease, R"("holderIdentity":"")"), stop)
                     : std::nullopt;
    if (ended) {
      lease = std::move(*ended);
    } else {
      members_.push_back(name);
    }
  }
}

void Membership::read_buckets(const Leases& leases, Moment asked, Moment now) {
  for (std::size_t number = 0; number < buckets_.size(); ++number) {
    const auto found = leases.find(bucket_name(number));
    Bucket& bucket = buckets_[number];
    bucket.lease = found != leases.end() ? found->second : blank(bucket_name(number));
    const std::string_view holder = holder_of(bucket.lease);
    bucket.member = holder.empty() ? "" : member_named(holder.substr(holder.rfind('_') + 1));

    ObservedLease& seen = observed_buckets_[number];
    const auto member = leases.find(bucket.member);
    const auto usual = options_.lease_duration.nanoseconds();
    seen.note(found != leases.end() ? &found->second : nullptr, now, usual);
    if (member == leases.end() && bucket.has_member) seen.restart(now);
    bucket.has_member = member != leases.end();
    bucket.settled = seen.settled(asked);
    // If either Lease was deleted by hand, the holder may not know yet.
    bucket.free = bucket.has_member ? holder_of(member->second).empty() : seen.free(asked);
  }
}

void Membership::remove_ended_members(const std::stop_token& stop) const {
  const std::string prefix = member_named("");
  for (const auto& [name, lease] : leases_) {
    if (name.starts_with(prefix) && holder_of(lease).empty() &&
        std::ranges::find(buckets_, name, &Bucket::member) == buckets_.end()) {
      api_.remove(lease, stop);
    }
  }
}

// Writing acquireTime makes every take change the Lease. So an earlier release that seemed to fail,
// but is still in flight, gets a conflict.
bool Membership::take(std::size_t number, std::string_view token,
                      const std::stop_token& stop) const {
  const auto lasts = std::chrono::ceil<std::chrono::seconds>(options_.lease_duration.nanoseconds());
  const std::string spec =
      R"("holderIdentity":)" + quote(options_.identity + '_' + std::string(token)) +
      R"(,"leaseDurationSeconds":)" + std::to_string(lasts.count()) + R"(,"acquireTime":)" +
      quote(micro_time(std::chrono::system_clock::now()));
  return api_.compare_and_swap(with_spec(buckets_[number].lease, spec), stop).has_value();
}

bool Membership::release(std::size_t number, const std::stop_token& stop) const {
  return api_.compare_and_swap(with_spec(buckets_[number].lease, R"("holderIdentity":"")"), stop)
      .has_value();
}

}  // namespace reconq::detail::kube

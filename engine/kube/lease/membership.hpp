// What the Leases of a group of shards say: who is in it, and which buckets are free. One thread
// uses it. docs/kube-replicas.md has the format, which every release must share.
//
// A bucket's Lease names a member, and lasts as long as that member's own. So a replica renews one
// Lease however many buckets it holds. A member ends for good when its holder is cleared: by itself
// once its runs have ended, or by another that has seen it run out.
#pragma once

#include <cstddef>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/kube/lease_options.hpp>

#include "kube/lease/lease_api.hpp"
#include "kube/lease/observed_lease.hpp"

namespace reconq::detail::kube {

class Membership {
 public:
  struct Bucket {
    Object lease;  ///< Blank if there is none.
    std::string member;
    bool has_member = false;  ///< Whether that member's Lease exists.
    bool free = false;
    bool settled = true;  ///< As ObservedLease::settled. Nobody may take or release it until then.
  };

  Membership(const LeaseApi& api, const LeaseOptions& options, std::size_t buckets)
      : api_(api), options_(options), buckets_(buckets), observed_buckets_(buckets) {}

  /// Reads the Leases, and ends the members that have run out. Throws ConfigError if the group has
  /// another number of buckets.
  void refresh(const std::stop_token& stop);
  /// Deletes the Leases of ended members that no bucket names.
  void remove_ended_members(const std::stop_token& stop) const;

  /// A member's Lease that is yet to be created. `token` is unique to it.
  [[nodiscard]] Object new_member(std::string_view token) const;
  [[nodiscard]] std::string member_named(std::string_view token) const;

  /// The names of the members that have not ended.
  [[nodiscard]] const std::vector<std::string>& members() const noexcept { return members_; }
  [[nodiscard]] const Bucket& bucket(std::size_t number) const { return buckets_[number]; }

  /// Both return false if another write got in first.
  bool take(std::size_t number, std::string_view token, const std::stop_token& stop) const;
  bool release(std::size_t number, const std::stop_token& stop) const;

 private:
  using Leases = std::map<std::string, Object, std::less<>>;

  [[nodiscard]] Object blank(const std::string& name) const;
  [[nodiscard]] std::string bucket_name(std::size_t number) const;
  void check_count(const Leases& leases, const std::stop_token& stop) const;
  void read_members(Leases& leases, Moment asked, Moment now, const std::stop_token& stop);
  void read_buckets(const Leases& leases, Moment asked, Moment now);

  const LeaseApi& api_;
  const LeaseOptions& options_;
  Leases leases_;
  std::vector<std::string> members_;
  std::vector<Bucket> buckets_;
  std::map<std::string, ObservedLease, std::less<>> observed_members_;
  std::vector<ObservedLease> observed_buckets_;
};

}  // namespace reconq::detail::kube

// Moves one member toward its even share of the buckets, for one term. One thread uses it.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "kube/lease/membership.hpp"
#include "kube/lease/term.hpp"

namespace reconq::detail::kube {

class Balancer {
 public:
  /// A run has `grace_period` to finish in a bucket that is to be given up, and is then told to
  /// stop.
  Balancer(Membership& membership, Term& term, std::string token, std::size_t buckets,
           LeaseClock::duration grace_period)
      : membership_(membership),
        term_(term),
        token_(std::move(token)),
        member_(membership.member_named(token_)),
        grace_period_(grace_period),
        closed_at_(buckets) {}

  /// Releases and takes buckets once. At the end it throws Conflict if a bucket that this member
  /// held now names another member.
  void round();

  /// The buckets that it has opened. The caller clears them.
  std::vector<std::size_t> gained;

 private:
  [[nodiscard]] std::size_t share() const;
  void close(std::size_t bucket);
  bool open(std::size_t bucket);

  Membership& membership_;
  Term& term_;
  const std::string token_;
  const std::string member_;
  const LeaseClock::duration grace_period_;
  std::vector<Moment> closed_at_;
};

}  // namespace reconq::detail::kube

// Lets another component, such as a lease's holder, decide which of a controller's runs may begin.
#pragma once

#include <memory>
#include <stop_token>

#include <reconq/context.hpp>
#include <reconq/result.hpp>

namespace reconq::detail {

struct Clearance {
  /// Kept until the run ends. If it is null, the run ends at once with `refusal`.
  std::shared_ptr<void> permit;
  Result refusal = Result::done();
};

/// For a run whose permit is still kept. Returns the source that fires its token, for
/// StopCause::lease_lost, or an empty one. Request the stop with no lock held.
std::stop_source interrupt(Context& context) noexcept;

}  // namespace reconq::detail

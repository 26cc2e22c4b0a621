// Admits runs for as long as a lease is held. Any thread may call it. Controllers share it with the
// lease's renewer, so that they may go in either order.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include <reconq/context.hpp>

namespace reconq::detail::kube {

class LeaseGate;

/// Admits the run if its bucket is held. `if_interrupted` is called as a run that was stopped ends,
/// and must not throw.
bool enter(LeaseGate& gate, std::size_t bucket, Context& context,
           std::function<void()> if_interrupted = {});

/// The same in every replica and every release.
std::size_t bucket_of(std::string_view key, std::size_t buckets) noexcept;

}  // namespace reconq::detail::kube

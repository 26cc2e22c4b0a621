// An informer's source that lists and watches a resource. Keys are `namespace/name`, or a name.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include <reconq/backoff.hpp>
#include <reconq/duration.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/source.hpp>

namespace reconq::kube {

struct SourceOptions {
  /// Objects in each page of a list. 0 asks for one page.
  std::size_t page_size = 500;
  /// A watch that is silent for this long is opened again, on a new connection.
  Duration stall_timeout = std::chrono::seconds(90);
  /// The wait after a failure: 0.8 to 1.6 s, doubling up to 30 to 60 s.
  Backoff backoff = Backoff::exponential(std::chrono::milliseconds(1200), std::chrono::seconds(45))
                        .with_jitter(1.0 / 3);
};

/// A bad resource, selection or option throws std::invalid_argument.
std::shared_ptr<Source<std::string, Object>> make_source(const Client& client,
                                                         const Resource& resource,
                                                         const Selection& selection = {},
                                                         const SourceOptions& options = {});

// The overload with a transform goes here.

}  // namespace reconq::kube

// Two controllers and an informer under a Manager. It logs to standard error, and runs until SIGINT
// or SIGTERM.
#include "operated_controller.hpp"

#include <exception>
#include <functional>
#include <iostream>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <syncstream>

#include <reconq/manager.hpp>
#include <reconq/memory_source.hpp>
#include <reconq/signals.hpp>

namespace {

using example::Bucket;
using reconq::Result;

/// Stands in for an API server.
using Server = reconq::MemorySource<std::string, Bucket>;

void say(const auto&... parts) { (std::osyncstream(std::cerr) << ... << parts) << '\n'; }

Result schedule(Server& server, std::string_view name, Bucket bucket) {
  if (!bucket.seed.empty()) return Result::done();
  if (bucket.region != "eu") {
    say(name, ": no seed in region ", bucket.region);
    return Result::retry();
  }
  bucket.seed = "seed-eu";
  say(name, ": scheduled on ", bucket.seed);
  server.upsert(name, bucket);
  return Result::done();
}

Result provision(Server& server, std::string_view name, Bucket bucket) {
  if (bucket.seed.empty() || bucket.provisioned) return Result::done();
  bucket.provisioned = true;
  say(name, ": provisioned");
  server.upsert(name, bucket);
  return Result::done();
}

}  // namespace

int main() {
  const std::stop_token signalled = reconq::stop_on_signals();
  const auto server = std::make_shared<Server>();
  server->upsert("logs", Bucket{.region = "eu"});
  server->upsert("photos", Bucket{.region = "mars"});
  server->upsert("drafts", Bucket{.region = "eu", .deleting = true});

  example::Buckets buckets(server);
  example::BucketController scheduler(buckets, 2, std::bind_front(schedule, std::ref(*server)));
  example::BucketController provisioner(buckets, 3, std::bind_front(provision, std::ref(*server)));
  const auto say_workers = [&](std::string_view when) {
    say(when, ": ", scheduler.controller().running_workers(), " scheduler and ",
        provisioner.controller().running_workers(), " provisioner workers");
  };

  reconq::Manager manager;
  manager.add_informer("buckets", buckets);
  manager.add_controller("scheduler", scheduler.controller());
  manager.add_controller("provisioner", provisioner.controller());
  say_workers("starting");

  std::stop_source stop;
  const std::stop_callback on_signal(signalled, [&] {
    say_workers("stopping");
    stop.request_stop();
  });

  try {
    for (const auto& [name, report] : manager.run(stop.get_token()).controllers) {
      say(name, " dropped ", report.dropped_ready, " ready and ", report.dropped_delayed,
          " delayed keys, with ", report.stuck, " stuck");
    }
  } catch (const std::exception& error) {
    say(error.what());
    return 1;
  }
  say_workers("stopped");
}

// A scheduler's calls to its API server: status patches, which merge, and bindings, which outrank
// them. Of the six calls that it adds, two need to be sent.
#include <array>
#include <chrono>
#include <cstddef>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <syncstream>
#include <utility>

#include <reconq/dispatcher.hpp>

namespace {

using namespace std::chrono_literals;

struct PodStatus {
  std::map<std::string, std::string> conditions{};
  std::string nominated_node{};

  friend bool operator==(const PodStatus&, const PodStatus&) = default;
};

void print(const auto&... parts) { (std::osyncstream(std::cout) << ... << parts) << '\n'; }

// Stands in for the API server. It throttles the first binding.
class Server {
 public:
  static void patch(const std::string& pod, const PodStatus& change) {
    std::string text = "nominated=" + change.nominated_node;
    for (const auto& [type, value] : change.conditions) text.append(" " + type).append("=" + value);
    print("server: ", pod, " patched: ", text);
  }

  bool bind(const std::string& pod, const std::string& node) {
    const std::scoped_lock lock(mutex_);
    const bool admitted = std::exchange(warm_, true);
    print("server: ", pod, admitted ? " bound to " + node : " throttled");
    return admitted;
  }

 private:
  std::mutex mutex_;
  bool warm_ = false;
};

struct StatusPatch {
  static constexpr std::string_view type = "pod_status_patch";

  std::string pod;
  PodStatus change;
  PodStatus known{};  // What the server is believed to have.

  reconq::Result execute(reconq::Context& /*context*/) const {
    Server::patch(pod, change);
    return reconq::Result::done();
  }

  // Takes over what the older patch sets and this one does not.
  void merge(const StatusPatch& older) {
    change.conditions.insert(older.change.conditions.begin(), older.change.conditions.end());
    if (change.nominated_node.empty()) change.nominated_node = older.change.nominated_node;
  }

  // Learns from a fresh status, and shows on it what is about to be sent.
  void sync(PodStatus& fresh) {
    known = fresh;
    fresh = applied_to(fresh);
  }

  [[nodiscard]] bool is_no_op() const { return applied_to(known) == known; }

  [[nodiscard]] PodStatus applied_to(PodStatus status) const {
    for (const auto& [condition, value] : change.conditions) status.conditions[condition] = value;
    if (!change.nominated_node.empty()) status.nominated_node = change.nominated_node;
    return status;
  }
};

// With no merge, a newer binding replaces an older one. It is never a no-op.
struct Binding {
  static constexpr std::string_view type = "pod_binding";

  Server* server;
  std::string pod;
  std::string node;

  reconq::Result execute(reconq::Context& /*context*/) const {
    if (server->bind(pod, node)) return reconq::Result::done();
    return reconq::Result::retry().not_before(20ms);  // The server's Retry-After.
  }
};

const char* name_of(reconq::CallStatus status) {
  constexpr std::array kNames{"succeeded", "failed", "skipped", "overwritten", "closed"};
  return kNames.at(static_cast<std::size_t>(status));
}

}  // namespace

int main() {
  Server server;
  reconq::Dispatcher<std::string, PodStatus> dispatcher(
      {.workers = 4, .relevance = {{StatusPatch::type, 1}, {Binding::type, 2}}, .max_retries = 3});

  const auto patch = [&](const std::string& pod, const char* label, PodStatus change) {
    dispatcher.add(pod, StatusPatch{pod, std::move(change)},
                   [pod, label](const reconq::CallOutcome& outcome) {
                     print("outcome: ", pod, " ", label, " ", name_of(outcome.status));
                   });
  };

  // Two patches become one request.
  patch("web", "first patch", {{{"Ready", "False"}, {"Scheduled", "False"}}, "node-1"});
  patch("web", "second patch", {.conditions = {{"Scheduled", "True"}}});

  // A binding overwrites the patch before it, and the one after it is skipped.
  patch("db", "patch", {.nominated_node = "node-2"});
  std::future<reconq::CallOutcome> bound =
      dispatcher.add_with_future("db", Binding{&server, "db", "node-2"});
  patch("db", "late patch", {.nominated_node = "node-3"});

  // An informer passes each pod through the dispatcher. One turns out to need no patch.
  patch("cache", "patch", {.nominated_node = "node-1"});
  (void)dispatcher.sync_object("cache", {.nominated_node = "node-1"});
  print("informer: web is nominated for ", dispatcher.sync_object("web", {}).nominated_node);

  dispatcher.start();
  const reconq::CallOutcome outcome = bound.get();
  print("binding: ", name_of(outcome.status), " after ", outcome.attempts, " attempts");
  return dispatcher.close(reconq::Close::drain, 10s) ? 0 : 1;
}

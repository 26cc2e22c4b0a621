// Runs an informer of pods against kube-replay-server, and prints its figures as one JSON object.
// client-go-informer-bench is its twin, and bench/peers/go/podstream has what all three agree on.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <exception>
#include <future>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include <reconq/informer.hpp>
#include <reconq/kube/client.hpp>
#include <reconq/kube/object.hpp>
#include <reconq/kube/source.hpp>

#include "process_memory.hpp"

namespace reconq::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using kube::Object;

// The time that both sides are left alone before their memory is read.
constexpr auto kSettle = 1s;
constexpr auto kPatience = 10min;

struct Plan {
  std::size_t listed = 0;
  std::size_t events = 0;
  std::size_t left = 0;
  std::uint32_t digest = 0;
};

std::string text_of(kube::Json value) { return std::string(value.string().value_or("")); }

std::istringstream ask(const kube::Client& client, const std::string& name, std::string_view item) {
  const Object reply = client.get({"v1", "configmaps"}, "replay/" + name);
  return std::istringstream(text_of(reply["data"][item]));
}

std::uint32_t digest_of(const Object& pod) {
  const std::string fields = pod.key() + std::string(pod.uid()) +
                             std::string(pod.resource_version()) +
                             text_of(pod["spec"]["containers"][0]["image"]) +
                             text_of(pod["spec"]["nodeName"]) + text_of(pod["status"]["qosClass"]);
  std::uint32_t hash = 2166136261U;
  for (const char byte : fields) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return hash;
}

void expect(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

template <class Count>
Handler<std::string, Object> counting(Delivery delivery, Count count) {
  const auto on_event = [count](const auto&) { count(); };
  return {.on_add = on_event, .on_update = on_event, .on_delete = on_event, .delivery = delivery};
}

void run(const std::string& kubeconfig) {
  const kube::Client client({.kubeconfig = kubeconfig});
  Plan plan;
  ask(client, "describe", "plan") >> plan.listed >> plan.events >> plan.left >> plan.digest;
  expect(plan.left > 0, "the server gave no plan");
  const MemoryGauge memory(plan.listed);

  std::size_t changes = 0;
  std::size_t told = 0;
  std::promise<void> all_changed;
  Informer<std::string, Object> informer(
      kube::make_source(client, {"v1", "pods"}),
      {.on_error = [](const auto& error) { std::cerr << error.message << '\n'; }});
  // The queued handler has a thread of its own, as client-go's has. It merges when it is behind,
  // so only the direct one can tell that every event came.
  informer.add_handler(counting(Delivery::queued, [&] { ++told; }));
  informer.add_handler(counting(Delivery::direct, [&] {
    if (++changes == plan.listed + plan.events) all_changed.set_value();
  }));

  auto start = Clock::now();
  informer.start();
  expect(informer.wait_for_sync({}, kPatience), "the list never ended");
  const double list_seconds = seconds_since(start);
  std::this_thread::sleep_for(kSettle);
  const double synced = memory.bytes_per_key();

  start = Clock::now();
  const double cpu_before = cpu_seconds();
  std::string served;
  std::string protocol;
  ask(client, "start", "served") >> served >> protocol;
  expect(all_changed.get_future().wait_for(kPatience) == std::future_status::ready &&
             informer.wait_settled(kPatience),
         "the watch never ended");
  const double watch_seconds = seconds_since(start);
  const double cpu = cpu_seconds() - cpu_before;
  std::this_thread::sleep_for(kSettle);
  const double churned = memory.bytes();

  informer.stop();
  std::uint32_t digest = 0;
  for (const auto& pod : informer.store().list()) digest += digest_of(*pod);
  expect(changes == plan.listed + plan.events && told >= plan.left, "a handler's count is wrong");
  expect(informer.store().size() == plan.left && digest == plan.digest, "the store is wrong");

  const auto events = static_cast<double>(plan.events);
  std::cout << R"({"allocator":")" << allocator_name() << R"(","protocol":")" << protocol
            << R"(","listed_per_second":)" << static_cast<double>(plan.listed) / list_seconds
            << R"(,"events_per_second":)" << events / watch_seconds  //
            << R"(,"cpu_us_per_event":)" << cpu * 1e6 / events       //
            << R"(,"bytes_per_object":)" << synced                   //
            << R"(,"bytes_per_object_at_end":)" << churned / static_cast<double>(plan.left)
            << "}\n";
}

}  // namespace
}  // namespace reconq::bench

int main(int argc, char** argv) try {
  const bool help = argc == 2 && std::string_view(argv[1]) == "--help";
  if (help || argc != 2) {
    std::cerr << "usage: reconq-kube-bench KUBECONFIG\n";
    return help ? 0 : 2;
  }
  reconq::bench::run(argv[1]);
} catch (const std::exception& error) {
  std::cerr << "reconq-kube-bench: " << error.what() << '\n';
  return 1;
}

// The whole life of a dispatcher and of an informer, with their threads, on the steady clock. Every
// atomic here is seq_cst: other checks look for missing orders.
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <reconq/dispatcher.hpp>
#include <reconq/informer.hpp>
#include <reconq/memory_source.hpp>

#include "parts.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;

/// For a call that may be made again if it throws.
void insist(const std::function<void()>& call) {
  if (attempt(call)) return;
  mend();
  call();
}

/// Work may stall while a fault lasts.
void await_recovery(const std::function<bool()>& holds, const char* otherwise) {
  await(
      [&] {
        mend();
        return holds();
      },
      otherwise);
}

struct Patch {
  static constexpr std::string_view type = "patch";

  static Result execute(Context& context) {
    return context.failures() == 0 ? Result::retry() : Result::done();
  }
};

void live_as_dispatcher(bool drain_starts_it) {
  constexpr std::size_t kCalls = 8;
  std::array<bool, kCalls> added{};
  std::array<std::atomic<int>, kCalls> outcomes{};
  std::optional<Dispatcher<std::size_t>> dispatcher;
  const DispatcherOptions options{
      .workers = 2, .max_retries = 3, .backoff = Backoff::exponential(1ms, 1ms)};
  if (!attempt([&] { dispatcher.emplace(options); })) return;

  for (std::size_t call = 0; call < kCalls; ++call) {
    if (call == kCalls / 2 && !drain_starts_it) insist([&] { dispatcher->start(); });
    added[call] = attempt([&] {
      dispatcher->add(call % 3, Patch(), [&, call](const CallOutcome& outcome) {
        expect(outcome.status != CallStatus::closed, "had a call that a drain dropped", call % 3);
        ++outcomes[call];
      });
    });
  }
  // On a thread of its own, so that this one can bring the memory back.
  std::atomic<bool> closed{false};
  std::optional<std::jthread> closer(std::in_place, [&] {
    const Exposure sheltered(false);
    insist(
        [&] { expect(dispatcher->close(Close::drain, kPatience), "a call is lost in a drain"); });
    closed = true;
  });
  await_recovery([&] { return closed.load(); }, "a drain does not end");
  closer.reset();
  expect(attempt([&] { dispatcher.reset(); }), "the destructor threw");
  for (std::size_t call = 0; call < kCalls; ++call) {
    expect(outcomes[call] == (added[call] ? 1 : 0), "has the wrong number of outcomes", call % 3);
  }
}

void live_as_informer(Delivery delivery) {
  constexpr std::size_t kObjects = 6;
  const auto source = std::make_shared<MemorySource<std::size_t, std::string>>();
  const auto upsert = [&](std::size_t key) { source->upsert(key, std::string(40, 'x')); };
  for (std::size_t key = 0; key < kObjects / 2; ++key) upsert(key);

  std::array<std::atomic<int>, kObjects> adds{};
  std::optional<Informer<std::size_t, std::string>> informer;
  const InformerOptions<std::size_t, std::string> options{.backoff =
                                                              Backoff::exponential(1ms, 1ms)};
  if (!attempt([&] { informer.emplace(source, options); })) return;
  insist([&] { informer->add_index("text", [](const std::string& text) { return text; }); });
  insist([&] {
    informer->add_handler(
        {.on_add = [&](const auto& event) { ++adds[event.key]; }, .delivery = delivery});
  });
  insist([&] { informer->start(); });
  await_recovery([&] { return informer->has_synced(); }, "the informer never syncs");
  for (std::size_t key = kObjects / 2; key < kObjects; ++key) insist([&] { upsert(key); });
  await_recovery([&] { return informer->store().size() == kObjects; }, "an object is lost");
  expect(informer->wait_settled(kPatience), "a handler never catches up");

  // A handler may miss an event only if that is reported.
  std::uint64_t missed = 0;
  for (std::size_t key = 0; key < kObjects; ++key) {
    expect(adds[key] <= 1, "was told twice to the handler", key);
    if (adds[key] == 0) ++missed;
  }
  expect(missed <= informer->stats().handler_errors, "a handler missed an event unreported");
  expect(attempt([&] { informer.reset(); }), "the destructor threw");
}

}  // namespace

void fail_under_components(const Settings& settings) {
  for (int round = 0; round < (settings.is_long ? 8 : 2); ++round) {
    const bool odd = round % 2 == 1;
    for (const Faults faults : {kMemory, set_of(Fault::thread)}) {
      for (const bool lasting : {false, true}) {
        sweep(odd ? "a dispatcher that a drain starts" : "a dispatcher", faults, lasting,
              [&] { live_as_dispatcher(odd); });
        sweep(odd ? "an informer, direct" : "an informer, queued", faults, lasting,
              [&] { live_as_informer(odd ? Delivery::direct : Delivery::queued); });
      }
    }
  }
}

}  // namespace reconq::stress::faults

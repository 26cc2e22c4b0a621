// Recording only updates an Event in memory. A controller, with a key for each Event, sends its
// latest state, so repeats that come faster than the server merge into one request.
#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include <absl/strings/str_cat.h>

#include <reconq/controller.hpp>
#include <reconq/detail/log.hpp>
#include <reconq/kube/events.hpp>
#include <reconq/kube/values.hpp>

#include "base/clock.hpp"
#include "base/require.hpp"
#include "kube/http/transport.hpp"
#include "kube/operator/lru_cache.hpp"
#include "kube/text.hpp"
#include "timer/token_bucket.hpp"

namespace reconq::kube {
namespace {

using detail::Nanos;
using detail::kube::concat;

// These are client-go's.
constexpr std::size_t kRememberedEvents = 4096;
constexpr std::size_t kMessagesBeforeCombining = 10;
constexpr Nanos kCombiningGap = 600'000'000'000;
constexpr DispatchRate kEventRate{.per_second = 1.0 / 300, .burst = 25};
constexpr std::uint32_t kEventTries = 12;

constexpr std::size_t kMaxMessageBytes = 1024;
constexpr std::string_view kRecorderSource = "event recorder";

struct Event {
  Object fixed;  // All but the three fields below.
  std::string message{};
  std::int64_t count = 0;
  std::chrono::system_clock::time_point last_seen{};
  bool created = false;
  std::int64_t count_to_send = 0;
  std::int64_t count_sent = 0;

  [[nodiscard]] bool waits() const noexcept { return count_sent < count_to_send; }
};

struct SimilarEvents {
  std::set<std::size_t> messages;  // Their hashes.
  Nanos last_seen = 0;
};

/// An Event's name must be a DNS subdomain, which that of its object need not be.
std::string event_name(std::string_view object_name) {
  const bool usable = object_name.size() <= 200 &&
                      object_name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") ==
                          std::string_view::npos;
  return absl::StrCat(usable ? std::string(object_name) : "event", ".",
                      absl::Hex(detail::random_seed(), absl::kZeroPad16));
}

}  // namespace

class EventRecorder::Impl {
 public:
  Impl(const Client& client, const EventOptions& options)
      : client_(client),
        component_(options.component.empty() ? detail::kube::Access::transport(client).program()
                                             : options.component),
        shutdown_timeout_(options.shutdown_timeout),
        clock_(options.clock, 1),
        sender([this](std::string_view key, Context& context) { return send(key, context); },
               {.name = std::string(kRecorderSource),
                .queue = {.backoff = Backoff::exponential(std::chrono::seconds(1),
                                                          std::chrono::seconds(10))
                                         .with_jitter(0.25),
                          .clock = options.clock}}) {
    sender.start();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { sender.shutdown(Shutdown::drain, shutdown_timeout_); }

  void record(const Object& object, const char* type, std::string_view reason,
              std::string_view whole_message) {
    detail::require(!object.kind().empty() && !object.name().empty(),
                    "EventRecorder: the object needs its kind and name");
    const std::string message = detail::kube::valid_utf8(whole_message.substr(0, kMaxMessageBytes));
    const std::string limit_key = concat({object.api_version(), "\n", object.kind(), "\n",
                                          object.key(), "\n", object.uid(), "\n", type});
    const std::string reason_key = concat({limit_key, "\n", reason});
    const Nanos now = clock_.now();

    const std::lock_guard lock(mutex_);
    const bool combined = is_one_of_many(reason_key, message, now);
    const std::string key = combined ? reason_key : concat({reason_key, "\n", message});
    Event& event = events_.use(
        key, [&] { return Event{fixed_part(object, type, reason)}; },
        [&](const std::string& old_key, const Event& old) {
          if (!old.waits()) return;
          sender.cancel(old_key);
          ++stats_.dropped;
        });
    event.message = combined ? "(combined from similar events): " + message : message;
    event.last_seen = std::chrono::system_clock::now();
    ++event.count;
    ++stats_.recorded;

    detail::TokenBucket& limit =
        *limits_.use(limit_key, [] { return std::make_unique<detail::TokenBucket>(kEventRate); });
    if (limit.next() > now) {
      ++stats_.limited;
      return;
    }
    limit.take(now);
    event.count_to_send = event.count;
    sender.add(key);
  }

  EventStats stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  bool is_one_of_many(const std::string& reason_key, const std::string& message, Nanos now) {
    SimilarEvents& similar = similar_.use(reason_key, [] { return SimilarEvents(); });
    if (now - std::exchange(similar.last_seen, now) > kCombiningGap) similar.messages.clear();
    similar.messages.insert(std::hash<std::string>()(message));
    if (similar.messages.size() < kMessagesBeforeCombining) return false;
    similar.messages.erase(similar.messages.begin());
    return true;
  }

  [[nodiscard]] Object fixed_part(const Object& object, const char* type,
                                  std::string_view reason) const {
    const std::string_view place = object.namespace_name();
    return to_object(
        {{"apiVersion", "v1"},
         {"kind", "Event"},
         {"metadata",
          {{"name", event_name(object.name())}, {"namespace", place.empty() ? "default" : place}}},
         {"involvedObject",
          {{"apiVersion", object.api_version()},
           {"kind", object.kind()},
           {"namespace", place},
           {"name", object.name()},
           {"uid", object.uid()},
           {"resourceVersion", object.resource_version()}}},
         {"type", type},
         {"reason", detail::kube::valid_utf8(reason)},
         {"source", {{"component", component_}}},
         {"reportingComponent", component_},
         {"firstTimestamp", detail::kube::timestamp(std::chrono::system_clock::now())}});
  }

  Result send(std::string_view key, Context& context) {
    std::unique_lock lock(mutex_);
    const Event* const found = events_.find(key);
    if (found == nullptr || !found->waits()) return Result::done();
    const Event event = *found;
    lock.unlock();

    bool sent = true;
    try {
      write(event, context.stop_token());
    } catch (const Error& error) {
      const bool may_pass = error.status() == 0 || error.status() == 429 || error.status() >= 500;
      if (may_pass && context.failures() + 1 < kEventTries) {
        return Result::retry().not_before(error.retry_after());
      }
      detail::log(LogLevel::warning, kRecorderSource, event.fixed.key(),
                  concat({"an event is dropped: ", error.what()}));
      sent = false;
    }

    lock.lock();
    ++(sent ? stats_.sent : stats_.dropped);
    if (Event* const same = events_.find(key); same && same->fixed.name() == event.fixed.name()) {
      same->created |= sent;
      same->count_sent = event.count;
    }
    return Result::done();
  }

  void write(const Event& event, const std::stop_token& stop) const {
    const Resource resource{"v1", "events"};
    const Object changing =
        to_object({{"message", event.message},
                   {"count", event.count},
                   {"lastTimestamp", detail::kube::timestamp(event.last_seen)}});
    const auto patch = [&] { client_.patch(resource, event.fixed.key(), changing, {stop}); };
    const auto create = [&] { client_.create(resource, event.fixed.merged(changing), {stop}); };
    try {
      event.created ? patch() : create();
    } catch (const NotFound&) {  // The server deletes an Event after an hour.
      if (!event.created) throw;
      create();
    } catch (const AlreadyExists&) {  // The reply to an earlier try was lost.
      patch();
    }
  }

  const Client client_;
  const std::string component_;
  const Duration shutdown_timeout_;
  const detail::Clock clock_;

  mutable std::mutex mutex_;  // Owns these four.
  detail::kube::LruCache<Event> events_{kRememberedEvents};
  detail::kube::LruCache<SimilarEvents> similar_{kRememberedEvents};
  detail::kube::LruCache<std::unique_ptr<detail::TokenBucket>> limits_{kRememberedEvents};
  EventStats stats_;

 public:
  Controller<std::string> sender;  // Last, so that its worker stops first.
};

EventRecorder::EventRecorder(const Client& client, const EventOptions& options)
    : impl_(std::make_unique<Impl>(client, options)) {}

EventRecorder::~EventRecorder() = default;

void EventRecorder::normal(const Object& object, std::string_view reason,
                           std::string_view message) {
  impl_->record(object, "Normal", reason, message);
}

void EventRecorder::warning(const Object& object, std::string_view reason,
                            std::string_view message) {
  impl_->record(object, "Warning", reason, message);
}

bool EventRecorder::flush(Duration timeout) { return impl_->sender.wait_idle(timeout); }

EventStats EventRecorder::stats() const { return impl_->stats(); }

}  // namespace reconq::kube

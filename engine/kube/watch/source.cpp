#include <reconq/kube/source.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>

#include "base/sleep.hpp"
#include "kube/json/packed.hpp"
#include "kube/path.hpp"
#include "kube/request_deadline.hpp"
#include "kube/resource_version.hpp"
#include "kube/watch/listing.hpp"
#include "kube/watch/own_writes.hpp"
#include "kube/watch/watch_reader.hpp"
#include "timer/limiter.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::chrono::seconds kShortestWatch(300);
/// How long after its own timeout a server may take to end a watch.
constexpr std::chrono::seconds kWatchGrace(30);
/// A watch that ends sooner with nothing new has failed.
constexpr std::chrono::seconds kBriefWatch(1);
/// A watch that lasts this long starts the backoff afresh, however it ends.
constexpr std::chrono::seconds kHealthyWatch(10);
/// A watch is opened again once so many of the client's own deletes wait to be dated.
constexpr std::size_t kMaxUndatedDeletes = 10'000;

/// Whether a failed request casts no doubt on the resource version that it named.
bool spares_version(const Error& error) noexcept {
  const int status = error.status();
  if (status == 0) return error.kind() != Error::Kind::bad_reply;
  return status == 401 || status == 403 || status == 408 || status == 429 ||
         (status >= 502 && status <= 504 && !is_version_too_large(error));
}

/// Whether the server or its storage may have been down. One that is busy, or turns this client
/// away, is up. But a 429 is also how it says that its cache has lost etcd.
bool may_be_outage(const Error& error) noexcept {
  const int status = error.status();
  if (status == 429) {
    return std::string_view(error.what()).find("storage is (re)initializing") !=
           std::string_view::npos;
  }
  return status != 401 && status != 403 && error.kind() != Error::Kind::credentials;
}

/// One run of a source.
///
/// A server whose etcd was restored from a backup says nothing of it. While it is behind the
/// version that a watch names, it is silent, so a silence is followed by a check of its version.
/// Once it has caught up, the watch goes on in another history, and only a list shows that. A
/// restore takes the server down, so a list follows each outage, though not at once. It also
/// follows other failures that last long enough to hide one.
class SourceRun {
 public:
  SourceRun(Transport& transport, const std::string& path, const SourceOptions& options,
            Receiver& receiver, Follower& follower, const std::stop_token& stop)
      : transport_(transport),
        path_(path),
        during_("watching " + path.substr(0, path.find('?'))),
        options_(options),
        receiver_(receiver),
        follower_(follower),
        stop_(stop),
        limiter_(options.backoff) {}

  void run() {
    while (!stop_.stop_requested()) {
      try {
        if (RequestDeadline::now() >= retry_at_) retry_transforms();
        if (RequestDeadline::now() >= list_at_) must_list_ = true;
        must_list_ ? list() : watch();
      } catch (const Error& error) {
        back_off(std::current_exception(), error.retry_after());
      } catch (...) {
        back_off(std::current_exception(), {});
      }
    }
  }

 private:
  using Steady = std::chrono::steady_clock;

  /// Ends a watch that would outlast something that is due.
  struct Interrupted {};

  /// What one watch has done so far.
  struct Progress {
    std::optional<Steady::time_point> opened;  // When its headers came.
    bool advanced = false;
    bool reading = false;  // If so, an exception is not the transport's.

    [[nodiscard]] bool lasted(std::chrono::seconds span) const {
      return opened && Steady::now() - *opened >= span;
    }
  };

  void list() {
    const auto to_feeder = [this](auto call) {
      return [this, call](auto&&... arguments) {
        follower_.use([&](WriteMerger& merger) {
          (merger.feeder.*call)(std::forward<decltype(arguments)>(arguments)...);
        });
      };
    };
    if (follower_.use(std::mem_fn(&WriteMerger::begin_list))) version_.clear();
    try {
      version_ = list_all(transport_, {.path = path_,
                                       .page_size = options_.page_size,
                                       .not_older_than = version_,
                                       .stop = stop_,
                                       .least_silence = stall_timeout(),
                                       .on_item = to_feeder(&Feeder::listed),
                                       .on_unreadable = to_feeder(&Feeder::listed_unreadable),
                                       .on_restart = to_feeder(&Feeder::drop_list)});
      follower_.use([&](WriteMerger& merger) { merger.end_list(version_); });
      plan_retry();
      heard_at_ = RequestDeadline::now();
      list_at_ = kForever;
      must_list_ = false;
    } catch (const Error& error) {
      if (!spares_version(error)) version_.clear();
      throw;
    }
  }

  void watch() {
    Progress progress;
    try {
      const bool stalled = RequestDeadline::now() - heard_at_ >= stall_timeout();
      if (stalled && failures_ != 0) plan_list();
      if (stalled || undated_deletes() != 0) check_version();
      if (stream(progress) && !progress.advanced && !progress.lasted(kBriefWatch) &&
          RequestDeadline::now() < next_due()) {
        throw Error("reconq: " + during_ + ": the watch ended at once, with nothing new",
                    Error::Kind::connection);
      }
      failures_ = 0;
    } catch (const Error& error) {
      must_list_ = progress.reading || !spares_version(error);
      if (may_be_outage(error)) plan_list();
      note_health(progress);
      throw;
    } catch (...) {
      must_list_ = true;
      note_health(progress);
      throw;
    }
  }

  void check_version() {
    follower_.use(std::mem_fn(&WriteMerger::begin_dating_deletes));
    const std::string current = current_version(transport_, path_, stall_timeout(), stop_);
    follower_.use([&](WriteMerger& merger) { merger.date_deletes(current); });
    heard_at_ = RequestDeadline::now();
    if (!is_older_version(current, version_)) return;
    throw_bad_reply(during_, "the resource version went back from " + std::exchange(version_, {}) +
                                 " to " + current + ", as after a restore of etcd");
  }

  // The jitter keeps the clients of a server that has just come back from all listing at once.
  void plan_list() {
    if (list_at_ != kForever) return;
    const auto spread = random_seed() % static_cast<std::uint64_t>((stall_timeout() / 2) + 1);
    list_at_ = RequestDeadline::after(stall_timeout() - static_cast<Nanos>(spread));
  }

  void plan_retry() {
    if (!follower_.use([](WriteMerger& merger) { return merger.feeder.has_failures(); })) {
      retries_ = 0;
      retry_at_ = kForever;
    } else if (retry_at_ == kForever) {
      retry_at_ = RequestDeadline::after(next_delay(retries_));
    }
  }

  void retry_transforms() {
    retry_at_ = kForever;
    follower_.use([&](WriteMerger& merger) { merger.feeder.retry_failures(stop_); });
    plan_retry();
  }

  std::size_t undated_deletes() {
    return follower_.use(std::mem_fn(&WriteMerger::undated_deletes));
  }

  [[nodiscard]] Nanos next_due() const noexcept { return std::min(list_at_, retry_at_); }
  [[nodiscard]] Nanos stall_timeout() const noexcept {
    return options_.stall_timeout.nanoseconds().count();
  }

  // Events alone do not count before a relist, or a stream that always goes bad after a few would
  // have the server list everything every second.
  void note_health(const Progress& progress) {
    if ((progress.advanced && !must_list_) || progress.lasted(kHealthyWatch)) failures_ = 0;
  }

  /// True if the server ended it, and false if it was open and was ended here.
  bool stream(Progress& progress) {
    WatchReader reader(during_, transport_.options().max_object_bytes,
                       [&](WatchEvent&& event) { apply(std::move(event), progress); });
    const Nanos due = next_due();
    try {
      transport_.stream(watch_request(due), [&](std::string_view bytes) {
        if (!progress.opened) progress.opened = Steady::now();
        if (!bytes.empty()) heard_at_ = RequestDeadline::now();
        progress.reading = true;
        bytes.empty() ? reader.flush() : reader.read(bytes);
        progress.reading = false;
        plan_retry();
        if (follower_.take_lost_write()) list_at_ = 0;
        if (next_due() < due || undated_deletes() > kMaxUndatedDeletes) throw Interrupted();
      });
      return true;
    } catch (const Interrupted&) {
      return false;  // The events that the reader holds are after version_, so they come again.
    } catch (const Error& error) {
      if (progress.opened && !progress.reading && error.kind() == Error::Kind::timeout)
        return false;
      throw;
    }
  }

  /// The server ends it by `due`, rounded up to a second.
  [[nodiscard]] Request watch_request(Nanos due) const {
    using std::chrono::seconds;
    const auto spread = random_seed() % static_cast<std::uint64_t>(kShortestWatch.count());
    const seconds left =
        std::chrono::floor<seconds>(std::chrono::nanoseconds(due - RequestDeadline::now()));
    const seconds timeout =
        std::clamp(left + seconds(1), seconds(1), kShortestWatch + seconds(spread));
    Request request{.path = path_,
                    .stop = stop_,
                    .timeout = std::chrono::nanoseconds(timeout + kWatchGrace).count(),
                    .max_silence = stall_timeout(),
                    .patient = false};
    add_query(request.path, "watch", "true");
    add_query(request.path, "allowWatchBookmarks", "true");
    add_query(request.path, "resourceVersion", version_);
    add_query(request.path, "timeoutSeconds", std::to_string(timeout.count()));
    return request;
  }

  void apply(WatchEvent&& event, Progress& progress) {
    if (stop_.stop_requested()) return;
    const Object& object = event.object;
    if (event.type == EventType::error) {
      // As good as a 429 in the headers. After any other, events may be missing.
      if (object["code"].integer() == 429) progress.reading = false;
      transport_.throw_status(object.json(), during_);
    }
    // If the receiver throws, a list follows, and that may as well be no older than this event.
    if (const std::string_view version = object.resource_version(); version != version_) {
      if (is_older_version(version, version_)) plan_list();
      version_ = version;
      progress.advanced = true;
    }
    follower_.use([&](WriteMerger& merger) { merger.apply(std::move(event)); });
  }

  void back_off(std::exception_ptr failure, Duration floor) {
    follower_.use(std::mem_fn(&WriteMerger::drop_list));
    if (stop_.stop_requested()) return;
    receiver_.report(std::move(failure));
    sleep_unless_stopped(std::max<Nanos>(next_delay(failures_), floor.nanoseconds().count()),
                         stop_);
  }

  /// Counts one more failure.
  Nanos next_delay(std::uint32_t& failures) {
    if (failures < std::numeric_limits<std::uint32_t>::max()) ++failures;
    return limiter_.delay(failures, RequestDeadline::now());
  }

  Transport& transport_;
  const std::string& path_;
  std::string during_;
  const SourceOptions& options_;
  Receiver& receiver_;
  Follower& follower_;
  const std::stop_token& stop_;
  Limiter limiter_;
  std::string version_;  // The last one seen.
  bool must_list_ = true;
  std::uint32_t failures_ = 0;
  Nanos heard_at_ = 0;  // When the server last showed that it is not behind version_.
  Nanos list_at_ = kForever;
  Nanos retry_at_ = kForever;  // For the transforms that threw.
  std::uint32_t retries_ = 0;
};

}  // namespace

SourceCore::SourceCore(Client client, const Resource& resource, const Selection& selection,
                       const SourceOptions& options)
    : client_(std::move(client)),
      resource_(resource),
      selection_(selection),
      path_(selection_path(resource, selection)),
      options_(options) {
  if (options.stall_timeout <= Duration()) {
    throw std::invalid_argument("reconq: SourceOptions::stall_timeout must be positive");
  }
}

void SourceCore::run(Receiver& receiver, const std::stop_token& stop) const {
  const auto follower = std::make_shared<Follower>(receiver, resource_, selection_);
  const OwnWrites::Subscription subscription(Access::own_writes(client_), follower,
                                             options_.read_own_writes);
  SourceRun(Access::transport(client_), path_, options_, receiver, *follower, stop).run();
}

bool SourceCore::same_version(const Object& stored, const Object& arrived) {
  // A transform may have trimmed it away, and a restored etcd gives the same versions out again.
  const std::string_view version = arrived.resource_version();
  return !version.empty() && version == stored.resource_version() && arrived == stored;
}

bool SourceCore::same_identity(const Object& stored, const Object& arrived) noexcept {
  const std::string_view was = stored.uid();
  const std::string_view is = arrived.uid();
  return was == is || was.empty() || is.empty();
}

std::size_t identity_of(std::string_view uid) noexcept {
  return uid.empty() ? kNoIdentity : std::hash<std::string_view>()(uid) | 1U;
}

// A sum, since a listed object and a watched one have apiVersion and kind in different places.
std::size_t content_hash(const Object& object) noexcept {
  const std::hash<std::string_view> hash;
  std::size_t sum = 0;
  for (const auto& [name, value] : object.json().members()) {
    sum += (hash(name) | 1U) * hash(packed::bytes_of(Access::packed(value)));
  }
  return sum;
}

}  // namespace reconq::detail::kube

namespace reconq::kube {

std::shared_ptr<Source<std::string, Object>> make_source(const Client& client,
                                                         const Resource& resource,
                                                         const Selection& selection,
                                                         const SourceOptions& options) {
  return make_source(client, resource, selection, std::identity(), options);
}

}  // namespace reconq::kube

#include <reconq/kube/source.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "kube/listing.hpp"
#include "kube/path.hpp"
#include "kube/watch_reader.hpp"
#include "queue/limiter.hpp"
#include "queue/sleep.hpp"

namespace reconq::detail::kube {
namespace {

constexpr std::chrono::seconds kShortestWatch(300);
/// How long after its own timeout a server may take to end a watch.
constexpr std::chrono::seconds kWatchGrace(30);
/// A watch that ends sooner with nothing new has failed.
constexpr std::chrono::seconds kBriefWatch(1);
/// A watch that lasts this long starts the backoff afresh, however it ends.
constexpr std::chrono::seconds kHealthyWatch(10);

/// Whether a failed request casts no doubt on the resource version that it named.
bool spares_version(const Error& error) noexcept {
  const int status = error.status();
  if (status == 0) return error.kind() != Error::Kind::bad_reply;
  return status == 401 || status == 403 || status == 408 || status == 429 ||
         (status >= 502 && status <= 504 && !is_version_too_large(error));
}

/// One run of a source.
class SourceRun {
 public:
  SourceRun(Transport& transport, const std::string& path, const SourceOptions& options,
            Receiver& receiver, const std::stop_token& stop)
      : transport_(transport),
        path_(path),
        during_("watching " + path.substr(0, path.find('?'))),
        options_(options),
        receiver_(receiver),
        stop_(stop),
        limiter_(options.backoff) {}

  void run() {
    while (!stop_.stop_requested()) {
      try {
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
    try {
      version_ = list_all(transport_,
                          {.path = path_,
                           .page_size = options_.page_size,
                           .not_older_than = version_,
                           .stop = stop_,
                           .least_silence = options_.stall_timeout.nanoseconds().count(),
                           .on_item = [&](Object&& item) { receiver_.listed(std::move(item)); },
                           .on_restart = [&] { receiver_.drop_list(); }});
      receiver_.end_list();
      must_list_ = false;
    } catch (const Error& error) {
      if (!spares_version(error)) version_.clear();
      throw;
    }
  }

  void watch() {
    Progress progress;
    try {
      if (stream(progress) && !progress.advanced && !progress.lasted(kBriefWatch)) {
        throw Error("reconq: " + during_ + ": the watch ended at once, with nothing new",
                    Error::Kind::connection);
      }
      failures_ = 0;
    } catch (const Error& error) {
      must_list_ = progress.reading || !spares_version(error);
      note_health(progress);
      throw;
    } catch (...) {
      must_list_ = true;
      note_health(progress);
      throw;
    }
  }

  // Events alone do not count before a relist, or a stream that always goes bad after a few would
  // have the server list everything every second.
  void note_health(const Progress& progress) {
    if ((progress.advanced && !must_list_) || progress.lasted(kHealthyWatch)) failures_ = 0;
  }

  /// True if the server ended it, and false if it was open and timed out here.
  bool stream(Progress& progress) {
    WatchReader reader(
        during_, transport_.options().max_object_bytes,
        [&](EventType type, Object&& object) { apply(type, std::move(object), progress); });
    try {
      transport_.stream(watch_request(), [&](std::string_view bytes) {
        if (!progress.opened) progress.opened = Steady::now();
        progress.reading = true;
        bytes.empty() ? reader.flush() : reader.read(bytes);
        progress.reading = false;
      });
      return true;
    } catch (const Error& error) {
      if (progress.opened && !progress.reading && error.kind() == Error::Kind::timeout)
        return false;
      throw;
    }
  }

  [[nodiscard]] Request watch_request() const {
    const auto spread = random_seed() % static_cast<std::uint64_t>(kShortestWatch.count());
    const std::chrono::seconds timeout = kShortestWatch + std::chrono::seconds(spread);
    Request request{.path = path_,
                    .stop = stop_,
                    .timeout = std::chrono::nanoseconds(timeout + kWatchGrace).count(),
                    .max_silence = options_.stall_timeout.nanoseconds().count(),
                    .patient = false};
    add_query(request.path, "watch", "true");
    add_query(request.path, "allowWatchBookmarks", "true");
    add_query(request.path, "resourceVersion", version_);
    add_query(request.path, "timeoutSeconds", std::to_string(timeout.count()));
    return request;
  }

  void apply(EventType type, Object&& object, Progress& progress) {
    if (stop_.stop_requested()) return;
    if (type == EventType::error) {
      // As good as a 429 in the headers. After any other, events may be missing.
      if (object["code"].integer() == 429) progress.reading = false;
      transport_.throw_status(object.json(), during_);
    }
    // If the receiver throws, a list follows, and that may as well be no older than this event.
    if (const std::string_view version = object.resource_version(); version != version_) {
      version_ = version;
      progress.advanced = true;
    }
    if (type == EventType::deleted) {
      receiver_.deleted(std::move(object));
    } else if (type != EventType::bookmark) {
      receiver_.changed(std::move(object));
    }
  }

  void back_off(std::exception_ptr failure, Duration floor) {
    receiver_.drop_list();
    if (stop_.stop_requested()) return;
    receiver_.report(std::move(failure));
    if (failures_ < std::numeric_limits<std::uint32_t>::max()) ++failures_;
    const Nanos now = std::chrono::nanoseconds(Steady::now().time_since_epoch()).count();
    sleep_unless_stopped(
        std::max<Nanos>(limiter_.delay(failures_, now), floor.nanoseconds().count()), stop_);
  }

  Transport& transport_;
  const std::string& path_;
  std::string during_;
  const SourceOptions& options_;
  Receiver& receiver_;
  const std::stop_token& stop_;
  Limiter limiter_;
  std::string version_;  // The last one seen.
  bool must_list_ = true;
  std::uint32_t failures_ = 0;
};

}  // namespace

SourceCore::SourceCore(Client client, const Resource& resource, const Selection& selection,
                       const SourceOptions& options)
    : client_(std::move(client)), path_(selection_path(resource, selection)), options_(options) {
  if (options.stall_timeout <= Duration()) {
    throw std::invalid_argument("reconq: SourceOptions::stall_timeout must be positive");
  }
}

void SourceCore::run(Receiver& receiver, const std::stop_token& stop) const {
  SourceRun(Access::transport(client_), path_, options_, receiver, stop).run();
}

bool SourceCore::same_version(const Object& stored, const Object& arrived) noexcept {
  // A transform may have trimmed it away.
  const std::string_view version = arrived.resource_version();
  return !version.empty() && version == stored.resource_version() && arrived.uid() == stored.uid();
}

}  // namespace reconq::detail::kube

namespace reconq::kube {

std::shared_ptr<Source<std::string, Object>> make_source(const Client& client,
                                                         const Resource& resource,
                                                         const Selection& selection,
                                                         const SourceOptions& options) {
  return make_source(
      client, resource, selection, [](Object&& object) { return std::move(object); }, options);
}

}  // namespace reconq::kube

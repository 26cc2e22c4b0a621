#include "kube/watch/listing.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/sleep.hpp"
#include "kube/path.hpp"
#include "kube/request_deadline.hpp"
#include "kube/watch/list_reader.hpp"

namespace reconq::detail::kube {
namespace {

/// A list that outlasts its continue token this often is then asked for in one page.
constexpr int kPagedTries = 2;

class Pager {
 public:
  Pager(Transport& transport, const Listing& listing)
      : transport_(transport),
        listing_(listing),
        during_("GET " + listing.path.substr(0, listing.path.find('?'))),
        version_(listing.not_older_than),
        limit_(std::min<std::size_t>(listing.page_size, std::numeric_limits<std::int32_t>::max())) {
  }

  std::string run() {
    int expiries = 0;
    for (;;) {
      try {
        return all_pages();
      } catch (const Error& error) {
        if (in_body_) throw;  // It may be a transform's, from some other request.
        const bool gone = error.status() == 410;
        if (gone && !token_.empty() && expiries < kPagedTries) {
          if (++expiries == kPagedTries) limit_ = 0;
        } else if (!version_.empty() && (gone || is_version_too_large(error))) {
          version_.clear();
        } else {
          throw;
        }
      }
      listing_.on_restart();
    }
  }

  std::string first_page_version() { return try_page().resource_version; }

 private:
  std::string all_pages() {
    token_.clear();
    PageEnd end = page();
    std::string version = std::move(end.resource_version);
    std::unordered_set<std::string> tokens;
    for (; !end.continue_token.empty(); end = page()) {
      token_ = std::move(end.continue_token);
      if (!tokens.insert(token_).second) throw_bad_reply(during_, "a continue token came twice");
    }
    return version;
  }

  // The transport's own deadline would have no end, since a list may have no timeout.
  PageEnd page() {
    Nanos deadline = longest_wait();
    for (;;) {
      try {
        return try_page();
      } catch (const Error& error) {
        const Nanos wait = error.retry_after().count();
        const bool busy = error.status() == 429 || error.status() >= 500;
        if (in_body_ || !busy || wait <= 0 || is_version_too_large(error)) throw;
        if (wait >= std::min(deadline, time_left())) throw;
        deadline -= wait;
        sleep_unless_stopped(wait, listing_.stop);
      }
    }
  }

  PageEnd try_page() {
    Request request{.path = listing_.path,
                    .stop = listing_.stop,
                    .timeout = time_left(),
                    .max_silence = std::max(longest_wait(), listing_.least_silence),
                    .patient = false};
    if (limit_ > 0) add_query(request.path, "limit", std::to_string(limit_));
    add_query(request.path, "continue", token_);
    if (token_.empty() && !version_.empty()) {
      add_query(request.path, "resourceVersion", version_);
      add_query(request.path, "resourceVersionMatch", "NotOlderThan");
    }
    ListReader reader(during_, transport_.options().max_object_bytes, listing_.on_item,
                      listing_.on_unreadable);
    in_body_ = false;
    transport_.stream(request, [&](std::string_view bytes) {
      in_body_ = true;
      reader.read(bytes);
    });
    return reader.finish(listing_.needs_version);
  }

  [[nodiscard]] Nanos longest_wait() const noexcept {
    return listing_.timeout != kForever ? listing_.timeout
                                        : transport_.options().timeout.nanoseconds().count();
  }

  [[nodiscard]] Nanos time_left() const noexcept { return deadline_ - RequestDeadline::now(); }

  Transport& transport_;
  const Listing& listing_;
  Nanos deadline_ = RequestDeadline::after(listing_.timeout);
  std::string during_;
  std::string version_;
  std::size_t limit_;
  std::string token_;
  bool in_body_ = false;
};

}  // namespace

std::string list_all(Transport& transport, const Listing& listing) {
  return Pager(transport, listing).run();
}

std::string current_version(Transport& transport, const std::string& path, Nanos least_silence,
                            const std::stop_token& stop) {
  const Listing listing{.path = path,
                        .page_size = 1,
                        .stop = stop,
                        .least_silence = least_silence,
                        .on_item = [](Object&&) {},
                        .on_unreadable = [](const Object&, const std::exception_ptr&) {},
                        .on_restart = {}};
  return Pager(transport, listing).first_page_version();
}

bool is_version_too_large(const Error& error) noexcept {
  return error.status() != 0 && std::string_view(error.what()).find("Too large resource version") !=
                                    std::string_view::npos;
}

}  // namespace reconq::detail::kube

namespace reconq::kube {

std::vector<Object> Client::list(const Resource& resource, const Selection& selection,
                                 const ListOptions& options) const {
  std::vector<Object> objects;
  detail::kube::list_all(
      *transport_,
      {.path = detail::kube::selection_path(resource, selection),
       .needs_version = false,
       .stop = options.stop,
       .timeout = detail::kube::timeout_or(options.timeout, detail::kForever),
       .on_item = [&](Object&& item) { objects.push_back(std::move(item)); },
       // To leave it out would make it look deleted.
       .on_unreadable = [](const Object&,
                           const std::exception_ptr& why) { std::rethrow_exception(why); },
       .on_restart = [&] { objects.clear(); }});
  return objects;
}

}  // namespace reconq::kube

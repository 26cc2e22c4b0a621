#include "kube/lease/lease_renewer.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <random>
#include <stdexcept>
#include <utility>

#include <reconq/detail/log.hpp>

#include "base/require.hpp"
#include "base/sleep.hpp"
#include "base/start_thread.hpp"

namespace reconq::detail::kube {
namespace {

using namespace std::chrono_literals;

bool is_dns_name(std::string_view name) {
  const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool inside = i != 0 && i + 1 != name.size();
    const bool dot = inside && name[i] == '.' && plain(name[i - 1]) && plain(name[i + 1]);
    if (!plain(name[i]) && !dot && (!inside || name[i] != '-')) return false;
  }
  return !name.empty() && name.size() <= 253;
}

LeaseOptions completed(LeaseOptions options, const Client& client) {
  require(is_dns_name(options.name),
          "LeaseOptions::name must be a Kubernetes name: lower-case letters, digits, - and .");
  if (options.namespace_name.empty()) options.namespace_name = client.default_namespace();
  require(is_dns_name(options.namespace_name),
          "LeaseOptions::namespace_name must be a Kubernetes name");
  require(std::ranges::all_of(options.identity, [](char c) { return c >= ' ' && c <= '~'; }),
          "LeaseOptions::identity must be printable ASCII");
  if (options.identity.empty()) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), HOST_NAME_MAX);
    options.identity = host.data() + ('_' + random_token());
  }

  require(options.lease_duration <= 24h, "LeaseOptions::lease_duration must be at most a day");
  require(options.lease_duration > options.renew_deadline,
          "LeaseOptions::lease_duration must be longer than renew_deadline");
  require(options.retry_period > 0s && options.retry_period < options.renew_deadline,
          "LeaseOptions::retry_period must be positive, and shorter than renew_deadline");
  const auto retry = options.retry_period.nanoseconds();
  // stamp() explains the extra second.
  require(options.renew_deadline.nanoseconds() > retry * 6 / 5 + (retry < 1s ? 1s : 0s),
          "LeaseOptions::renew_deadline must be over 1.2 times retry_period, and a second more "
          "if that is under a second");
  return options;
}

std::thread lease_thread(const char* name, std::function<void()> body) {
  return start_thread(name, {}, ThreadRole::housekeeper, 0, std::move(body));
}

}  // namespace

std::string random_token() {
  std::random_device random;
  std::string token(16, '0');
  for (char& digit : token) digit = "0123456789abcdef"[random() % 16];
  return token;
}

LeaseRenewer::LeaseRenewer(const Client& client, const LeaseOptions& given,
                           std::size_t bucket_count)
    : options(completed(given, client)),
      buckets(bucket_count),
      // The request timeout is short enough that one request that hangs leaves time for another.
      api_(client, options.namespace_name,
           std::max<Duration>(options.renew_deadline.nanoseconds() / 2, 1s)),
      log_key_(options.namespace_name + '/' + options.name) {}

void LeaseRenewer::start() {
  const std::lock_guard lock(mutex_);
  if (stop_.stop_requested()) return;
  if (started_) throw std::logic_error("reconq: start: already started");
  thread_ = lease_thread("reconq-lease", [this, stop = stop_.get_token()] { run(stop); });
  started_ = true;
}

void LeaseRenewer::stop() {
  stop_.request_stop();
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, options.lease_duration.nanoseconds(),
                    [this] { return !started_ || ended_; });
}

void LeaseRenewer::finish() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void LeaseRenewer::before_start(const std::function<void()>& action) {
  const std::lock_guard lock(mutex_);
  if (started_ || stop_.stop_requested()) {
    throw std::logic_error("reconq: add_controller: start or stop has been called");
  }
  action();
}

void LeaseRenewer::run(const std::stop_token& stop) noexcept {
  std::minstd_rand random(static_cast<unsigned>(std::hash<std::string>()(options.identity)));
  const Nanos retry = options.retry_period.nanoseconds().count();
  while (!stop.stop_requested()) {
    // Retry a failed release before campaigning, or others would have to wait for that Lease to
    // expire.
    if (to_release_.empty()) attempt([&] { campaign(stop); });
    attempt([&] { release(); });
    sleep_unless_stopped(retry + retry * std::uniform_int_distribution(0, 120)(random) / 100, stop);
  }
  const std::lock_guard lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

// client-go compares renewal times only to the second. It may not notice later renewals within one
// second, so deadlines count from the first write of that second.
LeaseRenewer::Stamp LeaseRenewer::stamp() {
  constexpr std::size_t kToTheSecond = std::string_view("2006-01-02T15:04:05").size();
  const Moment now = LeaseClock::now();
  std::string text = micro_time(std::chrono::system_clock::now());
  if (!first_of_second_.text.starts_with(text.substr(0, kToTheSecond)))
    first_of_second_ = {text, now};
  return {std::move(text), first_of_second_.sent};
}

bool LeaseRenewer::is_own(const Object& lease) const {
  return holder_of(lease) == options.identity &&
         lease["spec"]["acquireTime"].string() == acquired_at_;
}

std::optional<std::pair<Object, Moment>> LeaseRenewer::acquire(const Object& lease,
                                                               const std::stop_token& stop) {
  const bool passes = !lease.resource_version().empty() && holder_of(lease) != options.identity;
  const std::int64_t transitions = lease["spec"]["leaseTransitions"].integer().value_or(0);
  const auto lasts = options.lease_duration.nanoseconds();
  const Stamp now = stamp();
  // Set first, since a write that seems to fail may have landed.
  acquired_at_ = now.text;
  to_release_ = lease.name();
  std::optional<Object> held = api_.compare_and_swap(
      with_spec(lease,
                R"("holderIdentity":)" + quote(options.identity) + R"(,"leaseDurationSeconds":)" +
                    std::to_string(std::chrono::ceil<std::chrono::seconds>(lasts).count()) +
                    R"(,"acquireTime":")" + now.text + R"(","renewTime":")" + now.text +
                    R"(","leaseTransitions":)" +
                    std::to_string(transitions + (passes && transitions < INT32_MAX ? 1 : 0))),
      stop);
  if (!held) return std::nullopt;
  return std::pair(std::move(*held), now.sent);
}

void LeaseRenewer::hold(const Object& lease, const std::stop_token& stop,
                        const std::function<void(Term&)>& serve) {
  const auto held = acquire(lease, stop);
  if (!held) return;
  const auto renew_within = options.renew_deadline.nanoseconds();
  const auto term = std::make_shared<Term>(buckets, held->second + renew_within);
  std::stop_source renewals;
  bool overran = false;
  std::array<std::thread, 3> threads;
  attempt([&] {
    threads[0] = lease_thread("reconq-fence", [&] {
      overran = !term->await_runs((options.lease_duration.nanoseconds() - renew_within) / 2);
      if (overran) report_overrun();
      renewals.request_stop();
    });
    threads[1] = lease_thread("reconq-stopper", [&] { term->stop_runs_at_end(); });
    threads[2] = lease_thread("reconq-renew",
                              [&] { keep_renewed(held->first, *term, renewals.get_token()); });
    const std::stop_callback end_on_stop(stop, [&] { term->end(); });
    gate->set(term);
    serve(*term);
  });
  const bool lapsed = LeaseClock::now() >= term->deadline();
  term->end();
  for (std::thread& thread : threads) {
    if (thread.joinable()) thread.join();
  }
  if (overran) {  // The Lease is left to run out.
    to_release_.clear();
    acquired_at_.clear();
  }
  if (lapsed) {
    throw Error("reconq: Lease " + lease.key() + " was not renewed within renew_deadline",
                Error::Kind::timeout);
  }
}

void LeaseRenewer::keep_renewed(Object lease, Term& term, const std::stop_token& stop) noexcept {
  bool ours = true;
  Moment served_until = LeaseClock::now();
  while (ours && sleep_unless_stopped(options.retry_period.nanoseconds().count(), stop)) {
    const Moment now = LeaseClock::now();
    // A term that has failed must not keep its buckets from the others for as long as a run hangs.
    if (!term.token().stop_requested() || stop_.stop_requested()) served_until = now;
    if (now >= term.deadline() || now - served_until > options.lease_duration.nanoseconds()) return;
    attempt([&] {
      ours = renew(lease, term, stop);
      if (ours) return;
      term.end();
      throw_lost(lease.key());
    });
  }
}

bool LeaseRenewer::renew(Object& lease, Term& term, const std::stop_token& stop) {
  // Try again after a conflict if the Lease is still ours, as when a renewal's reply was lost.
  for (int tries = 0; tries < 2; ++tries) {
    const Stamp now = stamp();
    if (auto renewed =
            api_.compare_and_swap(with_spec(lease, R"("renewTime":")" + now.text + '"'), stop)) {
      lease = std::move(*renewed);
      term.extend(now.sent + options.renew_deadline.nanoseconds());
      break;
    }
    std::optional<Object> current = api_.get(lease.name(), stop);
    if (!current || !is_own(*current)) return false;
    lease = std::move(*current);
  }
  return true;
}

void LeaseRenewer::release() {
  // Try again after a conflict, which a cancelled renewal causes if the server applied it anyway.
  for (int tries = 0; tries < 2 && !to_release_.empty(); ++tries) {
    const std::optional<Object> lease = api_.get(to_release_, {});
    if (!lease || !is_own(*lease) ||
        api_.compare_and_swap(with_spec(*lease, R"("holderIdentity":"","leaseDurationSeconds":1)"),
                              {})) {
      break;
    }
  }
  to_release_.clear();
}

bool LeaseRenewer::attempt(const std::function<void()>& action) const noexcept {
  const auto report = [&] {
    const std::exception_ptr failure = std::current_exception();
    bool taken = false;
    if (options.on_error) {
      call_hook("on_error threw", [&] {
        options.on_error({failure, message_of(failure)});
        taken = true;
      });
    }
    if (!taken) log_exception(options.name, log_key_, "keeping the Lease failed", failure);
  };
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::cancelled) report();
  } catch (...) {
    report();
  }
  return false;
}

void LeaseRenewer::tell_of_change(std::size_t held) const noexcept {
  if (options.on_change) call_hook("on_change threw", [&] { options.on_change(held); });
}

void LeaseRenewer::report_overrun() const noexcept {
  if (options.on_overrun) return call_hook("on_overrun threw", options.on_overrun);
  // The log handler and the terminate handler may block, so another thread calls them.
  try {
    lease_thread("reconq-overrun", [this] {
      log(LogLevel::error, options.name, log_key_,
          "a run ignored its stop token and the Lease is about to run out, so the process ends");
      std::terminate();
    }).detach();
    std::this_thread::sleep_for(
        (options.lease_duration.nanoseconds() - options.renew_deadline.nanoseconds()) / 10);
  } catch (...) {  // NOLINT(bugprone-empty-catch): with no thread, it ends without the record.
  }
  std::abort();
}

void LeaseRenewer::call_hook(std::string_view what,
                             const std::function<void()>& hook) const noexcept {
  try {
    hook();
  } catch (...) {
    log_exception(options.name, log_key_, what, std::current_exception());
  }
}

}  // namespace reconq::detail::kube

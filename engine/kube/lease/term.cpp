#include "kube/lease/term.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include <reconq/detail/lease_gate.hpp>
#include <reconq/detail/permit.hpp>

namespace reconq::detail::kube {

struct Term::Permit : Links<Permit> {
  Permit(std::size_t number, Context& run, std::function<void()> hook) noexcept
      : bucket(number), context(run), if_interrupted(std::move(hook)) {}
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() {
    if (term) term->leave(*this);
  }

  std::shared_ptr<Term> term;  // Null unless it was admitted.
  std::size_t bucket;
  Context& context;
  std::function<void()> if_interrupted;
  bool interrupted = false;
};

bool Term::enter(std::size_t bucket, Context& context, std::function<void()> if_interrupted) {
  auto permit = std::make_shared<Permit>(bucket, context, std::move(if_interrupted));
  const std::lock_guard lock(mutex_);
  if (!buckets_[bucket].open || !lasts()) return false;
  permit->term = shared_from_this();
  buckets_[bucket].uninterrupted.push_back(*permit);
  ++buckets_[bucket].runs;
  ++runs_;
  keep_permit(context, std::move(permit));
  return true;
}

void Term::leave(Permit& permit) noexcept {
  {
    const std::lock_guard lock(mutex_);
    Bucket& bucket = buckets_[permit.bucket];
    if (!permit.interrupted) bucket.uninterrupted.erase(permit);
    --runs_;
    if (--bucket.runs == 0 && (!bucket.open || over_)) {
      emptied_ = true;
      changed_.notify_all();
    }
  }
  if (permit.interrupted && permit.if_interrupted) permit.if_interrupted();
}

void Term::interrupt(std::size_t bucket) noexcept {
  LinkedList<Permit>& permits = buckets_[bucket].uninterrupted;
  std::unique_lock lock(mutex_);
  while (Permit* permit = permits.front()) {
    permits.erase(*permit);
    permit->interrupted = true;
    std::stop_source source = detail::interrupt(permit->context);
    lock.unlock();
    source.request_stop();
    lock.lock();
  }
}

void Term::end() noexcept {
  {
    const std::lock_guard lock(mutex_);
    over_ = true;
    changed_.notify_all();
  }
  ended_.request_stop();
}

Moment Term::deadline() const {
  const std::lock_guard lock(mutex_);
  return deadline_;
}

void Term::extend(Moment deadline) {
  const std::lock_guard lock(mutex_);
  if (LeaseClock::now() < deadline_) deadline_ = std::max(deadline_, deadline);
}

void Term::set_open(std::size_t bucket, bool open) {
  const std::lock_guard lock(mutex_);
  buckets_[bucket].open = open;
}

bool Term::is_open(std::size_t bucket) const {
  const std::lock_guard lock(mutex_);
  return buckets_[bucket].open && lasts();
}

bool Term::has_runs(std::size_t bucket) const {
  const std::lock_guard lock(mutex_);
  return buckets_[bucket].runs != 0;
}

bool Term::doze_until(Moment time) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, time, [this] { return over_ || emptied_; });
  emptied_ = false;
  return !over_;
}

void Term::stop_runs_at_end() noexcept {
  std::unique_lock lock(mutex_);
  while (lasts()) changed_.wait_until(lock, Moment(deadline_));
  lock.unlock();
  end();
  for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) interrupt(bucket);
}

bool Term::await_runs(LeaseClock::duration grace) noexcept {
  std::unique_lock lock(mutex_);
  while (!over_ || runs_ != 0) {
    if (LeaseClock::now() >= deadline_ + grace) return runs_ == 0;
    changed_.wait_until(lock, deadline_ + grace);
  }
  return true;
}

bool enter(LeaseGate& gate, std::size_t bucket, Context& context,
           std::function<void()> if_interrupted) {
  const std::shared_ptr<Term> term = gate.term();
  return term && term->enter(bucket, context, std::move(if_interrupted));
}

std::size_t bucket_of(std::string_view key, std::size_t buckets) noexcept {
  return XXH3_64bits(key.data(), key.size()) % buckets;
}

}  // namespace reconq::detail::kube

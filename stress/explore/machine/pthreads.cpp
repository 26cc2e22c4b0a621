// Threads, mutexes and condition variables.
#include <pthread.h>

#include <cerrno>
#include <climits>
#include <map>
#include <vector>

#include "machine/mode.hpp"
#include "machine/shadow.hpp"
#include "machine/system.hpp"

namespace reconq::explore {
namespace {

struct Lock {
  ThreadId owner = 0;
  unsigned depth = 0;
  VectorClock released;
};

// Above the real keys, so that the two cannot be mixed up.
constexpr pthread_key_t kFirstKey = PTHREAD_KEYS_MAX;

std::map<const void*, Lock> locks;
std::vector<void (*)(void*)> key_destructors;  // A static key outlives an execution.

bool try_lock(const void* mutex, bool recursive, Site site) {
  step(mutex);
  Lock& lock = locks[mutex];
  if (lock.depth != 0 && (!recursive || lock.owner != current)) return false;
  if (tracing && exploring) trace(current, "  locks", site);
  lock.owner = current;
  ++lock.depth;
  views[current].clock.join(lock.released);
  touch(mutex, 1, Touch::atomic_write, site);
  return true;
}

void lock(const void* mutex, bool recursive, Site site) {
  while (!try_lock(mutex, recursive, site)) block(Wait::lock, mutex);
}

void unlock(const void* mutex, Site site) {
  step(mutex);
  touch(mutex, 1, Touch::atomic_write, site);
  Lock& lock = locks[mutex];
  if (lock.depth == 0 || lock.owner != current)
    fail("a thread unlocks a mutex that it does not hold");
  if (--lock.depth != 0) return;
  lock.released = views[current].clock;
  ++views[current].clock.of[current];
  note_write();
  wake(Wait::lock, mutex);
}

bool is_recursive(const pthread_mutex_t* mutex) {
  return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE;
}

int await(pthread_cond_t* condition, pthread_mutex_t* mutex, Nanos deadline, Site site) {
  const AsHost host;
  step();
  unlock(mutex, site);
  const bool spurious = exploring && active_chooser->deviate(Oddity::spurious_wake, 2) != 0;
  const bool woken = spurious || block(Wait::signal, condition, deadline);
  lock(mutex, false, site);
  return woken ? 0 : ETIMEDOUT;
}

int signal(pthread_cond_t* condition, std::size_t count, Site site) {
  const AsHost host;
  step();
  touch(condition, 1, Touch::atomic_write, site);
  wake(Wait::signal, condition, count);
  return 0;
}

}  // namespace

void reset_locks() { locks.clear(); }

RECONQ_WRAP(int, pthread_create, pthread_t* id, const pthread_attr_t* attributes,
            void* (*body)(void*), void* argument) {
  if (!guest_runs) return __real_pthread_create(id, attributes, body, argument);
  const AsHost host;
  *id = 1 + spawn([=] {
          const AsGuest guest;
          body(argument);
        });
  return 0;
}

RECONQ_WRAP(int, pthread_join, pthread_t id, void** result) {
  if (!guest_runs) return __real_pthread_join(id, result);
  const AsHost host;
  join(static_cast<ThreadId>(id - 1));
  return 0;
}

RECONQ_WRAP(pthread_t, pthread_self) { return guest_runs ? 1 + current : __real_pthread_self(); }

RECONQ_WRAP(int, pthread_setname_np, pthread_t id, const char* name) {
  return guest_runs ? 0 : __real_pthread_setname_np(id, name);
}

RECONQ_WRAP(int, pthread_key_create, pthread_key_t* key, void (*destructor)(void*)) {
  if (!guest_runs) return __real_pthread_key_create(key, destructor);
  const AsHost host;
  *key = kFirstKey + static_cast<pthread_key_t>(key_destructors.size());
  key_destructors.push_back(destructor);
  return 0;
}

RECONQ_WRAP(int, pthread_setspecific, pthread_key_t key, void* value) {
  if (!guest_runs) return __real_pthread_setspecific(key, value);
  const AsHost host;
  at_exit(key_destructors.at(key - kFirstKey), value);
  return 0;
}

RECONQ_WRAP(int, pthread_mutex_lock, pthread_mutex_t* mutex) {
  if (!guest_runs) return __real_pthread_mutex_lock(mutex);
  const AsHost host;
  lock(mutex, is_recursive(mutex), RECONQ_CALLER);
  return 0;
}

RECONQ_WRAP(int, pthread_mutex_trylock, pthread_mutex_t* mutex) {
  if (!guest_runs) return __real_pthread_mutex_trylock(mutex);
  const AsHost host;
  return try_lock(mutex, is_recursive(mutex), RECONQ_CALLER) ? 0 : EBUSY;
}

RECONQ_WRAP(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  if (!guest_runs) return __real_pthread_mutex_unlock(mutex);
  const AsHost host;
  unlock(mutex, RECONQ_CALLER);
  return 0;
}

RECONQ_WRAP(int, pthread_cond_wait, pthread_cond_t* condition, pthread_mutex_t* mutex) {
  if (!guest_runs) return __real_pthread_cond_wait(condition, mutex);
  return await(condition, mutex, kForever, RECONQ_CALLER);
}

RECONQ_WRAP(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* mutex,
            clockid_t clock, const timespec* time) {
  if (!guest_runs) return __real_pthread_cond_clockwait(condition, mutex, clock, time);
  return await(condition, mutex, deadline_of(time), RECONQ_CALLER);
}

RECONQ_WRAP(int, pthread_cond_signal, pthread_cond_t* condition) {
  return guest_runs ? signal(condition, 1, RECONQ_CALLER) : __real_pthread_cond_signal(condition);
}

RECONQ_WRAP(int, pthread_cond_broadcast, pthread_cond_t* condition) {
  return guest_runs ? signal(condition, kMaxThreads, RECONQ_CALLER)
                    : __real_pthread_cond_broadcast(condition);
}

}  // namespace reconq::explore

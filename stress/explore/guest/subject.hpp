// The Queue or Controller under test, with numbers for keys. It is the guest's: call it AsGuest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "script.hpp"

namespace reconq::explore {

enum class KeyKind : std::uint8_t {
  integer,
  string,
  object,     ///< It is large, so that its record is soon used again.
  colliding,  ///< The same, with one of two hashes.
};
inline constexpr unsigned kKeyKinds = 4;

struct Run {
  int key = 0;
  std::uint16_t reasons = 0;
  Verb end = Verb::finish;
};

/// The host's side of a controller's callbacks.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Says how each run of one call of the reconciler is to end.
  virtual void reconcile(std::span<Run> runs) = 0;
  virtual void on_dropped(int key, const ReferenceQueue::Info& info) = 0;
};

struct Listed {
  unsigned visits = 0;
  ReferenceQueue::Info info{};
};

class Subject {
 public:
  virtual ~Subject() = default;

  virtual void add(const Op& op, std::span<Added> results) = 0;
  virtual void forget(int key) = 0;
  virtual bool cancel(int key) = 0;
  virtual std::uint32_t failures(int key) = 0;
  virtual std::optional<ReferenceQueue::Info> inspect(int key) = 0;
  /// `keys` has a place for each key.
  virtual void for_each(std::span<Listed> keys) = 0;
  virtual Stats stats() = 0;

  /// Adds to a holder's claims, writes their runs, and returns how many. A run writes to its key's
  /// data with no lock, so one that is not ordered after the last is a race.
  virtual std::size_t get(const Op& op, std::size_t holder, std::span<Run> runs) = 0;
  /// Ends the holder's oldest claim.
  virtual void end(const Op& op, std::size_t holder) = 0;

  /// Any other call. A controller's shutdown returns the ready keys that it dropped.
  virtual std::size_t control(const Op& op) = 0;
};

/// `listener` must outlive it.
std::unique_ptr<Subject> make_subject(KeyKind kind, const ScriptOptions& options,
                                      Listener& listener);

}  // namespace reconq::explore

// The Queue or Controller under test, with numbers for keys. It is the guest's: call it AsGuest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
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

/// Says whether a controller's run of this key succeeds.
using Reconcile = std::function<bool(int key)>;

class Subject {
 public:
  virtual ~Subject() = default;

  virtual void add(const Op& op, std::span<Added> results) = 0;
  virtual void forget(int key) = 0;
  virtual bool cancel(int key) = 0;
  virtual std::uint32_t failures(int key) = 0;
  virtual std::optional<ReferenceQueue::Info> inspect(int key) = 0;
  virtual Stats stats() = 0;

  /// Adds to a holder's claims, writes their keys, and returns how many. A run writes to its key's
  /// data with no lock, so one that is not ordered after the last is a race.
  virtual std::size_t get(const Op& op, std::size_t holder, std::span<int> keys) = 0;
  /// Ends the holder's oldest claim.
  virtual void end(const Op& op, std::size_t holder) = 0;

  /// Any other call. A controller's shutdown returns the ready keys that it dropped.
  virtual std::size_t control(const Op& op) = 0;
};

/// `reconcile` must outlive it.
std::unique_ptr<Subject> make_subject(KeyKind kind, const ScriptOptions& options,
                                      const Reconcile& reconcile);

}  // namespace reconq::explore

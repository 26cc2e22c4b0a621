// A Queue with consumer threads, or a Controller, for any kind of key, behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <reconq/controller_options.hpp>

#include "ledger.hpp"

namespace reconq::stress {

enum class KeyKind : std::uint8_t { integer, string, object };

class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  virtual Added add(Id key) = 0;
  virtual Added add_after(Id key, Duration delay) = 0;
  virtual Added add_rate_limited(Id key) = 0;
  virtual std::vector<Added> add_many(const std::vector<Id>& keys) = 0;
  virtual void forget(Id key) = 0;
  virtual bool cancel(Id key) = 0;
  [[nodiscard]] virtual Stats stats() const = 0;

  /// Runs all that is left, delays too, with no shutdown. Every run happens before it returns.
  virtual void run_dry() = 0;
  /// May overlap adds. Every run happens before it returns. Returns the ready runs it dropped.
  virtual std::size_t shutdown(Shutdown mode) = 0;
};

/// Each starts `options.workers` threads, which pass every key that they get to `ledger`.
std::unique_ptr<Subject> make_queue(KeyKind kind, const ControllerOptions& options, Ledger& ledger);
std::unique_ptr<Subject> make_controller(KeyKind kind, const ControllerOptions& options,
                                         Ledger& ledger);

}  // namespace reconq::stress

// A Queue with consumer threads, or a Controller, for any kind of key, behind one interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <reconq/controller_options.hpp>

#include "controls.hpp"
#include "ledger.hpp"
#include "plan.hpp"

namespace reconq::stress {

enum class KeyKind : std::uint8_t { integer, string, object };

class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  virtual Added add(Id key, const AddOptions& options) = 0;
  virtual Added add_after(Id key, Duration delay, const AddOptions& options) = 0;
  virtual Added add_rate_limited(Id key, const AddOptions& options) = 0;
  virtual std::vector<Added> add_many(const std::vector<Id>& keys, const AddOptions& options) = 0;
  virtual Added restore(Id key, const KeyInfo& info) = 0;
  virtual void retry_all() = 0;
  virtual void for_each(const std::function<void(Id, const KeyInfo&)>& visitor) = 0;
  virtual void forget(Id key) = 0;
  virtual bool cancel(Id key) = 0;
  [[nodiscard]] virtual std::optional<KeyInfo> inspect(Id key) = 0;
  [[nodiscard]] virtual Stats stats() const = 0;
  /// Null for a queue.
  [[nodiscard]] virtual Controls* controls() { return nullptr; }

  /// Runs all that is left, delays too, with no shutdown. Every run happens before it returns.
  virtual void run_dry() = 0;
  /// May overlap adds. Every run happens before it returns. Returns the ready runs it dropped.
  virtual std::size_t shutdown(Shutdown mode) = 0;
};

/// Starts the plan's workers, which enter every run in `ledger`. Every run happens before the
/// subject's destructor returns.
std::unique_ptr<Subject> make_subject(KeyKind kind, const Plan& plan, Ledger& ledger);

}  // namespace reconq::stress

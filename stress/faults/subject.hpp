// A Queue or a Controller, for any kind of key, behind one interface that numbers the keys. It
// allocates nothing of its own between make() and destroy(), so every fault is the library's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <reconq/controller.hpp>

namespace reconq::stress::faults {

using Id = std::size_t;
inline constexpr Id kKeys = 48;

enum class Form : std::uint8_t { queue, controller, async_controller };
/// One string in eight is too long for a slab, and so is a mapped object. Eight wide objects fill a
/// chunk. These sizes are for the tiny build.
enum class KeyKind : std::uint8_t { integer, string, object, mapped_object, wide_object };

std::string name_of(Form form, KeyKind kind);

/// Its calls are sheltered from faults.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  virtual Result reconcile(Id key, Context& context) = 0;
  /// The subject now holds a claim, which has no context, or an AsyncRun.
  virtual void hold(Id key, Context* context) = 0;
};

class Subject {
 public:
  struct Report {
    std::size_t dropped_ready;
    std::size_t stuck;
  };

  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  virtual void make(Form form, const ControllerOptions& options) = 0;
  /// The runs that it holds stay open.
  virtual void destroy() = 0;

  virtual Added add(Id key, const AddOptions& options) = 0;
  virtual Added add_after(Id key, Duration delay, const AddOptions& options) = 0;
  virtual Added add_rate_limited(Id key, const AddOptions& options) = 0;
  virtual void add_many(std::span<const Id> keys, std::span<Added> results,
                        const AddOptions& options) = 0;
  virtual void forget(Id key) = 0;
  virtual bool cancel(Id key) = 0;
  virtual std::optional<KeyInfo> inspect(Id key) = 0;
  virtual Stats stats() = 0;
  virtual const detail::QueueCore& core() = 0;

  /// These hold the claims that they get.
  virtual bool get_for(Duration timeout) = 0;
  virtual std::size_t try_get_many(std::size_t limit) = 0;
  /// Ends a run that it holds. With no result, it drops the claim, or fails the AsyncRun.
  virtual void finish(Id key, std::optional<Result> result) = 0;
  /// A queue reports nothing.
  virtual Report shutdown(Shutdown mode, Duration timeout) = 0;

  // For a controller.
  virtual void start() = 0;
  virtual std::size_t run_ready() = 0;
  virtual void set_workers(std::size_t workers) = 0;
  virtual std::size_t running_workers() = 0;
  virtual Barrier barrier() = 0;
  virtual bool wait_idle(Duration timeout) = 0;
};

std::unique_ptr<Subject> make_subject(KeyKind kind, Listener& listener);

}  // namespace reconq::stress::faults

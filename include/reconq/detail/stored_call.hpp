// A user's call and callback, with their types erased.
//
// Once other threads can reach a call that has merge or sync, nothing writes to the user's struct:
// sync and execute work on copies. So a worker never has to wait for a thread that is in either.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <reconq/async_call.hpp>
#include <reconq/call_outcome.hpp>
#include <reconq/context.hpp>
#include <reconq/detail/call_traits.hpp>
#include <reconq/result.hpp>

namespace reconq::detail::dispatch {

class CallType;
class StoredCall;

/// One for each C++ type, which its address stands for.
struct CallKind {
  std::string_view name;
  bool async;
  bool merges;
  bool syncs;
  bool may_be_no_op;
};

struct Release {
  inline void operator()(StoredCall* call) const noexcept;
};

/// One counted reference. The last to go runs the user's destructor.
using CallRef = std::unique_ptr<StoredCall, Release>;

class Callback {
 public:
  Callback() = default;
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  virtual ~Callback() = default;

  virtual void invoke(CallOutcome outcome) = 0;
};

template <class Function>
class TypedCallback final : public Callback {
 public:
  explicit TypedCallback(Function&& function) : function_(std::move(function)) {}

  void invoke(CallOutcome outcome) override { std::invoke(function_, std::move(outcome)); }

 private:
  Function function_;
};

/// Null for a null pointer or an empty std::function.
template <class Function>
std::unique_ptr<Callback> store_callback(Function function) {
  if constexpr (!std::is_empty_v<Function> && requires { function == nullptr; }) {
    if (function == nullptr) return nullptr;
  }
  return std::make_unique<TypedCallback<Function>>(std::move(function));
}

/// What a call carries from its add to its outcome. While the call is in an Entry, the shard's
/// mutex owns this. Whoever takes the call out delivers the outcome, so it is delivered once.
struct PendingOutcome {
  std::unique_ptr<Callback> callback{};  // May be null.
  std::exception_ptr error{};            // Of the last attempt.
  CallRef next{};                        // The call that waits behind this one.
  std::uint32_t attempts = 0;
};

class StoredCall {
 public:
  StoredCall() = default;
  StoredCall(const StoredCall&) = delete;
  StoredCall& operator=(const StoredCall&) = delete;
  virtual ~StoredCall() = default;

  [[nodiscard]] CallRef share() noexcept {
    // Relaxed: the caller's own reference keeps the call alive.
    references_.fetch_add(1, std::memory_order_relaxed);
    return CallRef(this);
  }

  [[nodiscard]] virtual const CallKind& kind() const noexcept = 0;
  /// A call that the caller may write to: a copy, or this one if it has neither merge nor sync.
  [[nodiscard]] virtual CallRef writable() = 0;
  /// `older` must be of the same kind.
  virtual void merge(const StoredCall& older) = 0;
  virtual void sync(void* object) = 0;
  [[nodiscard]] virtual bool is_no_op() const = 0;
  /// The kind says which of these two works.
  virtual Result execute(Context& context) = 0;
  virtual void begin(AsyncCall handle) = 0;

  CallType* type = nullptr;  // Set by the add, before other threads can reach the call.
  [[no_unique_address]] PendingOutcome pending{};

 private:
  friend struct Release;

  std::atomic<std::uint32_t> references_{1};
};

void Release::operator()(StoredCall* call) const noexcept {
  // acq_rel: the last to let go sees all that the others did.
  if (call->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete call;
}

template <class Call, class Object>
class TypedCall final : public StoredCall {
 public:
  explicit TypedCall(Call&& call) : call_(std::move(call)) {}
  explicit TypedCall(const Call& call) : call_(call) {}

  [[nodiscard]] const CallKind& kind() const noexcept override { return kind_; }

  [[nodiscard]] CallRef writable() override {
    if constexpr (Shared<Call>) {
      CallRef copy(new TypedCall(std::as_const(call_)));
      copy->type = type;
      return copy;
    } else {
      return share();
    }
  }

  void merge([[maybe_unused]] const StoredCall& older) override {
    if constexpr (NamesMerge<Call>) call_.merge(static_cast<const TypedCall&>(older).call_);
  }

  void sync([[maybe_unused]] void* object) override {
    if constexpr (NamesSync<Call>) call_.sync(*static_cast<Object*>(object));
  }

  [[nodiscard]] bool is_no_op() const override {
    if constexpr (NamesNoOp<Call>) return call_.is_no_op();
    return false;
  }

  Result execute([[maybe_unused]] Context& context) override {
    if constexpr (Blocking<Call>) return call_.execute(context);
    return Result::give_up();
  }

  void begin([[maybe_unused]] AsyncCall handle) override {
    if constexpr (Async<Call>) call_.execute(std::move(handle));
  }

 private:
  // Not const, or a linker could fold those of two types into one. Nor would typeid do, which may
  // go by a name that types in two unnamed namespaces share.
  static inline constinit CallKind kind_{Call::type, Async<Call>, NamesMerge<Call>, NamesSync<Call>,
                                         NamesNoOp<Call>};

  Call call_;
};

}  // namespace reconq::detail::dispatch

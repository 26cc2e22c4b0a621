// The checks that make a wrong signature a compile error. The compiler runs this file's.
#include <memory>
#include <string>
#include <string_view>

#include <reconq/detail/call_traits.hpp>

namespace reconq::detail::dispatch::traits_test {

using Object = std::string;

struct Bare {
  static constexpr std::string_view type = "bare";
  Result execute(Context&);
};
static_assert(ValidType<Bare> && ValidExecute<Bare> && ValidMerge<Bare> &&
              ValidSync<Bare, Object> && ValidNoOp<Bare> && !Shared<Bare> && !NamesNoOp<Bare>);

struct Whole : Bare {
  void merge(const Whole&);
  void sync(auto&);
  [[nodiscard]] bool is_no_op() const noexcept;
};
struct Heir : Whole {};
static_assert(NamesMerge<Heir> && NamesSync<Heir> && NamesNoOp<Heir>);
static_assert(ValidMerge<Heir> && ValidSync<Heir, Object> && ValidNoOp<Heir>);

struct Final final : Bare {};
static_assert(!Derivable<Final> && !Derivable<int>);

struct Instance {
  std::string_view type = "of an instance";
  void execute(Context&);
};
static_assert(!ValidType<Instance> && !ValidExecute<Instance>);

struct Nameless {
  static constexpr std::string_view type{};
  Result execute(AsyncCall);
};
static_assert(!ValidType<Nameless> && !ValidExecute<Nameless>);

struct BothForms {
  Result execute(Context&);
  void execute(AsyncCall);
};
static_assert(!ValidExecute<BothForms>);

struct Mutating : Bare {
  void merge(Mutating&);
  void sync(Object);
  bool is_no_op();
};
struct Returning : Bare {
  bool merge(const Returning&);
  Object sync(const Object&);
  [[nodiscard]] int is_no_op() const;
};
struct Overloaded : Bare {
  void merge();
  void merge(int);
  void sync();
  void sync(int&);
  [[nodiscard]] bool is_no_op(int) const;
  [[nodiscard]] bool is_no_op(int, int) const;
};
class Private : public Bare {
  void merge(const Private&);
  void sync(Object&);
  [[nodiscard]] bool is_no_op() const;
};
struct Data : Bare {
  bool merge;
  bool sync;
  bool is_no_op;
};

template <class... Calls>
constexpr bool kAllWrong =
    ((!ValidMerge<Calls> && !ValidSync<Calls, Object> && !ValidNoOp<Calls>) && ...);
static_assert(kAllWrong<Mutating, Returning, Overloaded, Private, Data>);

struct Qualified : Bare {
  void sync(Object) &;
};
struct ConstQualified : Bare {
  void sync(Object) const&;
};
struct Static : Bare {
  static void sync(Object);
};
static_assert(!ValidSync<Qualified, Object> && !ValidSync<ConstQualified, Object> &&
              !ValidSync<Static, Object>);

struct Unique : Whole {
  std::unique_ptr<int> owned;
};
static_assert(!ValidCopy<Unique> && ValidCopy<Whole>);

}  // namespace reconq::detail::dispatch::traits_test

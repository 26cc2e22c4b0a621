// Child processes that run into RLIMIT_AS, where the kernel fails mmap and so malloc.
#include <array>
#include <charconv>
#include <chrono>
#include <new>
#include <string_view>
#include <vector>

#include <reconq/controller.hpp>
#include <reconq/detail/access.hpp>

#include "address_cap.hpp"
#include "parts.hpp"
#include "queue/engine.hpp"
#include "resources.hpp"

namespace reconq::stress::faults {
namespace {

using namespace std::chrono_literals;

enum class Filling : std::uint8_t {
  integers,
  delays,
  tenants,
  strings,
  long_strings,
  mapped_strings
};

/// Numbers its keys from 0, and allocates nothing of its own once the cap is set.
template <class Key>
class Filler {
 public:
  Filler(Filling filling, std::size_t cap)
      : filling_(filling),
        owed_(cap / 4),
        controller_([this](detail::KeyView<Key> key, Context&) { return run(key); }) {
    controller_.start();
    controller_.pause();
    if (filling == Filling::mapped_strings) {
      controller_.add(key_of(0));  // So that the first region of the slabs is mapped.
      controller_.cancel(key_of(0));
      mapped_before_ = footprint().mapped_bytes - std::ssize(text_);
    }
    allow_only(cap);
  }

  void fill_and_drain() {
    const std::size_t first = fill();
    expect(first != 0, "the cap left no room for any key");
    const std::size_t full = bytes_held();
    drain(first);
    // At once, so that new keys take the room that housekeeping would use to drop the old ones.
    drain(fill());
    await([&] { return bytes_held() < full / 16; }, "a queue that was drained keeps its memory");
    // While housekeeping gives chunks back to the kernel, no add can have them.
    detail::Engine& engine = detail::Access::core(controller_.queue()).engine();
    await([&] { return engine.housekeeper.is_at_rest(); }, "housekeeping never rests");
    const std::size_t last = fill();
    expect(last >= first / 2, "a queue that was drained has no room for half as many keys");
    drain(last);
  }

 private:
  std::size_t bytes_held() {
    if (filling_ == Filling::mapped_strings) {
      return static_cast<std::size_t>(footprint().mapped_bytes - mapped_before_);
    }
    return detail::Access::core(controller_.queue()).read().bytes;
  }

  std::size_t fill() {
    constexpr std::size_t kRefusals = 100;
    std::size_t accepted = 0;
    for (std::size_t refusals = 0; refusals < kRefusals;) ++(add_next() ? accepted : refusals);
    return accepted;
  }

  bool add_next() {
    const std::size_t number = next_++;
    expect(number < owed_.size(), "the cap refuses no key");
    std::array<char, 8> tenant{};
    AddOptions options;
    if (filling_ == Filling::tenants) {
      const char* end = std::to_chars(tenant.begin(), tenant.end(), number % 5000).ptr;
      options = {static_cast<Priority>(number % 3), {tenant.data(), end}};
    }
    const auto delay = filling_ == Filling::delays ? 1ms * static_cast<int>(number % 300) : 0ms;
    try {
      expect(controller_.add_after(key_of(number), delay, options) == Added::queued,
             "is new, and was not queued", number);
    } catch (const std::bad_alloc&) {
      return false;
    }
    owed_[number] = true;
    return true;
  }

  auto key_of(std::size_t number) {
    if constexpr (detail::kIsString<Key>) {
      std::to_chars(text_.begin(), text_.end(), number);
      if (filling_ == Filling::mapped_strings) return std::string_view(text_.data(), text_.size());
      return std::string_view(text_.data(), filling_ == Filling::strings ? 40 : 1500);
    } else {
      return number;
    }
  }

  Result run(detail::KeyView<Key> key) {
    std::size_t number = 0;
    if constexpr (detail::kIsString<Key>) {
      std::from_chars(key.data(), key.data() + key.size(), number);
    } else {
      number = key;
    }
    expect(number < next_ && owed_[number], "ran, though it was not owed a run", number);
    owed_[number] = false;
    ++runs_;
    return Result::done();
  }

  void drain(std::size_t accepted) {
    expect(controller_.stats().tracked_keys == accepted, "the gauges are wrong");
    runs_ = 0;
    controller_.resume();
    expect(controller_.wait_idle(kPatience * 2), "a key is lost: the controller never goes idle");
    controller_.pause();
    expect(runs_ == accepted, "a key is lost: it had no run after its add");
  }

  const Filling filling_;
  std::array<char, 70'000> text_{};
  // The worker's, between resume and wait_idle.
  std::vector<bool> owed_;
  std::size_t next_ = 0;
  std::size_t runs_ = 0;
  std::int64_t mapped_before_ = 0;
  Controller<Key> controller_;
};

}  // namespace

void fill_under_cap(std::span<const std::uint64_t> numbers) {
  const auto filling = static_cast<Filling>(numbers[0]);
  if (filling >= Filling::strings) {
    Filler<std::string>(filling, numbers[1]).fill_and_drain();
  } else {
    Filler<std::size_t>(filling, numbers[1]).fill_and_drain();
  }
}

void cap_address_space(const Settings& settings) {
  const auto run = [](std::string_view routine, const std::vector<std::uint64_t>& numbers) {
    const std::vector<std::string> arguments = child_arguments(routine, numbers);
    std::string name = "a process run with";
    for (const std::string& word : arguments) (name += ' ') += word;
    begin_trial(name);
    expect_success(test::run_child(kThisProgram, arguments));
    tally(Fault::address_space);
  };
  Random random(settings.seed);
  constexpr std::uint64_t kMiB = 1U << 20U;
  for (std::uint64_t cap = 10 * kMiB; cap <= (settings.is_long ? 80 : 20) * kMiB; cap *= 2) {
    for (const Filling filling :
         {Filling::integers, Filling::delays, Filling::tenants, Filling::strings,
          Filling::long_strings, Filling::mapped_strings}) {
      run("fill", {static_cast<std::uint64_t>(filling), cap + random.below(4 * kMiB)});
    }
  }
  run("start", {0});
  run("start", {1});
}

}  // namespace reconq::stress::faults

// Gives any bytes to reconq::kube's list or watch reader. It must give sound objects, and then the
// end or a clear error, and the same ones however the bytes are cut.
//
// The first three bytes choose the reader, its limit and the cuts.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include "common.hpp"
#include "fuzzer.hpp"
#include "kube/watch/reading.hpp"

namespace reconq::fuzz {
namespace {

constexpr std::string_view kKubeFuzzer = "reconq-fuzz-kube";

void check_objects(const test::Reading& reading) {
  using detail::kube::EventType;
  for (std::size_t n = 0; n < reading.objects.size(); ++n) {
    const kube::Object& object = reading.objects[n];
    const std::string text = object.dump();
    const bool is_stored = reading.types.empty() || reading.types[n] < EventType::bookmark;
    if (is_stored && object.name().empty()) fail(kKubeFuzzer, "there is no name in " + text);
    if (kube::Object::parse(text) != object) fail(kKubeFuzzer, "a new parse changes " + text);
  }
}

void check_reply_error(const std::string& error) {
  const bool clear = error.starts_with(test::kBadReply) && error.size() > test::kBadReply.size() &&
                     std::ranges::all_of(error, [](char c) { return c >= ' ' && c <= '~'; });
  if (!clear) fail(kKubeFuzzer, "it gave the unclear error " + error);
}

void read_reply_each_way(ByteChoices& choices) {
  const auto body = choices.below(2) == 0 ? test::Body::watch : test::Body::list;
  const std::size_t low = choices.below(256);
  const std::size_t limit = low > 0 && low < 128 ? low : SIZE_MAX;
  const std::size_t cuts = choices.below(256);
  const std::string_view bytes = choices.rest();

  const test::Reading whole = test::read_body(body, bytes, limit, [&] { return bytes.size(); });
  check_objects(whole);
  for (const std::string& why : whole.unreadable) check_reply_error(why);
  if (!whole.error.empty()) check_reply_error(whole.error);

  stress::Random random(cuts);
  const std::size_t longest = std::size_t{1} << (cuts % 10);
  const test::Reading cut =
      test::read_body(body, bytes, limit, [&] { return 1 + random.below(longest); });
  if (cut == whole) return;
  std::ostringstream out;
  out << "the outcome differs in pieces\n  " << cut << "\nwhere the whole input gives\n  " << whole;
  fail(kKubeFuzzer, out.str());
}

}  // namespace
}  // namespace reconq::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  reconq::fuzz::ByteChoices choices(data, size);
  reconq::fuzz::read_reply_each_way(choices);
  return 0;
}

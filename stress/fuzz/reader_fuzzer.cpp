// Gives the replay reader any bytes. It must give sound keys, and then the end or a clear error,
// and the same ones however the bytes are cut or compressed.
//
// The first six bytes choose the format, three limits, the cuts and whether to compress.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include "common.hpp"
#include "fuzzer.hpp"
#include "reader/text.hpp"
#include "replay/support.hpp"

namespace reconq::fuzz {
namespace {

using replay::test::Outcome;

constexpr std::string_view kReaderFuzzer = "reconq-fuzz-reader";

/// A byte from 1 to 127 sets a limit low enough for a short input to pass it.
replay::ReaderOptions reader_options(ByteChoices& choices) {
  replay::ReaderOptions options{.format = static_cast<replay::Format>(choices.below(3))};
  for (std::size_t* limit :
       {&options.max_record_bytes, &options.max_depth, &options.max_key_bytes}) {
    if (const std::size_t low = choices.below(256); low > 0 && low < 128) *limit = low;
  }
  return options;
}

void check_key(std::string_view key, std::size_t max_bytes) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (key.empty() || key.size() > max_bytes || std::ranges::any_of(key, is_control) ||
      !replay::is_utf8(key)) {
    fail(kReaderFuzzer, "it gave the unsound key " + replay::excerpt(key));
  }
}

/// "in:LINE: CAUSE", on one line that any terminal can show.
void check_error(const std::string& error) {
  const std::size_t line_end = error.find_first_not_of("0123456789", 3);
  const bool clear = error.starts_with("in:") && line_end > 3 && line_end < error.size() - 2 &&
                     error[3] != '0' && error.compare(line_end, 2, ": ") == 0 &&
                     std::ranges::all_of(error, [](char c) { return c >= ' ' && c <= '~'; });
  if (!clear) fail(kReaderFuzzer, "it gave the unclear error " + replay::excerpt(error, 500));
}

void check_same(const char* how, const Outcome& outcome, const Outcome& whole) {
  if (outcome == whole) return;
  std::ostringstream out;
  out << "the outcome differs " << how << "\n  " << outcome << "\nwhere the whole input gives\n  "
      << whole;
  fail(kReaderFuzzer, out.str());
}

void read_each_way(ByteChoices& choices) {
  const replay::ReaderOptions options = reader_options(choices);
  const std::size_t cuts = choices.below(256);
  const bool compresses = choices.below(4) == 1;
  const std::string_view bytes = choices.rest();

  const Outcome whole = replay::test::read_in_pieces(bytes, [&] { return bytes.size(); }, options);
  for (const std::string& key : whole.keys) check_key(key, options.max_key_bytes);
  if (!whole.error.empty()) check_error(whole.error);

  stress::Random random(cuts);
  const auto read_cut = [&](std::string_view input) {
    const std::size_t longest = std::size_t{1} << (cuts % 10);
    return replay::test::read_in_pieces(input, [&] { return 1 + random.below(longest); }, options);
  };
  check_same("in pieces", read_cut(bytes), whole);

  // A mutation of gzip data mostly breaks it, so this is how varied text gets through zlib. The
  // reader refuses gzip inside gzip.
  if (compresses && !bytes.starts_with("\x1f\x8b")) {
    const std::size_t split = random.below(bytes.size() + 1);
    const std::string members =
        replay::test::gzip(bytes.substr(0, split)) + replay::test::gzip(bytes.substr(split));
    check_same("as two gzip members", read_cut(members), whole);
  }
}

}  // namespace
}  // namespace reconq::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  reconq::fuzz::ByteChoices choices(data, size);
  reconq::fuzz::read_each_way(choices);
  return 0;
}

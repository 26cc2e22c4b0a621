#include "streams.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "checks.hpp"

namespace reconq::bench {
namespace {

std::vector<std::string> recorded_keys() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here changes the environment.
  const char* path = std::getenv("RECONQ_POD_KEYS");
  if (path == nullptr) {
    throw std::runtime_error("RECONQ_POD_KEYS must name a file of keys; scripts/bench sets it");
  }
  std::ifstream file(path);
  std::vector<std::string> keys;
  for (std::string key; std::getline(file, key);) {
    // With the shortest prefix, "c0/", word_of needs five more bytes.
    if (key.size() < 5) throw std::runtime_error(std::string(path) + ": a key is under 5 bytes");
    keys.push_back(key);
  }
  if (keys.empty() || file.bad())
    throw std::runtime_error(std::string(path) + ": cannot read keys");
  return keys;
}

}  // namespace

template <class Keys>
KeyLog<typename Keys::Key> pod_events() {
  constexpr std::size_t kCopies = 250;
  const std::vector<std::string> recorded = recorded_keys();
  std::unordered_map<std::string, std::size_t> ranks;
  for (const std::string& key : recorded) ranks.try_emplace(key, ranks.size());

  KeyLog<typename Keys::Key> events;
  for (const std::string& key : recorded) {
    const std::size_t rank = ranks.at(key);
    for (std::size_t copy = 0; copy < kCopies; ++copy) {
      if constexpr (std::is_same_v<Keys, StringKeys>) {
        events.append(std::string("c").append(std::to_string(copy)).append("/").append(key));
      } else {
        events.append(Keys::make((copy * ranks.size()) + rank));
      }
    }
  }
  return events;
}

template <class Keys>
KeyLog<typename Keys::Key> zipf_events() {
  constexpr std::size_t kEvents = 2'000'000;
  std::vector<std::uint64_t> cumulative(kKeyCount);
  std::uint64_t total = 0;
  for (std::size_t rank = 0; rank < kKeyCount; ++rank) {
    total += (std::uint64_t{1} << 40U) / (rank + 1);
    cumulative[rank] = total;
  }

  KeyLog<typename Keys::Key> events;
  for (std::size_t event = 0; event < kEvents; ++event) {
    const auto drawn = std::ranges::upper_bound(cumulative, IntegerKeys::make(event) % total);
    events.append(Keys::make(static_cast<std::size_t>(drawn - cumulative.begin())));
  }
  return events;
}

template <class Key>
Digest digest_of(const KeyLog<Key>& events) {
  Digest digest;
  for (std::size_t i = 0; i < events.size(); ++i) digest.add(word_of(events[i]));
  return digest;
}

template <class Key>
void check_runs(const KeyLog<Key>& runs, const KeyLog<Key>& events) {
  struct Counts {
    std::size_t events = 0;
    std::size_t runs = 0;
  };
  std::unordered_map<decltype(events[0]), Counts> by_key;
  for (std::size_t i = 0; i < events.size(); ++i) ++by_key[events[i]].events;
  for (std::size_t i = 0; i < runs.size(); ++i) ++by_key[runs[i]].runs;

  std::size_t never = 0;
  std::size_t too_often = 0;
  for (const auto& [key, counts] : by_key) {
    if (counts.runs == 0) ++never;
    if (counts.runs > counts.events) ++too_often;
  }
  check_count("keys that never ran", never, 0);
  check_count("keys that ran more often than they were added", too_often, 0);
}

template KeyLog<std::uint64_t> pod_events<IntegerKeys>();
template KeyLog<std::string> pod_events<StringKeys>();
template KeyLog<std::uint64_t> zipf_events<IntegerKeys>();
template KeyLog<std::string> zipf_events<StringKeys>();
template Digest digest_of(const KeyLog<std::uint64_t>&);
template Digest digest_of(const KeyLog<std::string>&);
template void check_runs(const KeyLog<std::uint64_t>&, const KeyLog<std::uint64_t>&);
template void check_runs(const KeyLog<std::string>&, const KeyLog<std::string>&);

}  // namespace reconq::bench

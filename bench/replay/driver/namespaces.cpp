#include "driver/namespaces.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace reconq::replay {
namespace {

struct Ranked {
  std::uint64_t longest_wait;
  const Namespace* name_space;
};

bool waited_longer(const Ranked& a, const Ranked& b) noexcept {
  return std::tie(b.longest_wait, a.name_space->name) <
         std::tie(a.longest_wait, b.name_space->name);
}

GroupWaits together(std::span<const Ranked> members) noexcept {
  std::uint64_t keys = 0;
  CoarseHistogram waits;
  for (const Ranked& member : members) {
    keys += member.name_space->keys;
    member.name_space->waits.add_to(waits);
  }
  return {.keys = keys, .waits = waits.summary()};
}

}  // namespace

std::string_view namespace_of(std::string_view key) noexcept {
  const std::size_t slash = key.find('/');
  return slash == std::string_view::npos ? std::string_view() : key.substr(0, slash);
}

std::string_view tenant_of(const Namespace& name_space, std::size_t max_bytes, std::string& spare) {
  if (name_space.name.size() <= max_bytes) return name_space.name;
  // No namespace holds a slash.
  return spare.assign(1, '/').append(std::to_string(name_space.number));
}

Namespace& NamespaceTable::add_keys(std::string_view key, std::size_t count) {
  const std::string_view name = namespace_of(key);
  Namespace*& entry = by_name_[name];
  if (entry == nullptr) {
    entry = &all_.emplace_back();
    entry->name = name;
    entry->number = all_.size() - 1;
  }
  entry->keys += count;
  return *entry;
}

NamespaceReport NamespaceTable::report(std::size_t listed) const {
  NamespaceReport report;
  std::vector<Ranked> ranked;
  ranked.reserve(all_.size());
  for (const Namespace& name_space : all_) {
    const Ranked one{.longest_wait = name_space.waits.max(), .name_space = &name_space};
    if (name_space.name.empty()) {
      report.no_namespace = together({&one, 1});
    } else {
      ranked.push_back(one);
    }
  }
  report.count = ranked.size();

  const std::span worst = std::span(ranked).first(std::min(listed, ranked.size()));
  std::partial_sort(ranked.begin(), ranked.begin() + std::ssize(worst), ranked.end(),
                    waited_longer);
  for (const Ranked& one : worst) {
    report.worst.push_back(
        {.name = std::string(one.name_space->name), .group = together({&one, 1})});
  }
  if (worst.size() < ranked.size())
    report.others = together(std::span(ranked).subspan(worst.size()));
  return report;
}

std::size_t NamespaceTable::bytes() const noexcept {
  // An entry of the map also has a link, a hash and a bucket.
  constexpr std::size_t kEntry = sizeof(decltype(by_name_)::value_type) + (3 * sizeof(void*));
  std::size_t total = all_.size() * (sizeof(Namespace) + kEntry);
  for (const Namespace& name_space : all_) total += name_space.waits.heap_bytes();
  return total;
}

}  // namespace reconq::replay

// The small objects of the informer's workloads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <reconq/memory_source.hpp>

#include "inputs.hpp"

namespace reconq::bench {

struct Pod {
  std::size_t number;
  std::uint64_t version;
  std::string node;
};
using Pods = std::vector<std::shared_ptr<const Pod>>;
using PodSource = MemorySource<std::string, Pod>;

/// One in sixteen is on another node than in the version before.
inline Pods make_pods(std::span<const std::size_t> numbers, std::uint64_t version) {
  constexpr std::size_t kNodes = 5000;
  Pods pods;
  pods.reserve(numbers.size());
  for (const std::size_t number : numbers) {
    const std::size_t node = (number + (number % 16 == 0 ? version : 0)) % kNodes;
    pods.push_back(std::make_shared<const Pod>(
        Pod{number, version, std::string("node-") + std::to_string(node)}));
  }
  return pods;
}

inline void upsert_all(PodSource& source, const StringKeys& keys, const Pods& pods) {
  for (std::size_t i = 0; i < keys.size(); ++i) source.upsert(keys[i], pods[i]);
}

}  // namespace reconq::bench

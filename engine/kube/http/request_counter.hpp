// Counts requests by status and method. Any thread may call any function.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kube/access.hpp"

namespace reconq::detail::kube {

class RequestCounter {
 public:
  /// The status that is recorded when no reply came.
  static constexpr int kNoReply = 0;

  void add(int status, const char* method) {
    const std::lock_guard lock(mutex_);
    ++counts_[{status, method}];
  }

  [[nodiscard]] std::vector<RequestCount> counts(const std::string& host) const {
    std::vector<RequestCount> all;
    const std::lock_guard lock(mutex_);
    all.reserve(counts_.size());
    for (const auto& [labels, count] : counts_) {
      all.push_back({.code = labels.first == kNoReply ? "<error>" : std::to_string(labels.first),
                     .method = labels.second,
                     .host = host,
                     .count = count});
    }
    return all;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<int, std::string>, std::uint64_t> counts_;
};

}  // namespace reconq::detail::kube

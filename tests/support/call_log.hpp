// The calls of a comparison with the model, for the report of a failure.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "support/reference_queue.hpp"

namespace reconq::test {

class CallLog {
  using Millis = ReferenceQueue::Millis;
  using Add = ReferenceQueue::Add;

 public:
  void note(const char* name, std::size_t id, Millis delay = 0, Millis floor = 0,
            const Add& add = {}) {
    calls_.push_back({name, id, delay, floor, add});
  }

  [[nodiscard]] std::size_t last_key() const { return calls_.empty() ? 0 : calls_.back().id; }

  [[nodiscard]] std::string describe() const {
    std::ostringstream out;
    out << "The last calls (key, delay, not_before):\n";
    for (std::size_t i = calls_.size() - std::min<std::size_t>(calls_.size(), 40);
         i < calls_.size(); ++i) {
      print(out, calls_[i]);
    }
    return out.str();
  }

 private:
  struct Call {
    const char* name;
    std::size_t id;
    Millis delay;
    Millis floor;
    Add add;
  };

  static void print(std::ostream& out, const Call& call) {
    out << "  " << call.name << ' ' << call.id << ' ' << call.delay << ' ' << call.floor;
    const Add& add = call.add;
    if (add.priority) {
      out << std::array{" low", " normal", " high"}[static_cast<std::size_t>(*add.priority)];
    }
    if (add.tenant != 0) out << " tenant " << add.tenant;
    if (add.reasons != 0) out << " reasons " << add.reasons;
    out << std::array{"", " replace", " latest"}[static_cast<std::size_t>(add.deadline)]
        << (add.reset_backoff ? " reset_backoff" : "") << (add.supersede ? " supersede" : "")
        << (add.resync ? " resync" : "") << '\n';
  }

  std::vector<Call> calls_;
};

}  // namespace reconq::test

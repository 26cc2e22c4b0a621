// The dispatcher's rules as plain sequential code, with time in milliseconds.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dispatcher/support.hpp"

namespace reconq::test {

class ReferenceDispatcher {
 public:
  struct Call {
    int id = 0;
    int type = 0;  ///< Only type 0 has merge, sync and is_no_op, as Patch does.
    std::optional<int> relevance{};
    Letters wanted{};
    Letters known{};
    bool merge_throws = false;
    std::uint32_t attempts = 0;

    [[nodiscard]] bool no_op() const {
      return type == 0 && wanted.find_first_not_of(known) == Letters::npos;
    }
  };

  enum class End : std::uint8_t { done, retry, after, give_up };

  ReferenceDispatcher(std::uint32_t max_retries, std::size_t max_objects)
      : max_retries_(max_retries), max_objects_(max_objects) {}

  Admission add(int key, Call call) {
    if (closed_) return refuse(call, "closed", Admission::closed);
    const auto found = objects_.find(key);
    if (found == objects_.end()) {
      if (call.no_op()) return refuse(call, "skipped", Admission::skipped);
      if (objects_.size() == max_objects_) return refuse(call, "failed", Admission::full);
      objects_[key].waiting.push_back(call);
      return Admission::accepted;
    }
    Object& object = found->second;
    std::deque<Call>& waiting = object.waiting;
    const auto comparable = [&](const Call& other) {
      return other.type == call.type || (other.relevance && call.relevance);
    };
    const auto in_line = std::find_if(waiting.rbegin(), waiting.rend(), comparable);
    const bool waits = in_line != waiting.rend();
    const Call* newest = waits ? &*in_line : nullptr;
    if (!waits && object.executing && comparable(*object.executing)) newest = &*object.executing;
    if (newest != nullptr && call.relevance < newest->relevance) {
      return refuse(call, "skipped", Admission::skipped);
    }
    // With none waiting, the call in flight is the last.
    if (newest != nullptr &&
        (in_line == waiting.rbegin() || std::ranges::count_if(waiting, comparable) >= 2)) {
      if (call.type == 0 && newest->type == 0) {
        if (call.merge_throws) return refuse(call, "failed", Admission::failed);
        call.wanted.insert(0, newest->wanted);
      }
      if (waits) {
        dismiss(*newest, "overwritten");
        waiting.erase(std::next(in_line).base());
      } else {
        object.superseded = true;
      }
    }
    if (call.no_op() && !object.executing && !object.backs_off && waiting.empty()) {
      objects_.erase(found);
      return refuse(call, "skipped", Admission::skipped);
    }
    waiting.push_back(call);
    return Admission::accepted;
  }

  Letters sync(int key, Letters fresh) {
    const auto found = objects_.find(key);
    if (found == objects_.end()) return fresh;
    Object& object = found->second;
    const auto show = [&](Call& call) {
      if (call.type != 0) return;
      call.known = fresh;
      for (const char letter : call.wanted) {
        if (fresh.find(letter) == Letters::npos) fresh += letter;
      }
    };
    if (object.executing && !object.superseded) show(*object.executing);
    std::ranges::for_each(object.waiting, show);
    if (object.executing) return fresh;
    while (!object.waiting.empty() && object.waiting.front().no_op()) {
      dismiss(object.waiting.front(), "skipped");
      object.waiting.pop_front();
    }
    if (object.waiting.empty()) objects_.erase(found);
    return fresh;
  }

  /// Returns what each object that starts a call sends.
  std::map<int, Letters> run_ready() {
    std::map<int, Letters> sent;
    for (auto& [key, object] : objects_) {
      if (object.executing || object.due > now_) continue;
      object.executing = object.waiting.front();
      object.waiting.pop_front();
      object.superseded = false;
      ++object.executing->attempts;
      object.backs_off = false;
      sent[key] = object.executing->wanted;
    }
    return sent;
  }

  /// `delay` is that of after(), or the floor of retry(). The backoff doubles from 2 to 16.
  void finish(int key, End end, int delay) {
    Object& object = objects_.at(key);
    const Call call = *object.executing;
    object.executing.reset();
    const bool may_retry = end == End::retry || end == End::after;
    object.backs_off = may_retry && max_retries_ != 0;
    object.failures = object.backs_off && end == End::retry ? object.failures + 1 : 0;
    const int backoff = object.failures == 0 ? 0 : 1 << std::min(object.failures, 4);
    object.due = now_ + (may_retry ? std::max(delay, backoff) : 0);
    if (may_retry && call.attempts <= max_retries_ && !object.superseded && !closed_) {
      object.waiting.push_front(call);
      return;
    }
    report(call, end == End::done ? "succeeded" : "failed");
    if (object.waiting.empty()) objects_.erase(key);
  }

  void cancel() {
    closed_ = true;
    for (auto& [key, object] : objects_) {
      for (const Call& call : std::exchange(object.waiting, {})) dismiss(call, "closed");
    }
    std::erase_if(objects_, [](const auto& entry) { return !entry.second.executing; });
  }

  void advance(int step) { now_ += step; }
  [[nodiscard]] std::size_t objects() const { return objects_.size(); }
  [[nodiscard]] std::size_t pending() const {
    std::size_t calls = 0;
    for (const auto& [key, object] : objects_) calls += object.waiting.size();
    return calls;
  }
  Lines take_outcomes() { return std::exchange(outcomes_, {}); }

 private:
  struct Object {
    std::optional<Call> executing;
    std::deque<Call> waiting;
    int due = 0;
    int failures = 0;
    bool backs_off = false;
    bool superseded = false;
  };

  void report(const Call& call, const char* status) {
    std::string& line = outcomes_.emplace_back(std::to_string(call.id));
    line.append(" ").append(status);
    if (call.attempts != 0) line.append(" ").append(std::to_string(call.attempts));
  }

  Admission refuse(const Call& call, const char* status, Admission admission) {
    report(call, status);
    return admission;
  }

  void dismiss(const Call& call, const char* status) {
    report(call, call.attempts == 0 ? status : "failed");
  }

  std::uint32_t max_retries_;
  std::size_t max_objects_;
  std::map<int, Object> objects_;
  Lines outcomes_;
  int now_ = 0;
  bool closed_ = false;
};

}  // namespace reconq::test

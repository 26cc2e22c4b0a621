#include "ledger.hpp"

#include <algorithm>
#include <utility>

#include "base/seam.hpp"

namespace reconq::sharing {
namespace {

struct OpenCall {
  Ledger* ledger = nullptr;
  std::uint64_t thread_bit = 0;
  Counts counts;
};
thread_local OpenCall open_call;

std::uintptr_t line_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) / detail::kCacheLine;
}

}  // namespace

void note_read(const void* address) noexcept {
  if (open_call.ledger != nullptr) open_call.ledger->read(address);
}

void note_write(const void* address, std::source_location site) noexcept {
  if (open_call.ledger != nullptr) open_call.ledger->write(address, site);
}

void Ledger::begin(std::size_t thread) noexcept {
  open_call = {this, std::uint64_t{1} << thread, {}};
}

void Ledger::end(Op op) noexcept {
  const Counts call = std::exchange(open_call, {}).counts;
  Counts& sum = report_.by_op[static_cast<std::size_t>(op)];
  ++sum.calls;
  sum.writes += call.writes;
  sum.transfers += call.transfers;
  sum.read_misses += call.read_misses;
  if (op != Op::empty_try_get && ++report_.operations % kWindow == 0) {
    report_.hottest_by_window += std::exchange(hottest_in_window_, 0);
    window_.clear();
  }
}

Report Ledger::take_report() {
  report_.hottest_by_window += std::exchange(hottest_in_window_, 0);
  window_.clear();
  for (auto& entry : lines_) entry.second.transfers = 0;
  return std::exchange(report_, {});
}

void Ledger::read(const void* address) {
  const auto found = lines_.find(line_of(address));
  if (found == lines_.end() || (found->second.holders & open_call.thread_bit) != 0) return;
  found->second.holders |= open_call.thread_bit;
  ++open_call.counts.read_misses;
}

void Ledger::write(const void* address, std::source_location site) {
  Line& line = lines_[line_of(address)];
  ++open_call.counts.writes;
  if (line.writer != 0 && line.writer != open_call.thread_bit) {
    ++open_call.counts.transfers;
    hottest_in_window_ = std::max(hottest_in_window_, ++window_[&line]);
    if (++line.transfers > report_.hottest) {
      report_.hottest = line.transfers;
      report_.hottest_site = site;
    }
  }
  line.writer = line.holders = open_call.thread_bit;
}

}  // namespace reconq::sharing

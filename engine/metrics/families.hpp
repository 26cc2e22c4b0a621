// Gathers the samples of one scrape into families. Not thread-safe.
#pragma once

#include <prometheus/metric_family.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace reconq::detail {

using Labels = std::vector<prometheus::ClientMetric::Label>;

struct Series {
  std::string_view name;
  std::string_view help;
};

/// `counts` has one more element than `bounds`, and is not cumulative.
struct Buckets {
  std::span<const double> bounds;
  std::span<const std::uint64_t> counts;
  double sum = 0;
};

class Families {
 public:
  void counter(const Series& series, const Labels& labels, double value);
  void counter(const Series& series, const Labels& labels, std::uint64_t value) {
    counter(series, labels, static_cast<double>(value));
  }
  void gauge(const Series& series, const Labels& labels, double value);
  void gauge(const Series& series, const Labels& labels, std::size_t value) {
    gauge(series, labels, static_cast<double>(value));
  }
  /// Exports only the bounds in `shown`, which must be a subset of the buckets' bounds.
  void histogram(const Series& series, const Labels& labels, const Buckets& buckets,
                 std::span<const double> shown);

  /// Adds one of the user's families. A duplicate name would invalidate the whole scrape, so such a
  /// family is logged and left out.
  void adopt(prometheus::MetricFamily family);

  std::vector<prometheus::MetricFamily> take() noexcept { return std::move(families_); }

 private:
  prometheus::ClientMetric& add(const Series& series, prometheus::MetricType type,
                                const Labels& labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace reconq::detail

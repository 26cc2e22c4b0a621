// Gathers the samples of one scrape into families. Plain sequential code.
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

/// `counts` has one more than `bounds`, and is not cumulative.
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
  /// Shows only the `shown` bounds, each of which must be one of the buckets' own.
  void histogram(const Series& series, const Labels& labels, const Buckets& buckets,
                 std::span<const double> shown);

  /// A family of the user's. One whose name is taken would spoil the whole scrape, so it is logged.
  void adopt(prometheus::MetricFamily family);

  std::vector<prometheus::MetricFamily> take() noexcept { return std::move(families_); }

 private:
  prometheus::ClientMetric& add(const Series& series, prometheus::MetricType type,
                                const Labels& labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace reconq::detail

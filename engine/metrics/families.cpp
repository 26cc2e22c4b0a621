#include "metrics/families.hpp"

#include <algorithm>
#include <limits>
#include <string>

#include <reconq/detail/log.hpp>

#include "metrics/utf8.hpp"

namespace reconq::detail {

using prometheus::MetricFamily;
using prometheus::MetricType;

prometheus::ClientMetric& Families::add(const Series& series, MetricType type,
                                        const Labels& labels) {
  auto family = std::ranges::find(families_, series.name, &MetricFamily::name);
  if (family == families_.end()) {
    family =
        families_.insert(family, {std::string(series.name), std::string(series.help), type, {}});
  }
  prometheus::ClientMetric& sample = family->metric.emplace_back();
  sample.label = labels;
  return sample;
}

void Families::adopt(MetricFamily family) {
  if (std::ranges::count(families_, family.name, &MetricFamily::name) != 0) {
    return log(LogLevel::warning, "metrics", family.name,
               "a second family of this name is left out");
  }
  for (prometheus::ClientMetric& sample : family.metric) {
    for (auto& label : sample.label) label.value = as_utf8(label.value);
  }
  families_.push_back(std::move(family));
}

void Families::counter(const Series& series, const Labels& labels, double value) {
  add(series, MetricType::Counter, labels).counter.value = value;
}

void Families::gauge(const Series& series, const Labels& labels, double value) {
  add(series, MetricType::Gauge, labels).gauge.value = value;
}

void Families::histogram(const Series& series, const Labels& labels, const Buckets& buckets,
                         std::span<const double> shown) {
  auto& histogram = add(series, MetricType::Histogram, labels).histogram;
  for (std::size_t i = 0; i < buckets.bounds.size(); ++i) {
    histogram.sample_count += buckets.counts[i];
    if (std::ranges::binary_search(shown, buckets.bounds[i])) {
      histogram.bucket.push_back({histogram.sample_count, buckets.bounds[i]});
    }
  }
  histogram.sample_count += buckets.counts.back();
  histogram.bucket.push_back({histogram.sample_count, std::numeric_limits<double>::infinity()});
  histogram.sample_sum = buckets.sum;
}

}  // namespace reconq::detail

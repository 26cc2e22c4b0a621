// Names, and subjects that come and go.
#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <locale>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "metrics/scrape.hpp"
#include "support/runs.hpp"

namespace reconq::test {
namespace {

TEST(MetricNames, StayText) {
  const Queue<int> queue;
  Metrics metrics;
  metrics.add("a\"} 1\nevil\\ \u00e9\U0001F600", queue);
  const Scrape scrape(metrics);
  EXPECT_EQ(scrape["workqueue_depth{name=\"a\\\"} 1\\nevil\\\\ \u00e9\U0001F600\"}"], 0);
  EXPECT_TRUE(scrape.after("evil").empty());
}

TEST(MetricNames, MustBeUniqueUtf8) {
  const Queue<int> queue;
  Metrics metrics;
  metrics.add("q", queue);
  for (const char* bad : {"", "q", "\x80", "a\xC3", "\xC3(", "\xC0\xAF", "\xE0\x9F\xBF",
                          "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80", "\xFF"}) {
    EXPECT_TRUE(rejects("name", [&] { metrics.add(bad, queue); })) << testing::PrintToString(bad);
  }
  for (const char* good :
       {"\x7F", "\xC2\x80", "\xED\x9F\xBF", "\xEE\x80\x80", "\xF4\x8F\xBF\xBF"}) {
    metrics.add(good, queue);
  }
  EXPECT_EQ(Scrape(metrics).after("workqueue_depth").size(), 6U);
}

TEST(MetricNumbers, IgnoreTheProgramsLocale) {
  struct Commas : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  Queue<int> queue({.measure_times = true});
  for (int key = 0; key < 1234; ++key) queue.add(key);
  Metrics metrics;
  metrics.add("q", queue);
  const std::locale before = std::locale::global(std::locale(std::locale(), new Commas));
  const Scrape scrape(metrics);
  std::locale::global(before);
  EXPECT_EQ(scrape[of_queue("workqueue_depth")], 1234);
  EXPECT_EQ(scrape[of_queue("workqueue_work_duration_seconds_bucket", R"(,le="0.1")")], 0);
}

TEST(MetricSubjects, TakeTheirSeriesWithThemAndFreeTheName) {
  Metrics metrics;
  std::optional<Claim<int>> claim;
  {
    Queue<int> queue({.measure_times = true});
    metrics.add("q", queue);
    queue.add(1);
    claim = take(queue);
  }
  EXPECT_EQ(metrics.text(), "");
  const Queue<int> next;
  metrics.add("q", next);
  EXPECT_EQ(Scrape(metrics)[of_queue("workqueue_adds_total")], 0);
}

TEST(MetricSubjects, MayGoDuringAScrape) {
  Metrics metrics;
  const std::jthread scraper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_LE(Scrape(metrics).after("workqueue_depth").size(), 1U);
  });
  for (int round = 0; round < rounds(300, 50); ++round) {
    // The reconciler scrapes too, while the destructor waits for it.
    const auto controller = std::make_unique<Controller<int>>(
        [&](int, Context&) { return metrics.text().empty() ? Result::done() : Result::after(0s); });
    metrics.add("c", *controller);
    controller->add(round);
    controller->start();
  }
}

TEST(MetricSubjects, AreInACollectableThatOutlivesItsMetrics) {
  Queue<int> queue;
  std::shared_ptr<prometheus::Collectable> collectable;
  {
    Metrics metrics;
    metrics.add("q", queue);
    collectable = metrics.collectable();
  }
  queue.add(1);
  const prometheus::MetricFamily depth = collectable->Collect().at(0);
  EXPECT_EQ(depth.name, "workqueue_depth");
  EXPECT_EQ(depth.metric.at(0).gauge.value, 1);
}

}  // namespace
}  // namespace reconq::test

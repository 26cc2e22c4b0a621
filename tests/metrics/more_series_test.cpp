// The series of an informer, and the user's own.
#include <prometheus/counter.h>
#include <prometheus/registry.h>

#include <optional>

#include <reconq/informer.hpp>
#include <reconq/memory_source.hpp>

#include "metrics/scrape.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

TEST(InformerSeries, FollowItsStoreAndGoWithIt) {
  const auto source = std::make_shared<MemorySource<int, int>>();
  source->upsert(1, 10);
  std::optional<Informer<int, int>> informer(source);
  const Queue<int> queue;
  Metrics metrics;
  metrics.add("q", queue);
  metrics.add("q", *informer);
  EXPECT_THROW(metrics.add("q", *informer), std::invalid_argument);
  EXPECT_EQ(Scrape(metrics)[of_queue("reconq_informer_synced")], 0);

  informer->start();
  ASSERT_TRUE(informer->wait_for_sync({}, kPatience));
  source->upsert(1, 11);
  source->upsert(2, 20);
  source->upsert(3, 30);
  source->erase(3);
  const Scrape scrape(metrics);
  EXPECT_EQ(scrape[of_queue("reconq_informer_synced")], 1);
  EXPECT_EQ(scrape[of_queue("reconq_informer_objects")], 2);
  EXPECT_EQ(scrape[of_queue("reconq_informer_lists_total")], 1);
  EXPECT_EQ(scrape[of_queue("reconq_informer_events_total", R"(,type="add")")], 3);
  EXPECT_EQ(scrape[of_queue("reconq_informer_events_total", R"(,type="update")")], 1);
  EXPECT_EQ(scrape[of_queue("reconq_informer_events_total", R"(,type="delete")")], 1);
  EXPECT_EQ(scrape[of_queue("reconq_informer_errors_total", R"(,origin="source")")], 0);
  informer.reset();
  EXPECT_TRUE(Scrape(metrics).after("reconq_informer_").empty());
}

TEST(OwnSeries, ShareThePageAndCannotSpoilIt) {
  const CapturedLog log;
  const Queue<int> queue;
  Metrics metrics;
  metrics.add("q", queue);
  {
    const auto registry = std::make_shared<prometheus::Registry>();
    metrics.add(registry);
    prometheus::BuildCounter()
        .Name("widgets_total")
        .Register(*registry)
        .Add({{"by", "\"\xff"}})
        .Increment(2);
    prometheus::BuildCounter()
        .Name("workqueue_depth")
        .Register(*registry)
        .Add({{"name", "q"}})
        .Increment();
  }
  const Scrape scrape(metrics);
  EXPECT_EQ(scrape[R"(widgets_total{by="\"%FF"})"], 2);
  EXPECT_EQ(scrape[of_queue("workqueue_depth")], 0);
  EXPECT_EQ(log.await(1).at(0).key, "workqueue_depth");
  EXPECT_THROW(metrics.add(std::shared_ptr<prometheus::Registry>()), std::invalid_argument);
  EXPECT_THROW(metrics.add(metrics.collectable()), std::invalid_argument);
}

}  // namespace
}  // namespace reconq::test

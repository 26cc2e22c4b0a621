// Random changes, snapshots, resyncs, indexes and handlers, checked against a plain map.
#include <cstdint>
#include <deque>
#include <map>
#include <random>

#include "informer/support.hpp"

namespace reconq::test {
namespace {

using PodMap = std::map<std::string, PodPointer, std::less<>>;

bool on_a_node(const Pod& object) { return !object.node.empty(); }

/// What a handler knows, which each event must continue.
struct KnownPods {
  PodHandler handler(Delivery delivery) {
    return {.on_add =
                [this](const auto& event) {
                  EXPECT_TRUE(pods.emplace(event.key, event.object).second);
                },
            .on_update =
                [this](const auto& event) {
                  EXPECT_EQ(std::exchange(pods[std::string(event.key)], event.object),
                            event.old_object);
                  EXPECT_EQ(event.object->uid, event.old_object->uid);
                  EXPECT_EQ(event.resync, event.object->version == event.old_object->version);
                },
            .on_delete =
                [this](const auto& event) {
                  EXPECT_EQ(pods[std::string(event.key)], event.object);
                  pods.erase(std::string(event.key));
                },
            .delivery = delivery};
  }

  bool filtered = false;
  PodMap pods{};
  std::optional<Registration> registration{};
};

class InformerModel : public InformerTest, public testing::WithParamInterface<std::uint32_t> {
 protected:
  void TearDown() override { informer.stop(); }

  std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  std::string any_key() { return std::to_string(below(key_count_)); }
  static std::string value(std::uint32_t number) {
    return number == 0 ? "" : std::to_string(number);
  }

  PodPointer any_pod() {
    Lines tags(below(4));
    for (std::string& tag : tags) tag = value(below(kValues));
    const int uid = below(8) == 0 ? 1 : 0;
    return std::make_shared<const Pod>(Pod{++version_, value(below(kValues)), tags, uid});
  }

  void step() {
    const std::uint32_t draw = below(1000);
    if (draw < 550) {
      upsert();
    } else if (draw < 960) {
      erase();
    } else if (draw < 970) {
      relist();
    } else if (draw < 975) {
      clock.advance(1s);
    } else if (draw < 985) {
      change_handlers();
    } else if (draw < 987 && !std::exchange(has_tags_, true)) {
      informer.add_index("tags", &Pod::tags);
    } else {
      check();
    }
  }

  void upsert() {
    const std::string key = any_key();
    const bool resend = model_.contains(key) && below(8) == 0;
    const PodPointer object = resend ? std::make_shared<Pod>(*model_[key]) : any_pod();
    expect_upsert(key, object);
    model_[key] = object;
    sink().upsert(key, object);
  }

  void erase() {
    const std::string key = any_key();
    const PodPointer final_state = below(2) == 0 ? any_pod() : nullptr;
    if (model_.contains(key)) {
      expect("delete ", key, model_[key],
             final_state ? " final " + std::to_string(final_state->version) : " stale");
    }
    model_.erase(key);
    sink().erase(key, final_state);
  }

  void relist() {
    PodMap next;
    for (const auto& [key, object] : model_) {
      if (below(4) != 0) next[key] = object;
    }
    for (std::uint32_t count = below(key_count_); count != 0; --count) next[any_key()] = any_pod();
    for (const auto& [key, object] : model_) {
      if (!next.contains(key)) expect("delete ", key, object, " stale");
    }
    for (const auto& [key, object] : next) expect_upsert(key, object);
    model_ = next;
    sink().replace(snapshot_of({next.begin(), next.end()}));
  }

  void change_handlers() {
    if (views_.size() == 4) {
      informer.remove_handler(*views_.front().registration);
      views_.pop_front();
    }
    KnownPods& view = views_.emplace_back(KnownPods{.filtered = below(2) == 0});
    view.registration =
        informer.add_handler(view.handler(below(2) == 0 ? Delivery::queued : Delivery::direct),
                             {.filter = view.filtered ? on_a_node : nullptr,
                              .resync_period = std::chrono::seconds(below(3))});
  }

  void expect(const char* kind, const std::string& key, const PodPointer& object,
              const std::string& rest) {
    expected_.push_back(kind + key + ' ' + std::to_string(object->version) + rest);
  }

  void expect_upsert(const std::string& key, const PodPointer& object) {
    if (!model_.contains(key)) return expect("add ", key, object, "");
    if (model_[key]->uid != object->uid) {
      expect("delete ", key, model_[key], " stale");
      return expect("add ", key, object, "");
    }
    const bool same = model_[key]->version == object->version;
    expect("update ", key, model_[key],
           ' ' + std::to_string(object->version) + (same ? " resync" : ""));
  }

  Lines keys_where(const auto& wanted) const {
    Lines keys;
    for (const auto& [key, object] : model_) {
      if (wanted(*object)) keys.push_back(key);
    }
    return keys;
  }

  void check() {
    ASSERT_EQ(sorted(events()), sorted(std::exchange(expected_, {})));
    const Store<std::string, Pod>& store = informer.store();
    ASSERT_EQ(sorted(store.keys()), keys_where([](const Pod&) { return true; }));
    for (const auto& [key, object] : model_) ASSERT_EQ(store.get(key), object);
    for (std::uint32_t number = 0; number < kValues; ++number) {
      const std::string text = value(number);
      ASSERT_EQ(sorted(store.keys("node", text)),
                keys_where([&](const Pod& object) { return object.node == text; }));
      if (!has_tags_) continue;
      ASSERT_EQ(sorted(store.keys("tags", text)), keys_where([&](const Pod& object) {
                  return std::ranges::count(object.tags, text) != 0;
                }));
    }
    for (const KnownPods& view : views_) {
      PodMap visible = model_;
      std::erase_if(visible,
                    [&](const auto& at) { return view.filtered && !on_a_node(*at.second); });
      ASSERT_EQ(view.pods, visible);
      ASSERT_TRUE(view.registration->has_synced());
    }
  }

 private:
  static constexpr std::uint32_t kValues = 4;

  std::mt19937 random_{GetParam()};
  std::uint32_t key_count_ = GetParam() % 4 == 0 ? 900 : 3 + below(40);
  int version_ = 0;
  bool has_tags_ = false;
  PodMap model_;
  Lines expected_;  // What the journal's direct handler has been told since the last check.
  std::deque<KnownPods> views_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, InformerModel, testing::Range(1U, 9U));

TEST_P(InformerModel, AgreesWithAPlainMap) {
  informer.add_index("node", &Pod::node);
  informer.add_handler(journal.handler());
  start_with();
  for (int i = 0; i < rounds(6000, 1500) && !HasFailure(); ++i) step();
  check();
  EXPECT_EQ(errors.take(), Lines{});
}

}  // namespace
}  // namespace reconq::test

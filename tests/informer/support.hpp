// What the informer's tests share.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <latch>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <reconq/enqueue.hpp>
#include <reconq/informer.hpp>
#include <reconq/memory_source.hpp>

#include "support/helpers.hpp"

namespace reconq::test {

struct Pod {
  int version = 0;
  std::string node{};
  std::vector<std::string> tags{};
  int uid = 0;
};
using PodPointer = std::shared_ptr<const Pod>;
using PodInformer = Informer<std::string, Pod>;
using PodHandler = Handler<std::string, Pod>;
using PodSink = Sink<std::string, Pod>;
using Lines = std::vector<std::string>;

inline PodPointer pod(int version, std::string node = {}, Lines tags = {}) {
  return std::make_shared<const Pod>(Pod{version, std::move(node), std::move(tags)});
}

inline PodPointer pod_with_uid(int version, int uid) {
  return std::make_shared<const Pod>(Pod{.version = version, .uid = uid});
}

inline Snapshot<std::string, Pod> snapshot_of(
    const std::vector<std::pair<std::string, PodPointer>>& pods) {
  Snapshot<std::string, Pod> snapshot;
  for (const auto& [key, object] : pods) snapshot.upsert(key, object);
  return snapshot;
}

inline Lines sorted(Lines lines) {
  std::sort(lines.begin(), lines.end());
  return lines;
}

inline void wait_for(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

/// A source that is a function.
template <class Key, class Object>
class Scripted final : public Source<Key, Object> {
 public:
  using Script = std::function<void(Sink<Key, Object>&, const std::stop_token&)>;

  explicit Scripted(Script script) : script_(std::move(script)) {}
  void run(Sink<Key, Object>& sink, std::stop_token stop) override { script_(sink, stop); }

 private:
  Script script_;
};

/// A source that lends its sink to the test.
template <class Key, class Object>
class Tap final : public Source<Key, Object> {
 public:
  void run(Sink<Key, Object>& sink, std::stop_token stop) override {
    sink_ = &sink;
    running_.count_down();
    wait_for(stop);
  }

  /// Valid until the informer is told to stop.
  Sink<Key, Object>& sink() {
    running_.wait();
    return *sink_;
  }

 private:
  std::latch running_{1};
  Sink<Key, Object>* sink_ = nullptr;
};

/// Lines of text, from any thread.
class Journal {
 public:
  void write(std::string line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(std::move(line));
    written_.notify_all();
  }

  /// Waits for at least `count` lines, and removes all that there are.
  Lines take(std::size_t count = 0) {
    std::unique_lock lock(mutex_);
    written_.wait_for(lock, kPatience, [&] { return lines_.size() >= count; });
    return std::exchange(lines_, {});
  }

  /// Writes lines such as "add a 1 initial", "update a 1 2" and "delete a 2 final 3".
  PodHandler handler(Delivery delivery = Delivery::direct) {
    const auto of = [](const PodPointer& object) { return ' ' + std::to_string(object->version); };
    const auto head = [](const char* kind, std::string_view key) {
      return std::string(kind).append(key);
    };
    return {
        .on_add =
            [=, this](const AddEvent<std::string, Pod>& event) {
              write(head("add ", event.key) + of(event.object) + (event.initial ? " initial" : ""));
            },
        .on_update =
            [=, this](const UpdateEvent<std::string, Pod>& event) {
              write(head("update ", event.key) + of(event.old_object) + of(event.object) +
                    (event.resync ? " resync" : ""));
            },
        .on_delete =
            [=, this](const DeleteEvent<std::string, Pod>& event) {
              write(head("delete ", event.key) + of(event.object) +
                    (event.final_state ? " final" + of(event.final_state) : "") +
                    (event.possibly_stale ? " stale" : ""));
            },
        .delivery = delivery};
  }

  /// Writes "origin name key: message".
  auto error_hook() {
    return [this](const InformerError<std::string>& error) {
      const Lines origins{"source", "version", "index", "handler", "refused_add"};
      write(origins.at(static_cast<std::size_t>(error.origin)) + ' ' + error.name + ' ' +
            error.key.value_or("-") + ": " + error.message);
    };
  }

 private:
  std::mutex mutex_;
  std::condition_variable written_;
  Lines lines_;
};

/// Holds a thread until the test lets it go. Only the first to arrive may come before that.
class Gate {
 public:
  void pass() {
    if (open_.try_wait()) return;
    arrived_.count_down();
    open_.wait();
  }
  void await_arrival() const { arrived_.wait(); }
  void open() { open_.count_down(); }

 private:
  std::latch arrived_{1};
  std::latch open_{1};
};

/// An informer on a manual clock, whose sink the test drives.
class InformerTest : public testing::Test {
 protected:
  PodSink& sink() { return tap->sink(); }

  void start_with(const std::vector<std::pair<std::string, PodPointer>>& pods = {}) {
    informer.start();
    sink().replace(snapshot_of(pods));
  }

  /// What the journal has, once every handler has caught up.
  Lines events() {
    EXPECT_TRUE(informer.wait_settled(kPatience));
    return journal.take();
  }

  /// Writes to the journal, and waits at the gate after the add of "gate".
  PodHandler gated_handler(Delivery delivery = Delivery::queued) {
    PodHandler handler = journal.handler(delivery);
    handler.on_add = [this, write = handler.on_add](const AddEvent<std::string, Pod>& event) {
      event.key == "gate" ? gate.pass() : write(event);
    };
    return handler;
  }

  ManualClock clock;
  Journal journal;
  Journal errors;
  Gate gate;
  std::shared_ptr<Tap<std::string, Pod>> tap = std::make_shared<Tap<std::string, Pod>>();
  PodInformer informer{
      tap,
      {.name = "pods",
       .same_version =
           [](const Pod& stored, const Pod& arrived) {
             if (arrived.version < 0) throw std::runtime_error("no version");
             return stored.version == arrived.version;
           },
       .on_error = errors.error_hook(),
       .clock = &clock,
       .same_identity = [](const Pod& stored,
                           const Pod& arrived) { return stored.uid == arrived.uid; }}};
};

}  // namespace reconq::test

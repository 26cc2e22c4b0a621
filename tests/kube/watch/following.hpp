// An informer on a kube source, with a record of its events and errors.
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <reconq/informer.hpp>
#include <reconq/kube/source.hpp>

#include "kube/cause.hpp"
#include "support/helpers.hpp"

namespace reconq::test {

using Texts = std::vector<std::string>;

inline bool comes_true(const std::function<bool()>& condition,
                       std::chrono::milliseconds patience = kPatience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

template <class Stored = kube::Object>
class Following {
 public:
  explicit Following(std::shared_ptr<Source<std::string, Stored>> source)
      : informer(std::move(source),
                 {.on_error = [this](const auto& error) { this->note(error); }}) {
    informer.add_handler({.on_add = [this](const auto& event) { this->note("add ", event.key); },
                          .on_update =
                              [this](const auto& event) {
                                this->note(event.resync ? "resync " : "update ", event.key);
                              },
                          .on_delete =
                              [this](const auto& event) {
                                this->note(event.possibly_stale ? "tombstone " : "delete ",
                                           event.key);
                              },
                          .delivery = Delivery::direct});
    informer.start();
  }

  /// Such as "add KEY", once there are at least `count`.
  Texts events(std::size_t count = 0) { return await(events_, count); }
  /// Such as "410 Expired", or the message of what is not a kube::Error. Likewise.
  Texts errors(std::size_t count = 0) { return await(errors_, count); }
  /// Empty for an error that concerns no one object.
  Texts error_keys() { return await(error_keys_, 0); }
  Texts messages() { return await(messages_, 0); }

  [[nodiscard]] Texts keys() const {
    Texts keys = informer.store().keys();
    std::ranges::sort(keys);
    return keys;
  }

 private:
  void note(const char* what, std::string_view key) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::string(what).append(key));
  }

  void note(const InformerError<std::string>& reported) {
    const std::scoped_lock lock(mutex_);
    messages_.push_back(reported.message);
    error_keys_.push_back(reported.key.value_or(""));
    try {
      std::rethrow_exception(reported.exception);
    } catch (const kube::Error& error) {
      errors_.push_back(std::to_string(error.status()) + ' ' + cause_of(error));
    } catch (...) {
      errors_.push_back(reported.message);
    }
  }

  Texts await(const Texts& texts, std::size_t count) {
    comes_true([&] {
      const std::scoped_lock lock(mutex_);
      return texts.size() >= count;
    });
    const std::scoped_lock lock(mutex_);
    return texts;
  }

  std::mutex mutex_;
  Texts events_;
  Texts errors_;
  Texts messages_;
  Texts error_keys_;

 public:
  Informer<std::string, Stored> informer;  // Last, so that it stops first.
};

}  // namespace reconq::test

#include <prometheus/collectable.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/prometheus.hpp>

#include "base/require.hpp"
#include "metrics/http_server.hpp"
#include "metrics/process_series.hpp"
#include "metrics/request_totals.hpp"
#include "metrics/series.hpp"
#include "metrics/utf8.hpp"

namespace reconq {
namespace detail {

class SubjectList final : public prometheus::Collectable {
 public:
  void add(Subject subject, ExportOptions options) {
    require(!subject.name.empty(), "Metrics::add: name must not be empty");
    require(is_utf8(subject.name), "Metrics::add: name must be UTF-8");
    const std::lock_guard lock(mutex_);
    std::erase_if(subjects_, [](const Subject& old) { return !old.weak_target->use([] {}); });
    // Elections, informers and queues share no series, so they may share a name.
    const auto clashes = [&](const Subject& old) {
      return old.name == subject.name && !old.leads == !subject.leads &&
             !old.informer == !subject.informer;
    };
    if (std::ranges::any_of(subjects_, clashes)) {
      throw std::invalid_argument("reconq: Metrics::add: name is already in use: " + subject.name);
    }
    if (options.measure_times && subject.measure_times) subject.measure_times();
    subjects_.push_back(std::move(subject));
  }

  void add(ClientSubject client) {
    const std::lock_guard lock(mutex_);
    requests_.add(std::move(client));
  }

  void add(std::shared_ptr<const prometheus::Collectable> own) {
    require(own != nullptr && own.get() != this,
            "Metrics::add: the collectable is null, or its own");
    const std::lock_guard lock(mutex_);
    own_.push_back(std::move(own));
  }

  /// The user's series come last, so that none can take the name of one of ours.
  std::vector<prometheus::MetricFamily> collect(bool with_process) const {
    Families families;
    std::unique_lock lock(mutex_);
    for (const Subject& subject : subjects_) {
      subject.weak_target->use([&] { add_series(families, subject); });
    }
    add_series(families, requests_.read());
    const auto own = own_;
    lock.unlock();  // The user's code may call Metrics.
    if (with_process) add_process_series(families);
    for (const auto& collectable : own) {
      for (auto& family : collectable->Collect()) families.adopt(std::move(family));
    }
    return families.take();
  }

  std::vector<prometheus::MetricFamily> Collect() const override { return collect(false); }

 private:
  mutable std::mutex mutex_;  // Lock it before any WeakTarget's mutex.
  std::vector<Subject> subjects_;
  mutable RequestTotals requests_;
  std::vector<std::shared_ptr<const prometheus::Collectable>> own_;
};

}  // namespace detail

class Metrics::Impl {
 public:
  const std::shared_ptr<detail::SubjectList> subjects = std::make_shared<detail::SubjectList>();
  std::mutex mutex;  // Owns the servers.
  std::vector<std::unique_ptr<detail::HttpServer>> servers;
};

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {}

Metrics::~Metrics() = default;

void Metrics::add(detail::Subject subject, ExportOptions options) {
  impl_->subjects->add(std::move(subject), options);
}

void Metrics::add(detail::ClientSubject client) { impl_->subjects->add(std::move(client)); }

void Metrics::add(std::shared_ptr<const prometheus::Collectable> own) {
  impl_->subjects->add(std::move(own));
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(impl_->subjects->Collect());
}

int Metrics::serve(const ServeOptions& options) {
  const auto scrape = [subjects = impl_->subjects] {
    return detail::HttpReply{
        .body = prometheus::TextSerializer().Serialize(subjects->collect(true)),
        .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  };
  auto server = std::make_unique<detail::HttpServer>(
      "metrics server", detail::Endpoint("ServeOptions", options.address, options.port),
      detail::HttpServer::Pages{{"/metrics", scrape}});
  const int port = server->port();
  const std::lock_guard lock(impl_->mutex);
  impl_->servers.push_back(std::move(server));
  return port;
}

std::shared_ptr<prometheus::Collectable> Metrics::collectable() const noexcept {
  return impl_->subjects;
}

}  // namespace reconq

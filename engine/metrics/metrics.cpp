#include <prometheus/collectable.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

#include <reconq/prometheus.hpp>

#include "metrics/series.hpp"
#include "metrics/server.hpp"
#include "metrics/utf8.hpp"
#include "timer/require.hpp"

namespace reconq {
namespace detail {

class SubjectList final : public prometheus::Collectable {
 public:
  void add(Subject subject) {
    require(!subject.name.empty(), "Metrics::add: name must not be empty");
    require(is_utf8(subject.name), "Metrics::add: name must be UTF-8");
    const std::lock_guard lock(mutex_);
    std::erase_if(subjects_, [](const Subject& old) { return !old.lifeline->use([] {}); });
    if (std::ranges::find(subjects_, subject.name, &Subject::name) != subjects_.end()) {
      throw std::invalid_argument("reconq: Metrics::add: name is already in use: " + subject.name);
    }
    subjects_.push_back(std::move(subject));
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    Families families;
    const std::lock_guard lock(mutex_);
    for (const Subject& subject : subjects_) {
      subject.lifeline->use([&] { add_series(families, subject); });
    }
    return families.take();
  }

 private:
  mutable std::mutex mutex_;  // Comes before any lifeline's.
  std::vector<Subject> subjects_;
};

}  // namespace detail

class Metrics::Impl {
 public:
  const std::shared_ptr<detail::SubjectList> subjects = std::make_shared<detail::SubjectList>();
  std::mutex mutex;  // Owns the servers.
  std::vector<std::unique_ptr<prometheus::Exposer>> servers;
};

Metrics::Metrics() : impl_(std::make_unique<Impl>()) {}

Metrics::~Metrics() = default;

void Metrics::add(detail::Subject subject) { impl_->subjects->add(std::move(subject)); }

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(impl_->subjects->Collect());
}

int Metrics::serve(const ServeOptions& options) {
  std::unique_ptr<prometheus::Exposer> server =
      detail::start_server("ServeOptions", options.address, options.port);
  server->RegisterCollectable(impl_->subjects);
  const int port = server->GetListeningPorts().at(0);
  const std::lock_guard lock(impl_->mutex);
  impl_->servers.push_back(std::move(server));
  return port;
}

std::shared_ptr<prometheus::Collectable> Metrics::collectable() const noexcept {
  return impl_->subjects;
}

}  // namespace reconq

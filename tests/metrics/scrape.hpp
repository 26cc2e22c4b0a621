// Reads a scrape as Prometheus would.
#pragma once

#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <reconq/prometheus.hpp>

#include "support/helpers.hpp"

namespace reconq::test {

class Scrape {
 public:
  explicit Scrape(const Metrics& metrics) : Scrape(metrics.text()) {}

  explicit Scrape(const std::string& text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#')) continue;
      const std::size_t space = line.rfind(' ');
      order_.push_back(line.substr(0, space));
      if (!samples_.emplace(order_.back(), std::stod(line.substr(space))).second) {
        throw std::logic_error("a series appears twice: " + line);
      }
    }
  }

  /// Throws, which fails the test, if there is no such series.
  [[nodiscard]] double operator[](const std::string& series) const {
    const auto sample = samples_.find(series);
    if (sample == samples_.end()) throw std::logic_error("no series " + series);
    return sample->second;
  }

  /// What follows `prefix` in each series that starts with it, in order.
  [[nodiscard]] std::vector<std::string> after(const std::string& prefix) const {
    std::vector<std::string> rests;
    for (const std::string& series : order_) {
      if (series.starts_with(prefix)) rests.push_back(series.substr(prefix.size()));
    }
    return rests;
  }

  /// The `le` labels of the one histogram whose buckets start with `prefix`, with spaces between.
  [[nodiscard]] std::string bounds(const std::string& prefix) const {
    std::string text;
    for (const std::string& rest : after(prefix + R"(,le=")")) {
      text += (text.empty() ? "" : " ") + rest.substr(0, rest.find('"'));
    }
    return text;
  }

 private:
  std::map<std::string, double> samples_;
  std::vector<std::string> order_;
};

/// A series of the queue named q.
inline std::string of_queue(const std::string& name, const std::string& more_labels = "") {
  return name + R"({name="q")" + more_labels + "}";
}

/// A series of the controller named c.
inline std::string of_controller(const std::string& name, const std::string& more_labels = "") {
  return name + R"({controller="c")" + more_labels + "}";
}

}  // namespace reconq::test

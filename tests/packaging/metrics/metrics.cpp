#include <iostream>

#include <reconq/prometheus.hpp>

int main() {
  reconq::Queue<int> queue;
  reconq::Metrics metrics;
  metrics.add("jobs", queue);
  metrics.serve({.port = 0});
  queue.add(1);
  std::cout << metrics.text();
}

#include <iostream>

#include <reconq/prometheus.hpp>

int main() {
  reconq::Queue<int> queue;
  reconq::Metrics metrics;
  metrics.add("jobs", queue);
  queue.add(1);
  std::cout << metrics.text();
}

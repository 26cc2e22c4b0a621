#include <chrono>
#include <iostream>
#include <string>

#include <reconq/queue.hpp>

int main() {
  reconq::Queue<std::string> queue;
  queue.add_after("default/web", std::chrono::milliseconds(1));
  auto claim = queue.get_for(std::chrono::seconds(10));
  if (!claim) return 1;
  std::cout << claim->key() << '\n';
  claim->done();
}

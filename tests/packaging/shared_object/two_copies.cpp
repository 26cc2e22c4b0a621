// Two threads use one queue through different copies of reconq, and must not share a seat in it.
#include <iostream>
#include <thread>

#include <reconq/queue.hpp>

extern "C" void add_with_first(reconq::Queue<int>& queue, int first, int count);
extern "C" void add_with_second(reconq::Queue<int>& queue, int first, int count);

int main() {
  constexpr int kEach = 100'000;
  reconq::Queue<int> queue;
  std::thread other([&] { add_with_second(queue, kEach, kEach); });
  add_with_first(queue, 0, kEach);
  other.join();
  int runs = 0;
  for (; auto claim = queue.try_get(); ++runs) claim->done();
  std::cout << runs << '\n';
}

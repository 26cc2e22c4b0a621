// Uses two copies of reconq by turns, each on queues of its own.
#include <iostream>

extern "C" int count_first(int each);
extern "C" int count_second(int each);

int main() {
  constexpr int kEach = 100'000;
  for (const auto count : {count_first, count_second, count_first})
    std::cout << count(kEach) << '\n';
}

// Built into two shared objects, each with its own copy of reconq and its own queue.
//
// Only the second calls add_many. Where the dynamic linker merges their templates, that call alone
// goes to the second copy, and its thread must not get the number that the first gave another.
#include <ranges>
#include <thread>

#include <reconq/queue.hpp>

#ifndef COUNT_RUNS
#define COUNT_RUNS count_runs
#endif

extern "C" int COUNT_RUNS(int each) {
  reconq::Queue<int> queue;
  std::thread other([&] {
    for (int key = each; key < 2 * each; ++key) {
#ifdef ADD_MANY
      queue.add_many(std::views::single(key));
#else
      queue.add(key);
#endif
    }
  });
  for (int key = 0; key < each; ++key) queue.add(key);
  other.join();
  int runs = 0;
  for (; auto claim = queue.try_get(); ++runs) claim->done();
  return runs;
}

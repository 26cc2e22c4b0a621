// Built into two shared objects, each with its own copy of reconq.
#include <reconq/queue.hpp>

#ifndef ADD_KEYS
#define ADD_KEYS add_keys
#endif

extern "C" void ADD_KEYS(reconq::Queue<int>& queue, int first, int count) {
  const reconq::Queue<int> own;  // Makes this copy number the thread.
  for (int key = first; key < first + count; ++key) queue.add(key);
}

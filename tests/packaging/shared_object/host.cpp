// Knows nothing of reconq: loads the plugin named by its argument, uses it, and unloads it.
#include <dlfcn.h>

#include <iostream>
#include <thread>

namespace {

bool use_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* symbol = plugin == nullptr ? nullptr : dlsym(plugin, "sum_of_keys");
  if (symbol == nullptr) {
    std::cerr << dlerror() << '\n';  // NOLINT(concurrency-mt-unsafe): glibc's is per thread.
    return false;
  }
  std::cout << reinterpret_cast<int (*)(int)>(symbol)(100) << '\n';
  return dlclose(plugin) == 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // The thread ends after the unload, so a thread-exit hook left pointing into the plugin crashes.
  bool worked = false;
  std::thread([&] { worked = use_plugin(argv[1]); }).join();
  return worked ? 0 : 1;
}

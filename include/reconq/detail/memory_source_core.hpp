// The untyped source that MemorySource forwards to. MemorySource states the contract.
#pragma once

#include <memory>
#include <stop_token>

#include <reconq/detail/erased.hpp>
#include <reconq/detail/informer_core.hpp>

namespace reconq::detail::cache {

class MemorySourceCore {
 public:
  static std::unique_ptr<MemorySourceCore> make(const KeyOps* ops);

  virtual void upsert(RawKey key, Erased object) = 0;
  virtual bool erase(RawKey key) = 0;
  virtual void disconnect() = 0;
  virtual void reconnect() = 0;
  virtual void run(Core& informer, const std::stop_token& stop) = 0;

  MemorySourceCore() = default;
  MemorySourceCore(const MemorySourceCore&) = delete;
  MemorySourceCore& operator=(const MemorySourceCore&) = delete;
  virtual ~MemorySourceCore() = default;
};

}  // namespace reconq::detail::cache

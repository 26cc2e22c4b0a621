#include "index/key_store.hpp"

#include <memory>
#include <new>

namespace reconq::detail {
namespace {

struct FreeBlock {
  void operator()(void* block) const noexcept { Heap::free(block); }
};
using Block = std::unique_ptr<void, FreeBlock>;

struct FreeBox {
  std::align_val_t alignment;
  void operator()(void* box) const noexcept { ::operator delete(box, alignment); }
};

Block allocate(Guard& guard, std::size_t bytes) {
  Block block(guard.allocate(bytes));
  if (!block) throw std::bad_alloc();
  return block;
}

}  // namespace

KeyStore::KeyStore(Heap& heap, const KeyType& type, std::uint64_t seed) noexcept
    : heap_(heap),
      seed_(seed),
      type_(type),
      boxed_objects_(type.size > kMaxInline || type.alignment > alignof(std::uint64_t)) {
  XXH3_generateSecret_fromSeed(secret_.data(), seed);
}

bool KeyStore::equal_otherwise(std::byte* block, KeyRef key) const {
  if (kind() == KeyKind::object) return type_.equal(type_.context, object_in(block), key.data);
  const Bytes stored = bytes_in(block);
  return stored.size == key.number && std::memcmp(stored.data, key.data, stored.size) == 0;
}

Handle KeyStore::copy(Guard& guard, KeyRef key) const {
  return Heap::handle_of(type_.kind == KeyKind::bytes ? copy_bytes(guard, key)
                                                      : copy_object(guard, key));
}

void* KeyStore::copy_bytes(Guard& guard, KeyRef key) {
  if (key.number > kMaxInline) {
    Block block = allocate(guard, sizeof(BoxedBytes));
    auto* box = new std::byte[key.number];
    std::memcpy(box, key.data, key.number);
    return ::new (block.release()) BoxedBytes{kBoxed, {box, key.number}};
  }
  const auto size = static_cast<std::uint32_t>(key.number);
  auto* block = static_cast<std::byte*>(allocate(guard, sizeof size + size).release());
  std::memcpy(block, &size, sizeof size);
  if (size != 0) std::memcpy(block + sizeof size, key.data, size);
  return block;
}

void* KeyStore::copy_object(Guard& guard, KeyRef key) const {
  if (!boxed_objects_) {
    Block block = allocate(guard, type_.size);
    type_.construct(block.get(), key.data);
    return block.release();
  }
  Block block = allocate(guard, sizeof(void*));
  const std::align_val_t alignment{type_.alignment};
  std::unique_ptr<void, FreeBox> box(::operator new(type_.size, alignment), {alignment});
  type_.construct(box.get(), key.data);
  ::new (block.get()) void*(box.release());
  return block.release();
}

[[gnu::noinline]] void KeyStore::release(Handle handle) const noexcept {
  std::byte* block = heap_.address_of(handle);
  if (type_.kind == KeyKind::object) {
    void* object = object_in(block);
    type_.destroy(object);
    if (boxed_objects_) FreeBox{std::align_val_t{type_.alignment}}(object);
  } else if (const Bytes stored = bytes_in(block); stored.size > kMaxInline) {
    delete[] stored.data;
  }
  Heap::free(block);
}

}  // namespace reconq::detail

#include "index/record_store.hpp"

#include <algorithm>
#include <cstring>

namespace reconq::detail {

RecordStore::RecordStore(SlabAllocator& slabs, const KeyType& type, std::uint64_t seed) noexcept
    : slabs_(slabs),
      addresses_(slabs.addresses()),
      seed_(seed),
      type_(type),
      object_bytes_(type.size + std::max<std::size_t>(type.alignment, 8) - 8) {
  spread_seed(seed, secret_);
}

std::uint32_t RecordStore::hash_of(Record record) const noexcept {
  return with_kind([&](auto kind) { return hash<kind>(key_of(record)); });
}

[[gnu::noinline]] void RecordStore::fill(Record record, const void* data,
                                         Construct construct) const {
  const std::uint64_t number = record.number();
  if (const std::size_t payload = payload_bytes(number); payload > kMaxInline) {
    auto* mapping = static_cast<std::byte*>(seam::map(payload, 0));
    if (mapping == nullptr) {
      free_block(record);
      throw std::bad_alloc();
    }
    record.field<std::byte*>(key_offset_) = mapping;
    mapped_bytes_.fetch_add(payload, std::memory_order_relaxed);
  }
  if (type_.kind == KeyKind::bytes) {
    std::memcpy(key_in<KeyKind::bytes>(record, number), data, number);
    return;
  }
  try {
    construct(key_in<KeyKind::object>(record, number), data);
  } catch (...) {
    unmap_key(record);
    free_block(record);
    throw;
  }
}

Record RecordStore::clone(SlabCache& cache, Record original, bool has_tenant) const {
  const KeyRef key = key_of(original);
  const Record copy = allocate(cache, key.number, payload_bytes(key.number), has_tenant);
  if (type_.kind != KeyKind::integer) fill(copy, key.data, type_.copy);
  for (std::size_t offset = Record::kHeaderBytes; offset < key_offset_; offset += 8) {
    // Relaxed: the caller's swap of the original's state checks that it has not changed since.
    using Field = Atomic<std::uint64_t>;
    copy.field<Field>(offset).store(original.field<Field>(offset).load(std::memory_order_relaxed),
                                    std::memory_order_relaxed);
  }
  if (has_tenant) count_reference(tenant_of(copy) = tenant_of(original), 1);
  return copy;
}

[[gnu::noinline]] void RecordStore::free(Record record, KeyState state) const noexcept {
  slabs_.free(destroy(record, state));
}

Handle RecordStore::destroy(Record record, KeyState state) const noexcept {
  record.store(KeyState());
  if (state.has_tenant()) count_reference(tenant_of(record), -1);
  if (calls_before_free_.load(std::memory_order_relaxed)) before_free_(record);
  destroy_key(record);
  return mark_unusable(record);
}

void RecordStore::destroy_key(Record record) const noexcept {
  if (type_.kind == KeyKind::object) type_.destroy(key_in<KeyKind::object>(record, 0));
  unmap_key(record);
}

void RecordStore::unmap_key(Record record) const noexcept {
  if (const std::size_t payload = payload_bytes(record.number()); payload > kMaxInline) {
    seam::unmap(record.field<std::byte*>(key_offset_), payload);
    mapped_bytes_.fetch_sub(payload, std::memory_order_relaxed);
  }
}

void RecordStore::free_block(Record record) const noexcept { slabs_.free(mark_unusable(record)); }

Handle RecordStore::mark_unusable(Record record) const noexcept {
  // The state stays readable.
  const std::size_t end = tenant_offset(payload_bytes(record.number()));
  mark_usable(record.bytes_at(Record::kHeaderBytes), (end + 7) / 8 * 8 - Record::kHeaderBytes,
              false);
  mark_usable(record.number_bytes(), sizeof(std::uint64_t), false);
  return record.handle();
}

void RecordStore::count_reference(Handle string, std::int32_t change) const noexcept {
  const Record record = at(string);
  for (;;) {  // Repeats when another thread counted first.
    const KeyState state = record.load();
    const std::uint32_t references = state.link() + static_cast<std::uint32_t>(change);
    if (record.replace(state, state.with_link(references))) return;
  }
}

}  // namespace reconq::detail

// A first-in, first-out line of key ids, in small chunks from the queue's heap. Plain sequential
// code. An empty line holds no memory.
#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <span>
#include <utility>

#include "base/tuning.hpp"
#include "index/key_state.hpp"
#include "memory/memory.hpp"

namespace reconq::detail {

class IdLine {
  struct Chunk;

 public:
  /// How far a pass of sift() has come. Pass it to each pop() of that line meanwhile.
  using Bookmark = Chunk*;

  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] KeyId front() const noexcept { return first_->ids[first_->begin]; }

  /// The id `places` behind the front if that is at hand, or else the front.
  [[nodiscard]] KeyId peek(std::uint32_t places) const noexcept {
    return first_->ids[first_->begin + (first_->end - first_->begin > places ? places : 0)];
  }
  /// What front() will read.
  void prefetch() const noexcept {
    seam::prefetch_to_write(first_);
    seam::prefetch_to_read(&first_->ids.back());
  }

  /// False if there is no memory.
  bool push(Guard& guard, KeyId id) noexcept {
    if (last_ == nullptr || last_->end == last_->ids.size()) {
      void* memory = guard.allocate(sizeof(Chunk));
      if (memory == nullptr) return false;
      Chunk*& link = last_ == nullptr ? first_ : last_->next;
      last_ = link = ::new (memory) Chunk;
    }
    last_->ids[last_->end++] = id;
    return true;
  }

  void pop(Guard& guard, Bookmark& bookmark) noexcept {
    if (++first_->begin != first_->end) return;
    if (bookmark == first_) bookmark = nullptr;
    erase_after(guard, nullptr);
  }

  /// The ids that sift() would look at.
  [[nodiscard]] std::span<const KeyId> next_sifted(Bookmark bookmark) const noexcept {
    const Chunk* chunk = after(bookmark);
    return chunk == nullptr ? std::span<const KeyId>() : chunk->held();
  }

  /// Drops from the next chunk the ids that `keep` refuses. False, with the bookmark reset, if the
  /// pass is over. `keep` must not change this line.
  template <class Keep>
  bool sift(Guard& guard, Bookmark& bookmark, Keep keep) noexcept {
    Chunk* chunk = after(bookmark);
    if (chunk == nullptr) {
      bookmark = nullptr;
      return false;
    }
    const std::span<const KeyId> ids = chunk->held();
    chunk->begin = chunk->end = 0;
    for (const KeyId id : ids) {
      if (!keep(id)) continue;
      // Filling the chunk before keeps the line dense.
      Chunk* to = bookmark != nullptr && bookmark->end != bookmark->ids.size() ? bookmark : chunk;
      to->ids[to->end++] = id;
    }
    if (chunk->end == 0) {
      erase_after(guard, bookmark);
    } else {
      bookmark = chunk;
    }
    return true;
  }

 private:
  struct Chunk {  // NOLINT(cppcoreguidelines-pro-type-member-init)
    Chunk* next = nullptr;
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::array<KeyId, tuning::kLineChunkIds> ids;

    [[nodiscard]] std::span<const KeyId> held() const noexcept {
      return std::span(ids).subspan(begin, end - begin);
    }
  };

  [[nodiscard]] Chunk* after(Bookmark bookmark) const noexcept {
    return bookmark == nullptr ? first_ : bookmark->next;
  }

  void erase_after(Guard& guard, Chunk* previous) noexcept {
    Chunk*& link = previous == nullptr ? first_ : previous->next;
    Chunk* chunk = std::exchange(link, link->next);
    if (chunk == last_) last_ = previous;
    guard.free(chunk, sizeof(Chunk));
  }

  Chunk* first_ = nullptr;
  Chunk* last_ = nullptr;
};

}  // namespace reconq::detail

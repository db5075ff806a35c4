// Scans a segment of several tiles on all threads, and reads it from memory once. A task reduces a
// tile, publishes the total, combines the totals before it, and scans the tile from the cache.
// After Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back" (2016).
//
// Tasks draw tiles in order until none is left, so a missing total is always being worked on. If it
// is late, as when its thread has lost the processor, the task that needs it reduces that tile too.
// Totals are combined strictly from the left, so the bits are the same whoever does what.
#pragma once

#include "codegen/cpu/primitives/chain_arguments.hpp"
#include "codegen/cpu/primitives/task.hpp"

namespace sf {

template <class Problem>
class Chain {
 public:
  SF_INLINE Chain(const Task<Problem>& task, ChainArguments<i64> given)
      : task_(task), given_(given) {}

  /// The next tile that no task has, or -1.
  SF_INLINE i64 draw() {
    const i64 tile = peek();
    has_next_ = false;
    return tile;
  }

  /// Reserves it early, so that it can be prefetched while a tile is scanned from the cache.
  SF_INLINE i64 peek() {
    if (!has_next_)
      next_ = __atomic_fetch_add(reinterpret_cast<i64*>(task_.counters()), 1, __ATOMIC_RELAXED);
    has_next_ = true;
    return next_ < given_.tiles ? next_ : -1;
  }

  /// `reduce(tile, states)` writes a tile's total. It should be outlined.
  template <class Scan, class Reduce>
  SF_INLINE void publish(i64 tile, const Reduce& reduce) const {
    reduce(tile, total<Scan>(tile));
    __atomic_store_n(flag(tile), 1, __ATOMIC_RELEASE);
  }

  /// The first `count` states of the tiles from `first` up to `tile`, combined. It goes on from its
  /// last answer if it can.
  template <class Scan, class Reduce>
  SF_INLINE const void* carries(i64 first, i64 tile, i64 count, const Reduce& reduce) {
    auto* sums = reinterpret_cast<State<Scan>*>(task_.workspace + given_.carries_offset);
    if (first != first_) {
      first_ = reached_ = first;
      for (i64 i = 0; i < count; ++i) sums[i] = task_.template identity<Scan>();
    }
    for (; reached_ < tile; ++reached_) {
      auto* next = total<Scan>(reached_);
      if (!arrives(reached_)) reduce(reached_, next = sums + given_.states);
      for (i64 i = 0; i < count; ++i) sums[i] = task_.template combine<Scan>(sums[i], next[i]);
    }
    return sums;
  }

 private:
  template <class Scan>
  using State = StateOf<Scan, Problem::Config::lanes>;

  template <class Scan>
  SF_INLINE State<Scan>* total(i64 tile) const {
    return reinterpret_cast<State<Scan>*>(task_.scratch() + given_.totals_offset) +
           tile * given_.states;
  }
  SF_INLINE u8* flag(i64 tile) const {
    return reinterpret_cast<u8*>(task_.counters() + chain_flags_offset + tile);
  }

  SF_INLINE bool arrives(i64 tile) const {
    for (int tries = 0; tries < tuning::most_polls; ++tries) {
      if (__atomic_load_n(flag(tile), __ATOMIC_ACQUIRE) != 0) return true;
#if __x86_64__
      __builtin_ia32_pause();
#endif
    }
    return false;
  }

  Task<Problem> task_;
  ChainArguments<i64> given_;
  bool has_next_ = false;
  i64 next_ = -1;
  i64 first_ = -1;
  i64 reached_ = -1;
};

}  // namespace sf

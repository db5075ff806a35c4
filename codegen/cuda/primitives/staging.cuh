// Copies a range of bytes between global and shared memory, by whole vectors at any alignment.
#pragma once

#include "codegen/cuda/primitives/thread.cuh"

namespace sf {

/// It is a memory space. An offset counts from the start of the cache line that holds the first
/// byte.
template <int threads, bool swizzled>
struct Staged {
  using Vector = Several<u32, 4>;

  u64 line;    // in global memory
  u32 shared;  // where offset 0 goes
  u32 begin;
  u32 end;
  u32 segment_bytes;

  /// Segments of an even number of vectors would start in the same banks. Permuting each line's
  /// vectors by the bits in which they differ spreads any 8 over all banks. Modelled: 22% for
  /// segments of 32 floats.
  SF_DEVICE u32 place(u32 offset) const {
    if constexpr (!swizzled) return shared + offset;
    const int shift = maximum(lowest_set_bit(segment_bytes) - 4, 3);
    return shared + (offset ^ (offset >> shift & ((segment_bytes & -segment_bytes) - 1) & 0x70));
  }
  template <class T>
  SF_DEVICE T read(u32 offset) const {
    return load_shared<T>(place(offset));
  }
  template <class T>
  SF_DEVICE void write(u32 offset, const T& value) const {
    store_shared(place(offset), value);
  }

  SF_DEVICE void start_loading() const {
    for_each_vector([&](u32 offset) { copy_async<16>(place(offset), line + offset); });
  }
  SF_DEVICE void load_peeled() const {
    for_each_peeled_byte([&](u32 offset) { write(offset, load_cached<u8>(line + offset)); });
  }
  SF_DEVICE void store_all() const {
    for_each_vector([&](u32 offset) { store(line + offset, read<Vector>(offset)); });
    for_each_peeled_byte([&](u32 offset) { store(line + offset, read<u8>(offset)); });
  }

 private:
  template <class F>
  SF_DEVICE void for_each_vector(F f) const {
    constexpr u32 unroll = tuning::bytes_in_flight / vector_bytes;
    SF_NO_UNROLL for (u32 first = thread_index() * 16; first < end;
                      first += unroll * threads * 16) {
      SF_UNROLL for (u32 i = 0; i < unroll; ++i) {
        const u32 offset = first + i * threads * 16;
        if (offset >= begin && offset + 16 <= end) f(offset);
      }
    }
  }

  /// The bytes before the first whole vector and after the last, one per lane of the first warp.
  template <class F>
  SF_DEVICE void for_each_peeled_byte(F f) const {
    const u32 lane = thread_index();
    const u32 body = (begin + 15) & ~15u;
    const u32 offset = lane < 16 ? begin + lane : maximum(body, end & ~15u) + lane - 16;
    if (offset < end && (lane >= 16 || offset < body)) f(offset);
  }
};

// A `Block` says whether it `stages<Access>`, and gives the `staged(access)` range of each.

/// Calls `f(Access{})` once for each staged access with one of these roles.
template <class Problem, class Block, Role... roles, class F>
SF_DEVICE void for_each_staged(F f) {
  const auto filtered = [&]<class Access>(Access access) {
    if constexpr (((Access::role == roles) || ...) && Block::template stages<Access>) f(access);
  };
  for_each_phase<Problem>([&]<class Phase>(Phase) {
    for_each_new_input<Problem, Phase>(filtered);
    Phase::outputs(filtered);
  });
}

/// Accesses lie in shared memory in the order of their words, each with room for `capacity`
/// records.
template <class Problem, class Block, class Access>
SF_DEVICE u32 staged_offset(int capacity) {
  u32 offset = 0;
  for_each_staged<Problem, Block, Role::input, Role::output>([&](auto other) {
    if (other.word < Access::word) offset += staged_bytes(capacity, other.bytes);
  });
  return offset;
}

template <class Problem, class Block>
SF_DEVICE void load_staged(const Block& block) {
  for_each_staged<Problem, Block, Role::input>(
      [&](auto access) { block.staged(access).start_loading(); });
  commit_copies();
  for_each_staged<Problem, Block, Role::input>(
      [&](auto access) { block.staged(access).load_peeled(); });
  wait_copies();
  sync_block();
}

template <class Problem, class Block>
SF_DEVICE void store_staged(const Block& block) {
  for_each_staged<Problem, Block, Role::output>([&](auto access) {
    sync_block();
    block.staged(access).store_all();
  });
}

}  // namespace sf

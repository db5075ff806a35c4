// Keeps the records of a stage with a huge state in scratch memory, in place of the stack.
//
// The driver reserves a kernel's stack for every thread that the card can hold, and keeps it: for a
// state of 4 KiB, 17 GB of an H100. An *arena* is only for the threads of the grid, and its slots
// are reused. A short grid takes the launch's blocks in turn.
//
// Each warp has a row of flags, then `arena_slots` of `SF_ARENA_ROWS` rows. A row has 8 bytes for
// each lane, so that a warp's accesses coalesce as those to its stack would.
#pragma once

#include "codegen/cuda/primitives/intrinsics.cuh"

namespace sf {
namespace detail {

/// A bit for each of a thread's slots.
struct ArenaFlags {
  u32 taken;
  u32 zeroed;
};

inline constexpr u64 arena_slot_bytes = u64(SF_ARENA_ROWS) * arena_row_bytes;

SF_DEVICE ArenaFlags& arena_flags() {
  const u64 warp = u64(blockIdx.x) * ((blockDim.x + warp_size - 1) / warp_size) + warp_index();
  return *global_pointer<ArenaFlags>(block_header().arena +
                                     warp * arena_bytes_per_warp(SF_ARENA_ROWS) +
                                     lane_index() * sizeof(ArenaFlags));
}

SF_DEVICE u8* first_slot() { return reinterpret_cast<u8*>(&arena_flags()) + arena_row_bytes; }

/// The pointers tell the compiler the alignment, and `memcpy` keeps to the aliasing rules.
SF_DEVICE void copy_row(u8* target, const void* source) {
  memcpy(reinterpret_cast<u64*>(target), static_cast<const u64*>(source), sizeof(u64));
}

/// A slot is zeroed before its first use, since records are copied with members yet to be set.
__device__ __noinline__ u8* take_slot() {
  ArenaFlags& flags = arena_flags();
  const int slot = lowest_set_bit(~flags.taken);
  if (slot >= tuning::arena_slots) __trap();
  u8* rows = first_slot() + slot * arena_slot_bytes;
  const u64 zero = 0;
  if ((flags.zeroed >> slot & 1) == 0) {
    SF_NO_UNROLL for (int row = 0; row < SF_ARENA_ROWS; ++row)
        copy_row(rows + row * arena_row_bytes, &zero);
  }
  flags = {flags.taken | 1u << slot, flags.zeroed | 1u << slot};
  return rows;
}

__device__ __noinline__ void free_slot(const u8* rows) {
  if (rows != nullptr) arena_flags().taken &= ~(1u << (rows - first_slot()) / arena_slot_bytes);
}

__device__ __noinline__ void copy_rows(u8* target, const u8* source, int count) {
  SF_UNROLL_BY(8)
  for (int row = 0; row < count; ++row)
    copy_row(target + row * arena_row_bytes, source + row * arena_row_bytes);
}

}  // namespace detail

/// Members in a slot of this thread's arena, copied and moved as a value. `Rows` lays them out, and
/// has `bytes` of them.
template <class Rows>
class InArena {
 public:
  static constexpr int bytes = Rows::bytes;

  SF_DEVICE InArena() : rows_(detail::take_slot()) {}
  SF_DEVICE InArena(const InArena& other) : InArena() { *this = other; }
  SF_DEVICE InArena(InArena&& other) : rows_(other.rows_) { other.rows_ = nullptr; }
  SF_DEVICE ~InArena() { detail::free_slot(rows_); }
  SF_DEVICE InArena& operator=(const InArena& other) {
    detail::copy_rows(rows_, other.rows_, (bytes + 7) / 8);
    return *this;
  }
  SF_DEVICE InArena& operator=(InArena&& other) {
    u8* const own = rows_;
    rows_ = other.rows_;
    other.rows_ = own;
    return *this;
  }

  SF_DEVICE Rows* operator->() const { return reinterpret_cast<Rows*>(rows_); }

  /// The members as 32-bit words, without the gaps between rows.
  SF_DEVICE u32 word(int index) const {
    u32 value;
    memcpy(&value, place(index), sizeof(value));
    return value;
  }
  SF_DEVICE void set_word(int index, u32 value) { memcpy(place(index), &value, sizeof(value)); }

 private:
  SF_DEVICE u32* place(u32 index) const {
    return reinterpret_cast<u32*>(rows_ + index / 2 * arena_row_bytes) + index % 2;
  }

  u8* rows_;
};

/// Runs `body` as each of the planned blocks.
template <class Body>
SF_DEVICE void run_with_arena(const u64* words, Body body) {
  const auto [arena, blocks] = *reinterpret_cast<const ArenaArguments<u64>*>(words);
  SF_NO_UNROLL for (u32 block = blockIdx.x; block < blocks; block += gridDim.x) {
    if (thread_index() == 0) detail::block_header() = {arena, int(block), int(blocks)};
    sync_block();
    if (block == blockIdx.x) detail::arena_flags() = {};
    body();
    sync_block();
  }
}

}  // namespace sf

// What the hardware fixes, and what else the planners and the primitives must agree on.
#pragma once

#include "codegen/common/kernels/types.hpp"
#include "codegen/cuda/tuning.hpp"

namespace sf {

inline constexpr int warp_size = 32;
/// The widest load or store.
inline constexpr int vector_bytes = 16;
inline constexpr int line_bytes = 128;
/// What the driver keeps of a multiprocessor's shared memory for each block.
inline constexpr int reserved_shared_bytes = 1024;
/// The largest cluster that every card with clusters can run.
inline constexpr int max_cluster_blocks = 8;
/// Kernels count within a partition in 32 bits.
inline constexpr int max_partition_length = 1 << 29;

/// Records lie in shared and scratch memory as whole 32-bit words.
constexpr int stored_bytes(int bytes) { return (bytes + 3) / 4 * 4; }

/// The arrays of cells.cuh have an even length, which keeps those of 8-byte cells aligned.
template <class Count>
constexpr Count cell_array_length(Count states) {
  return (states + 1) / 2 * 2;
}

/// The shared memory of a staged access: its records, and a line for their misalignment.
template <class Count>
constexpr Count staged_bytes(Count elements, int bytes) {
  return elements * bytes + line_bytes;
}

// See look_back.cuh.
inline constexpr int ticket_bytes = 128;
constexpr int look_back_radix(int lanes) { return lanes < 8 ? 8 : lanes; }

/// The memory at `address` has the ticket counter, then `nodes` for each tree of `partitions`.
template <class Word>
struct LookBackArguments {
  Word address = {};
  Word bytes = {};
  Word partitions = {};
  Word nodes = {};
  /// Whether this launch only zeroes that memory for the next.
  Word clears = {};
};

// See arena.cuh.
inline constexpr int arena_row_bytes = 256;
constexpr i64 arena_bytes_per_warp(i64 rows) {
  return arena_row_bytes * (1 + tuning::arena_slots * rows);
}

/// The last words of a launch that has an arena.
template <class Word>
struct ArenaArguments {
  Word address;
  /// Those that the kernel was planned with. The grid may be smaller.
  Word blocks;
};

/// The start of such a launch's shared memory.
struct BlockHeader {
  u64 arena;
  int index;
  int count;
};

}  // namespace sf

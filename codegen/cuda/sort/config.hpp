// Sort. Each row takes the way that suits its length, and the host never reads the offsets.
//
//   lanes.cuh   Up to `lanes_length` keys: a bitonic network in a warp's registers, which shorter
//   rows
//               share. It lists the runs of longer rows.
//   merge.cuh   A block sorts each run in shared memory. Passes then merge pairs of runs, after
//   Green,
//               McColl and Bader, "GPU Merge Path" (ICS 2012), until each row is one.
//   threads.cuh Many regular rows of up to 32 keys.
//   top.cuh     The top few of many regular rows.
//   radix.cuh   One long row. Keyed stages use it too.
//
// Their Config is that of `SortKeys`. radix.cuh also has `payload_bytes`, and `emits` unless a
// keyed stage takes the result.
#pragma once

#include "codegen/common/kernels/sort.hpp"
#include "codegen/cuda/primitives/config.hpp"

namespace sf {

inline constexpr int lanes_length = warp_size * tuning::sort_keys_per_thread;
inline constexpr int run_length = tuning::merge_threads * tuning::sort_keys_per_thread;

/// Of a row in top.cuh's shared memory. The spare item keeps rows in different banks.
constexpr int top_slot_bytes(int word_bytes) {
  return (tuning::sort_keys_per_thread + 1) * 2 * word_bytes;
}

template <class Word>
struct RowSortArguments {
  SortRows<Word> rows;
  /// The address of a `RunCounts`, which `most_runs` of `ListedRun` follow.
  Word list;
  Word most_runs;
  /// Of the sorted runs that this launch merges: 0 if it makes them, and -1 if it empties the list.
  Word width;
  /// Items, at the positions of their rows.
  Word source;
  Word target;
};

struct RunCounts {
  u64 runs;
  u64 longest_row;
};

struct ListedRun {
  i64 row;
  i64 begin;
};

enum class RadixStep { clear, count, scatter, find_runs, find_offsets };

/// Also the threads of a block.
inline constexpr int digit_values = 1 << tuning::digit_bits;
inline constexpr int radix_warps = digit_values / warp_size;
constexpr int radix_keys_per_thread(int item_bytes) {
  return item_bytes <= 4 ? 2 * tuning::keys_per_thread : tuning::keys_per_thread;
}

// Shared memory holds a block's scans, each digit's target, each warp's counts, then a tile.
inline constexpr int radix_targets = radix_warps * sizeof(i64);
inline constexpr int radix_counts = radix_targets + digit_values * sizeof(i64);
inline constexpr int radix_tile = radix_counts + radix_warps * digit_values * sizeof(u32);

// Scratch memory holds a u64 for each pass's tickets, for each pass's digits, then for each tile's.
inline constexpr int most_radix_passes = 64 / tuning::digit_bits;
inline constexpr int radix_totals = 2 * most_radix_passes * sizeof(u64);
inline constexpr int radix_tiles = radix_totals + most_radix_passes * digit_values * sizeof(u64);

template <class Word>
struct SortArrays {
  Word keys;
  /// As a source, 0 stands for the keys' positions.
  Word payloads;
};

template <class Word>
struct RadixArguments {
  /// Its one row.
  SortRows<Word> rows;
  Word step;
  Word pass;
  Word passes;
  SortArrays<Word> source;
  SortArrays<Word> target;
  Word progress;
  Word progress_bytes;
  /// For a keyed stage: where each bin starts, and if bins are ranks, their number and their keys.
  Word bins;
  Word offsets;
  Word distinct_count;
  Word distinct_keys;
};

}  // namespace sf

// The arguments of the ragged and keyed kernels, and the layouts that they share with their
// planners. The planners fill arguments as `Word`s; kernels read `i64`s.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf {

/// The end of a segment counts as this many elements when work is shared out: it reads an offset
/// and writes a result.
inline constexpr int segment_weight = 2;

/// The path through all elements and segment ends is cut into `parts` of `part_length`. Each column
/// has `tree_nodes` nodes at `carries`, its parts first, and a u32 counter for each further node.
template <class Word>
struct RaggedArguments {
  Word segments;
  Word columns;
  Word parts;
  Word part_length;
  /// A position at which every access has its `alignment`.
  Word aligned_position;
  Word carries;
  Word node_bytes;
  Word tree_nodes;
  Word counters;
  /// Whether this launch only merges the carries that the one before it left.
  Word merges;
  /// Unchecked offsets may hold fewer `elements`. Parts then shrink toward `shortest_part`, so that
  /// there are still `wanted_parts`.
  Word elements;
  Word wanted_parts;
  Word shortest_part;
};

/// Keyed kernels cut the elements into parts. A block takes consecutive parts of `width` columns.
template <class Word>
struct KeyedWalkArguments {
  /// Where the first part starts: an aligned position, at or before 0.
  Word origin;
  Word part_length;
  Word columns;
  Word width;
};

template <class Word>
struct KeyedArguments {
  KeyedWalkArguments<Word> walk;
  /// Blocks that share a column.
  Word groups;
  /// Their partial results, or the cells that they add to.
  Word results;
  /// At which the last block finds out that it is to finish the bins, or 0 if another launch does.
  Word counter;
  /// Whether this is that launch.
  Word finishes;
};

template <class Word>
struct ExtractArguments {
  KeyedWalkArguments<Word> walk;
  Word keys;
  Word payloads;
};

enum class PartitionStep { count, scan, scatter, find_offsets };

inline constexpr int digit_bits = 8;
/// Also the threads of a block.
inline constexpr int digit_values = 1 << digit_bits;
/// Keys per thread and tile. A digit's average run then fills two sectors.
inline constexpr int partition_batch = 16;

/// Shared memory holds sums over the block, each digit's target, each warp's counts, then a tile.
inline constexpr int partition_warps = digit_values / 32;
inline constexpr int partition_targets_offset = partition_warps * sizeof(i64);
inline constexpr int partition_counts_offset =
    partition_targets_offset + digit_values * sizeof(i64);
inline constexpr int partition_tile_offset =
    partition_counts_offset + partition_warps * digit_values * sizeof(u32);

/// `counts` has, for each digit, an i64 per share of the keys and one for their total.
template <class Word>
struct PartitionArguments {
  Word step;
  Word size;
  Word share;
  Word shares;
  Word shift;
  Word keys;
  Word payloads;
  Word moved_keys;
  Word moved_payloads;
  Word counts;
  Word bins;
  Word offsets;
};

}  // namespace sf

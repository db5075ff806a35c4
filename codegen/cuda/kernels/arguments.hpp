// The regular kernels' own arguments. The selector fills them as `Word`s; kernels read `i64`s.
#pragma once

namespace sf {

// The shape of an arena: see arena.cuh.
inline constexpr int arena_row_bytes = 256;
/// Records that a thread may hold at once, when nothing is unrolled. The tests of every kernel
/// family pass with 12.
inline constexpr int arena_slots = 20;

template <class Word>
struct ManySegmentArguments {
  Word segments;
  Word segments_per_block;
};

/// A *team* of 2^team_bits threads takes one segment. Each of its warps takes `warp_length`
/// consecutive elements.
template <class Word>
struct SmallSegmentArguments {
  Word segments;
  Word length;
  Word team_bits;
  Word warp_length;
};

/// A segment has `parts` blocks, a counter at the start of its `counter_bytes`, and a partial
/// result per part.
template <class Word>
struct LargeSegmentArguments {
  Word length;
  Word parts;
  Word warp_length;
  Word partials;
  Word counters;
  Word counter_bytes;
};

/// A segment has `parts` groups of 2^group_bits lanes.
template <class Word>
struct ElementwiseArguments {
  Word segments;
  Word parts;
  Word group_bits;
  Word part_length;
};

/// A block takes `part_length` rows of `tile_columns` segments, `tile_rows` rows at a time. Each
/// such tile has room for 2 * `parts` rows of partial results, and as many u32 counters.
template <class Word>
struct ColumnArguments {
  Word segments;
  Word length;
  Word tile_columns;
  Word tile_rows;
  Word tiles;
  Word parts;
  Word part_length;
  Word partials;
  Word counters;
};

}  // namespace sf

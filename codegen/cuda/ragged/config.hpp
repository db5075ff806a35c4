// Ragged: the *merge path* passes each element and each segment's end, in order. Equal partitions
// of it go to about a card's worth of workers, so the plan needs the totals and nothing about
// lengths. See Merrill and Garland, "Merge-Based Parallel Sparse Matrix-Vector Multiplication" (SC
// 2016). Here a fixed tree takes the place of their fix-up pass, so any monoid keeps its order and
// its bits.
//
//   warps.cuh  A warp per partition. One launch.
//   rows.cuh   A thread per partition and vector of columns, where rows are contiguous or the state
//              is too large for shared memory. A second launch merges the carries.
//
// In a scan, a worker first reduces what it has of its last segment, and looks back for what
// precedes its first. So only long segments are read twice, and a warp finds those in the cache.
//
// Config:
//   by_rows          the kernel is that of rows.cuh
//   count, vector    a thread loads `count` elements of a column at a time; vectors run along the
//                    elements, or `by_rows` across the columns
//   has_columns      there is more than one
//   finishes         the end of a segment stores or reports something
//   numbers_columns  a segment's number also counts the columns, of which the kernel then sees one
#pragma once

#include "codegen/cuda/primitives/config.hpp"

namespace sf {

/// A point on the merge path, after this many segments have ended and before this element.
struct Coordinate {
  i64 segment;
  i64 position;
};

/// The shared memory of one warp of warps.cuh: a tile's head flags, then its running values.
struct WarpMemory {
  int count;
  int vector;
  bool reduces;
  bool uses_segment;
  int local_bytes;

  /// A lane's consecutive elements. If nothing is folded, lanes take turns and fill whole sectors.
  constexpr int consecutive() const { return reduces ? count : vector; }
  /// A flag is the number of its segment, if the map needs that.
  constexpr int flag_bytes() const { return uses_segment ? 4 : 1; }
  /// From one lane's flags to the next's. Padded, where they would share banks.
  constexpr int flag_pitch() const {
    const int own = stored_bytes(consecutive() * flag_bytes());
    return own + (own > vector_bytes ? vector_bytes : 0);
  }
  constexpr int locals() const { return count / consecutive() * warp_size * flag_pitch(); }
  /// Transposed and padded, so that neither lanes nor neighbouring elements share banks.
  constexpr int local_pitch() const { return reduces ? (warp_size + 1) * local_bytes : 0; }
  constexpr int bytes() const {
    return (locals() + count * local_pitch() + vector_bytes - 1) / vector_bytes * vector_bytes;
  }
};

/// For short.cuh, which has no merge path. A group takes one column of one segment.
template <class Word>
struct ShortArguments {
  Word groups;
  Word columns;
};

template <class Word>
struct RaggedArguments {
  Word segments;
  Word columns;
  Word partitions;
  Word partition_length;
  /// A position at which every access has its `alignment`.
  Word aligned_position;
  /// Of each tree of carries.cuh, with the partitions first, and the arrays that hold them.
  Word nodes;
  Word leading_partials;
  Word leading_segments;
  Word carries;
  /// A u32 for each node that is not a partition.
  Word counters;
  /// Whether this launch only merges the carries that the one before it left.
  Word merges;
  /// Unchecked offsets may hold fewer `elements`. Partitions then shrink toward
  /// `shortest_partition`, so that there are still `wanted_partitions`.
  Word elements;
  Word wanted_partitions;
  Word shortest_partition;
  LookBackArguments<Word> look_back;
};

}  // namespace sf

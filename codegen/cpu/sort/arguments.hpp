// How the host cuts a sort into tasks. The planner and the kernel both include this file.
#pragma once

#include "codegen/common/kernels/sort.hpp"

namespace sf {

enum class SortPass {
  /// One task empties the list of pieces.
  clear,
  /// A task sorts some rows, and lists the pieces of those that are too long for it.
  rows,
  /// A task partitions one piece into the buckets of its row.
  pieces,
  /// A task sorts one bucket of all pieces.
  buckets,
  /// A task gives a long row's zeros and NaNs their bits, or completes its quantile.
  finish
};

template <class Word>
struct SortTasks {
  SortRows<Word> rows;
  Word pass;
  /// Of the pass over rows: a task takes whole copies, or else a tile of one's keys and segments.
  Word copies_per_task;
  Word tiles_per_copy;
  Word tile_size;
  /// A longer row is cut into pieces, none longer.
  Word piece_length;
  /// The items of each of a task's two buffers.
  Word capacity;
  /// Scratch memory: two counts, then the pieces; and their items.
  Word pieces;
  Word piece_bytes;
  Word most_pieces;
  Word items;
  Word most_items;
};

/// Before a piece's bucket starts, and before the first piece.
inline constexpr int piece_header_bytes = 128;
/// Whole registers are read and written, so each array of items has this many more.
inline constexpr int spare_items = 272;
/// A segment's end takes as long as so many keys.
inline constexpr int segment_weight = 8;

}  // namespace sf

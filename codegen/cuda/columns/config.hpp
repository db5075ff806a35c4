// Columns: lanes run across the segments, which are the columns of a matrix, and step down its
// rows. Larsen and Henriksen (FHPC 2017) transpose to reach this layout; here it is the input's
// own.
//
// A block takes a partition of the rows of a *panel* of adjacent columns. It has a grid of
// accumulators, `block_rows` by `panel_columns`, of which a thread holds `vector` adjacent ones.
// Those of a column are combined in shared memory, and the blocks of a panel through partial
// results, in a tree whose nodes go to the last to arrive.
//
// In a scan, accumulators take consecutive rows. They reduce them, those of a column are scanned in
// shared memory after a look-back, and each then scans its rows from the cache.
//
// Config:
//   vector, unroll
//   ordered   an accumulator takes consecutive rows, instead of every `block_rows`-th
//   flat      the panel is the whole width, and a vector may go on into the next row. Modelled: 33%
//             for the sums of 3 columns of bytes
//   staged    a scan's panel is the whole width, and its partition passes through shared memory.
//             Modelled: 95% for 3 columns of floats
//   combines  a column has several accumulators or blocks; several blocks need a single phase
//   scan_lanes  the lanes that scan one column's accumulators, and look back for it
#pragma once

#include "codegen/cuda/primitives/config.hpp"

namespace sf {

/// A panel has room for this many rows of partial results per partition, and as many u32 counters.
inline constexpr int nodes_per_partition = 2;

/// A panel's trees for looking back: one for each group of lanes in the warps that scan its
/// columns.
template <class Count>
constexpr Count column_trees(Count columns, int lanes) {
  const int groups = warp_size / lanes;
  return (columns + groups - 1) / groups * groups;
}

template <class Word>
struct ColumnArguments {
  Word segments;
  Word length;
  Word panel_columns;
  Word block_rows;
  Word panels;
  Word partitions;
  Word partition_length;
  Word accumulator_rows;
  Word partials;
  Word counters;
  /// Where staged accesses start in shared memory.
  Word staging;
  LookBackArguments<Word> look_back;
};

}  // namespace sf

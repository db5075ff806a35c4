// Columns: lanes run across the segments, which are the columns of a matrix, and step down its
// rows. Larsen and Henriksen (FHPC 2017) transpose to reach this layout; here it is the input's
// own.
//
// A block takes a partition of the rows of a *panel* of adjacent columns. It has a grid of
// accumulators, `block_rows` by `panel_columns`, of which a thread holds `vector` adjacent ones.
// Those of a column are combined in shared memory, and the blocks of a panel through partial
// results, in a tree whose nodes go to the last to arrive.
//
// Config:
//   vector, unroll
//   ordered   an accumulator takes consecutive rows, instead of every `block_rows`-th
//   flat      the panel is the whole width, and a vector may go on into the next row. Modelled: 33%
//             for the sums of 3 columns of bytes
//   combines  a column has several accumulators or blocks; several blocks need a single phase
#pragma once

namespace sf {

/// A panel has room for this many rows of partial results per partition, and as many u32 counters.
inline constexpr int nodes_per_partition = 2;

template <class Word>
struct ColumnArguments {
  Word segments;
  Word length;
  Word panel_columns;
  Word block_rows;
  Word panels;
  Word partitions;
  Word partition_length;
  Word partials;
  Word counters;
};

}  // namespace sf

// How the host cuts a keyed stage into tasks. The planner and the kernel both include this file.
#pragma once

#include "codegen/cpu/primitives/strip_arguments.hpp"

namespace sf {

enum class KeyedPass {
  /// A task folds all elements of some strips.
  whole,
  /// A task folds one tile into a table, or sorts it by bucket.
  summarise,
  /// A task takes one bucket of bins from each tile in turn.
  merge
};

template <class Integer>
struct KeyedArguments {
  Integer pass;
  /// The elements of this round.
  Integer begin;
  Integer end;
  Integer tile_length;
  Integer tiles;
  /// Scratch memory holds the totals of earlier rounds, then the tiles.
  Integer tiles_offset;
  Integer tile_bytes;
  /// Where a tile's table or entries start. Before them is where each of its buckets does.
  Integer data_offset;
  /// A bucket has 2^shift bins.
  Integer bucket_shift;
  Integer buckets;
  /// Each strip is a problem of its own.
  StripArguments<Integer> strips;
  Integer strips_per_task;
  /// The `WritePolicy` of entries.
  Integer cached_bits;
};

/// The room for a tile's window, before its buckets.
inline constexpr int tile_header_bytes = 16;

}  // namespace sf

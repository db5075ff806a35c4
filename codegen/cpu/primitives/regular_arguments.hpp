// How the host cuts a regular stage into tasks. Planners and kernels both include this file.
#pragma once

#include "codegen/cpu/primitives/chain_arguments.hpp"

namespace sf {

/// A task folds one *tile* of the elements of each of several groups of segments.
template <class Integer>
struct RegularArguments {
  Integer groups;
  Integer groups_per_task;
  Integer tasks_per_tile;

  // A tile is several whole runs, or part of one run.
  Integer runs;
  Integer tiles;
  Integer tile_runs;
  Integer tile_length;
  Integer tiles_per_run;

  // The prefetch distance, along one of the axes.
  Integer prefetch_elements;
  Integer prefetch_runs;
  Integer prefetch_segments;

  // The workspace holds transposed chunks, saved values and the kernel's own data.
  Integer saved_offset;
  Integer saved_capacity;
  Integer own_offset;

  /// The most steps in a chunk, and the runs that share one where the lanes are interleaved.
  Integer chunk_steps;
  Integer chunk_runs;
  /// For columns: the groups of a strip, and the rows that each takes before the next has its turn.
  /// A tiled task has so many rows.
  Integer strip_groups;
  Integer rows_at_once;
  /// 1 for the second pass, which folds the partial results of tiles.
  Integer folds_partials;
  ChainArguments<Integer> chain;
};

/// The most that one lane's transposed chunk of an access takes, and the largest record in one.
inline constexpr int transposed_bytes = 512;
inline constexpr int most_transposed_record_bytes = 64;

}  // namespace sf

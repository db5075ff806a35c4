// How the host cuts a regular stage into tasks. Both sides include this file.
#pragma once

namespace sf {

/// A task folds one *tile* of elements for each of several groups of segments.
template <class Integer>
struct Schedule {
  Integer groups;
  Integer groups_per_task;
  Integer tasks_per_tile;

  // A tile is several whole runs, or a piece of one run.
  Integer runs;
  Integer tiles;
  Integer tile_runs;
  Integer tile_length;
  Integer tiles_per_run;

  // How far ahead to prefetch: the sum of these steps.
  Integer lead_elements;
  Integer lead_runs;
  Integer lead_segments;

  // The workspace holds transposed blocks, then outboxes, kept values and the kernel's own data.
  Integer outbox_offset;
  Integer kept_offset;
  Integer own_offset;
  Integer own_bytes;

  /// The elements that a lane folds at a time, when it has a segment or a piece of one to itself.
  Integer block_length;
  /// The runs that share a chunk, when the lanes run along them.
  Integer chunk_runs;
  /// The groups that the column kernel walks together.
  Integer strip_groups;
  Integer pass;
};

/// With several tiles there is a `finish` pass, and an atomic finish starts with `clear`.
enum class Pass { clear, fold, finish };

/// The most that one lane's block of an access takes, and the largest record that goes in blocks.
inline constexpr int block_bytes = 512;
inline constexpr int most_staged_bytes = 64;

/// An outbox holds a chunk (128 steps of 16 lanes) of the largest records that use one.
inline constexpr int most_boxed_bytes = 8;
inline constexpr int outbox_bytes = 128 * 16 * most_boxed_bytes + 256;

}  // namespace sf

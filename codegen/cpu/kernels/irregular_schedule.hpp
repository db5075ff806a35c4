// How the host cuts ragged and keyed stages into tasks. Both sides include this file.
#pragma once

namespace sf {

/// Ragged tiles are as small as it takes to have this many, within the schedule's bounds.
inline constexpr int wanted_tiles = 256;
/// Past this many, tiles grow instead, which bounds the scratch memory.
inline constexpr int most_tiles = 1 << 14;

template <class Integer>
struct RaggedSchedule {
  /// Pass 2p runs phase p on each tile, and pass 2p + 1 joins the pieces of its giant segments.
  Integer pass;
  Integer tiles;
  /// Unchecked offsets may hold fewer.
  Integer most_elements;
  /// Sizes and totals count elements plus segments.
  Integer least_tile_size;
  Integer most_tile_size;
  /// See `StripColumns`.
  Integer strips;
  Integer strip_columns;
  /// The room for one piece's states in one phase.
  Integer state_bytes;
  /// How far ahead the column kernel prefetches.
  Integer lead_rows;

  constexpr Integer tile_size(Integer total) const {
    const Integer wanted = total / wanted_tiles;
    const Integer bounded = wanted < least_tile_size  ? least_tile_size
                            : wanted < most_tile_size ? wanted
                                                      : most_tile_size;
    return total / most_tiles < bounded ? bounded : total / most_tiles + 1;
  }
};

/// The room for where a piece is, before its states.
inline constexpr int piece_header_bytes = 64;

/// A batch has at most this many registers of segments, and of elements.
inline constexpr int batch_groups = 64;
inline constexpr int batch_vectors = 128;
/// The registers that follow a batch's list of segments, and those of a plane, padding included.
inline constexpr int list_padding = 4;
inline constexpr int plane_vectors = batch_vectors + 35;

/// A segment of up to this many registers keeps values from one phase to the next.
inline constexpr int kept_segment_vectors = 2048;

enum class KeyedPass {
  /// A task folds all elements of some strips.
  whole,
  /// A task folds one tile into a table, or sorts it by bucket.
  summarise,
  /// A task takes one bucket of bins from each tile in turn.
  merge
};

template <class Integer>
struct KeyedSchedule {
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
  /// Each strip of columns is a problem of its own: see `StripColumns`.
  Integer strips;
  Integer strip_columns;
  Integer strips_per_task;
  /// The `WritePolicy` of entries.
  Integer cached_bits;
};

/// The room for a tile's kind and window, before its buckets.
inline constexpr int tile_header_bytes = 16;

}  // namespace sf

// How the host cuts a ragged stage into tasks. The planner and the kernels both include this file.
#pragma once

#include "codegen/cpu/primitives/chain_arguments.hpp"
#include "codegen/cpu/primitives/strip_arguments.hpp"
#include "codegen/cpu/tuning.hpp"

namespace sf {

template <class Integer>
struct RaggedArguments {
  /// Pass 2p runs phase p on each tile, and pass 2p + 1 joins the partial results of split
  /// segments.
  Integer pass;
  Integer tiles;
  /// Unchecked offsets may hold fewer.
  Integer most_elements;
  /// Sizes and totals count elements plus segments.
  Integer least_tile_size;
  Integer most_tile_size;
  /// Past this many, tiles grow instead.
  Integer most_tiles;
  StripArguments<Integer> strips;
  /// The room for one partial result in one phase.
  Integer state_bytes;
  ChainArguments<Integer> chain;

  constexpr Integer tile_size(Integer total) const {
    const Integer wanted = total / tuning::wanted_tiles;
    const Integer bounded = wanted < least_tile_size  ? least_tile_size
                            : wanted < most_tile_size ? wanted
                                                      : most_tile_size;
    return total / most_tiles < bounded ? bounded : total / most_tiles + 1;
  }
};

/// The room for a partial result's range, before its states.
inline constexpr int partial_header_bytes = 64;
/// The registers of a staging array, with room to read a chunk past the end of a batch.
inline constexpr int staging_registers = tuning::batch_registers + 35;
/// Those of a saved value's array. The spare one keeps the arrays in different cache sets.
inline constexpr int saved_registers = tuning::most_saved_registers + 1;

}  // namespace sf

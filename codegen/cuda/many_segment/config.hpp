// Many-segment: one thread folds a whole segment, in order, as a single chunk. It is the sequential
// strategy of Larsen and Henriksen, "Strategies for Regular Segmented Reductions on GPU" (FHPC
// 2017), with staging in shared memory in place of their transposed copy.
//
// The segments of a block lie back to back in each packed access. The block copies those bytes to
// shared memory as one range, so every load has 16 bytes whatever the length and the address.
// Per-element outputs go the same way back. Other accesses are read in place.
//
// Config: `vector` divides the length; `length` is the length, or 0 to read it at run time.
#pragma once

#include "codegen/cuda/primitives/config.hpp"

namespace sf {

/// Whether a per-element access passes through shared memory.
constexpr bool is_staged(bool is_memory, bool is_packed) { return is_memory && is_packed; }

template <class Word>
struct ManySegmentArguments {
  Word segments;
  /// A multiple of `line_bytes`, so that each staged access starts a line.
  Word segments_per_block;
};

}  // namespace sf

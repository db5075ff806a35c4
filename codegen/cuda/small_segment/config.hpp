// Small-segment: a group of threads, up to a block, runs every phase of one segment. It is the
// strategy of that name in Larsen and Henriksen, "Strategies for Regular Segmented Reductions on
// GPU" (FHPC 2017), except that a thread takes several vectors, and groups reduce by shuffles and
// not by a segmented scan.
//
// Config: that of primitives/range_fold.hpp, `repeats` if a block goes on to further segments, and
// the `cluster` of blocks that share a segment, if one cannot hold it from phase to phase.
#pragma once

namespace sf {

/// A group has 2^group_bits threads of each block. Each of its warps takes `warp_length`
/// consecutive elements.
template <class Word>
struct SmallSegmentArguments {
  Word segments;
  Word length;
  Word group_bits;
  Word warp_length;
  /// For clusters: a state for each block and phase.
  Word partials;
};

}  // namespace sf

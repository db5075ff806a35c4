// Elementwise: nothing is reduced, so each group of lanes maps one tile by itself. Its `Config` is
// that of primitives/range_fold.hpp.
#pragma once

namespace sf {

/// A segment has `tiles` tiles, and each a group of 2^group_bits lanes.
template <class Word>
struct ElementwiseArguments {
  Word segments;
  Word tiles;
  Word group_bits;
  Word tile_length;
};

}  // namespace sf

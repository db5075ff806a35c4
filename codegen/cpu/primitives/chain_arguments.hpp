// Where the tiles of a scan pass on their totals. Planners and kernels both include this file.
#pragma once

namespace sf {

template <class Integer>
struct ChainArguments {
  /// Of all chains together. 0 if no tile depends on another.
  Integer tiles;
  /// In a tile's total.
  Integer states;
  /// In scratch memory, a total for each tile. In the workspace, two.
  Integer totals_offset;
  Integer carries_offset;
};

/// The counters hold the next ticket, and from here on a flag for each tile.
inline constexpr int chain_flags_offset = 64;

}  // namespace sf

// Splits a program into those that an accumulator runs.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace segfold::ir {

/// A number that is the same in every chunk: an extent of an argument, or a scalar's bits.
struct Setting {
  static constexpr int scalar = -1;

  std::uint32_t parameter = 0;
  int axis = scalar;
  /// Whether the host must know it. Any other scalar that is needed later is kept.
  bool sets_shape = true;
};

/// One field of an argument that is not chunked and is needed later, or the offsets of Segments.
struct Kept {
  std::uint32_t parameter = 0;
  std::uint64_t field = 0;

  auto operator<=>(const Kept&) const = default;
};

/// The *state* is a list of arrays. `start`, `merge` and `finish` take the settings and the kept
/// arguments first. Saved accumulators hold those three lists, so their order and meaning are part
/// of that format.
struct Split {
  /// The whole program, renumbered.
  Program whole;
  std::vector<Setting> settings = {};
  std::vector<Kept> kept = {};
  /// Whether the result of no chunks takes more than the program to know.
  bool needs_arguments = false;
  /// Whether the extents of the state depend on the chunks. `add` then takes only the state of no
  /// chunks.
  bool grows = false;

  /// No results: only the parameters, and what one chunk's must satisfy.
  Program arguments = {};
  /// Gives the state of no chunks. Its last parameter, an empty array, only names the device.
  Program start = {};
  /// From a chunk's arguments and a state to the next state.
  Program add = {};
  /// From two states, the earlier first, to one.
  Program merge = {};
  /// From a state to the results.
  Program finish = {};
};

/// Throws an `Error` with the reason if the program cannot be split along these parameters.
Split split(const Program& program, const std::vector<int>& chunked);

}  // namespace segfold::ir

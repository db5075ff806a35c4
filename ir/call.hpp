// Everything about one call that a plan may depend on.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "segfold/types.hpp"

namespace segfold::ir {

/// A plan for unchecked offsets has to serve the most that they could span, and its size grows with
/// that. This is more elements than any device holds.
inline constexpr std::int64_t most_unchecked_span = std::int64_t{1} << 42;

/// An argument or a result. For `Segments` it describes the offsets.
struct Operand {
  std::array<std::int64_t, max_rank> extents{};
  std::array<std::int64_t, max_rank> strides{};  // in bytes
  int misalignment = 0;                          // the address modulo 16
  /// A scalar's bits, if a shape depends on it.
  std::uint64_t value = 0;

  Type offset_type = Type::i64;
  /// Unchecked offsets may be anything. `first` is then 0, and `last` the caller's element count.
  bool checked = true;
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// They are unchecked, and the length of a `concat` rests on their running from 0 to `last`.
  bool must_cover = false;

  /// The elements that the segments hold, or could.
  std::int64_t span() const { return checked ? last - first : std::min(last, most_unchecked_span); }
};

struct Call {
  std::vector<Operand> arguments;
  std::vector<Operand> results;
};

}  // namespace segfold::ir

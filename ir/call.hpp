// Everything about one call that a plan may depend on.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/symbolic.hpp"
#include "segfold/types.hpp"

namespace segfold::ir {

/// A plan for unchecked offsets has to serve the most that they could span, and its size grows with
/// that. This is more elements than any device holds.
inline constexpr std::int64_t most_unchecked_span = std::int64_t{1} << 42;

/// A sum of lengths stops here, so that it cannot overflow. No such rows can be stored or visited.
inline constexpr std::int64_t most_total = std::int64_t{1} << 61;

/// What the host knows of the offsets of some `Segments`.
struct Offsets {
  Type type = Type::i64;
  /// Unchecked offsets may be anything. `first` is then 0, and `last` the most that they may be.
  bool checked = true;
  Size first = 0;
  Size last = 0;
  /// No segment has more elements.
  Size longest = most_total;

  /// The elements that the segments hold, or could.
  Size span() const { return checked ? last - first : smaller(last, most_unchecked_span); }
};

/// An argument or a result. For `Segments` it describes the array of offsets.
struct Operand {
  std::array<Size, max_rank> extents{};
  std::array<Size, max_rank> strides{};  // in bytes
  int misalignment = 0;                  // the address modulo 16
  /// A scalar's bits, if a shape depends on it.
  Size value = 0;
  Offsets offsets = {};
};

/// An output that starts at the address of an argument. It is that very view, or is refused.
struct Alias {
  int argument;
  int result;
};

struct Call {
  std::vector<Operand> arguments;
  std::vector<Operand> results;
  /// Of the sizes, unless all are constants.
  std::shared_ptr<Tape> tape = nullptr;
  std::vector<Alias> aliases = {};
};

}  // namespace segfold::ir

// Everything about one call that a plan may depend on.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "segfold/types.hpp"

namespace segfold::ir {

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
};

struct Call {
  std::vector<Operand> arguments;
  std::vector<Operand> results;
};

}  // namespace segfold::ir

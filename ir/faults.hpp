// The errors that only a run can find.
#pragma once

#include <cstdint>
#include <string_view>

namespace segfold::ir {

enum class FaultKind : std::uint8_t {
  unknown = 1,
  index,
  key,
  slice,
  unequal_lengths,
  negative_length,
  excess_length,
  capacity,
  decreasing_offsets,
  span,
  total,
  fraction,
};

/// What the one number that comes with a fault is.
enum class Culprit : std::uint8_t { none = 0, value = 1, row = 3 };

/// Where in a program a fault arises. Its bits say it all, so an error needs no table, and the
/// program may be gone by the time that it is raised.
struct FaultSite {
  FaultKind kind = FaultKind::unknown;
  Culprit culprit = Culprit::none;
  /// From `operation_number`. With 0 the kind's usual operation is named.
  std::uint8_t operation = 0;
  /// From 1: the argument that the fault goes back to, or for `capacity` the output. 0 is none.
  std::uint16_t operand = 0;

  /// Never 0, and odd if there is a culprit.
  std::uint32_t bits() const;
  static FaultSite from_bits(std::uint32_t bits);
  bool operator==(const FaultSite&) const = default;
};

/// 0 for a name that is not the language's.
std::uint8_t operation_number(std::string_view name);

[[noreturn]] void raise_fault(FaultSite site, std::int64_t culprit = 0);

}  // namespace segfold::ir

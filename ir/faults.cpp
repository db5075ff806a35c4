#include "ir/faults.hpp"

#include <algorithm>
#include <array>

#include "ir/call.hpp"
#include "ir/fail.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {
namespace {

/// Those that check something on the device. The primitives follow them.
constexpr auto operations = std::to_array<std::string_view>({"",
                                                             "append",
                                                             "broadcast",
                                                             "exclusive_scan",
                                                             "filter",
                                                             "gather",
                                                             "iota",
                                                             "map",
                                                             "reduce",
                                                             "reduce_by_index",
                                                             "reshape",
                                                             "scan",
                                                             "scatter",
                                                             "segmented_reduce",
                                                             "segmented_scan",
                                                             "segments_from_lengths",
                                                             "slice",
                                                             "split",
                                                             "stack",
                                                             "sort",
                                                             "argsort",
                                                             "top_k",
                                                             "quantile",
                                                             "group_by",
                                                             "unique"});

struct Wording {
  std::string_view operation;
  /// The culprit goes between these two, if it is a value.
  std::string_view subject;
  std::string_view problem;
  std::string_view advice;
};

Wording wording_of(FaultKind kind) {
  static_assert(most_unchecked_span == std::int64_t{1} << 42);
  switch (kind) {
    case FaultKind::index:
      return {"gather", "index", "is out of range", "Keep it out with select or filter"};
    case FaultKind::key:
      return {"reduce_by_index", "key", "is out of range",
              "Keys must be at least 0 and less than the number of bins"};
    case FaultKind::slice:
      return {"slice", "beginning or end", "is out of range", "Both must lie from 0 to the length"};
    case FaultKind::unequal_lengths:
      return {"map", "length", "disagrees with another", "Pass arrays of one length"};
    case FaultKind::negative_length:
      return {"iota", "length", "is out of range", "It must not be negative"};
    case FaultKind::excess_length:
      return {"split", "length", "is out of range", "It must not exceed that of its array"};
    case FaultKind::capacity:
      return {"into", "result's index", "is out of range", "Pass a larger output"};
    case FaultKind::decreasing_offsets:
      return {"concat", "unchecked offsets", "decrease", "Offsets must not decrease"};
    case FaultKind::span:
      return {"segments", "span", "of the unchecked offsets is past the limit of 2^42",
              "Use device.segments(offsets)"};
    case FaultKind::fraction:
      return {"quantile", "fraction", "is out of range", "It must lie from 0 to 1"};
    case FaultKind::total:
      return {"reduce", "total length", "of its ranges is past the limit of 2^42",
              "Split the call"};
    default:
      return {"gather, slice or map", "index or length", "is out of range",
              "Keep it out with select or filter"};
  }
}

}  // namespace

std::uint32_t FaultSite::bits() const {
  return std::uint32_t{operand} << 16 | std::uint32_t{operation} << 8 | std::uint32_t(kind) << 2 |
         std::uint32_t(culprit);
}

FaultSite FaultSite::from_bits(std::uint32_t bits) {
  return {FaultKind(bits >> 2 & 63), Culprit(bits & 3), std::uint8_t(bits >> 8),
          std::uint16_t(bits >> 16)};
}

std::uint8_t operation_number(std::string_view name) {
  const auto named = std::ranges::find(operations, name) - operations.begin();
  if (named < std::ssize(operations)) return named;
  const auto primitive =
      std::ranges::find(primitives(), name, &PrimitiveInfo::name) - primitives().begin();
  return primitive < std::ssize(primitives()) ? named + primitive : 0;
}

void raise_fault(FaultSite site, std::int64_t culprit) {
  auto [operation, subject, problem, advice] = wording_of(site.kind);
  if (site.operation >= operations.size()) {
    operation = primitives()[site.operation - operations.size()].name;
  } else if (site.operation != 0) {
    operation = operations[site.operation];
  }
  fail("{}: the {}{} {}{}{}, so that call's outputs are unspecified. {}", operation, subject,
       site.culprit == Culprit::value ? fmt::format(" {}", culprit) : "", problem,
       site.culprit == Culprit::row ? fmt::format(" in row {}", culprit) : "",
       site.operand == 0
           ? ""
           : fmt::format(" (see {} {})", site.kind == FaultKind::capacity ? "output" : "argument",
                         site.operand),
       advice);
}

}  // namespace segfold::ir

// The words that the printer and the parser share. docs/text-form.md has the grammar.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/program.hpp"

namespace segfold::ir::text {

/// Each version only adds operations. A program is printed in the lowest that holds it.
inline constexpr int version = 2;
/// 64 bytes for each of the most nodes that a program may have.
inline constexpr std::size_t max_bytes = std::size_t{64} * max_nodes;

/// In the order of `Requirement::Kind`.
inline constexpr std::array<std::string_view, 6> requirement_names = {
    "equal_extents", "non_negative", "slice_in_range", "segments_fit", "bins_hold_keys", "at_most"};

/// How an operation spells the `index` and `immediate` of its node. Empty where it has none.
struct Attributes {
  std::string_view index = {};
  std::string_view immediate = {};
  std::array<std::string_view, 2> flags = {};  // the bits of `index`, lowest first
};

Attributes attributes_of(Op op);

/// Whether its first operand is Segments. Those of a parameter are written as `input=` instead.
inline bool takes_segments(Op op) { return op >= Op::segment_begin && op <= Op::segments_last; }

/// Reads back bit for bit.
std::string print_literal(Literal literal);
std::optional<Literal> parse_literal(std::string_view word, Type type);

/// In double quotes, on one line, and without control characters.
std::string quoted(std::string_view text);

}  // namespace segfold::ir::text

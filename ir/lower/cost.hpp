// The one cost model, in rough instructions, and the one rule for storing or recomputing.
#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace segfold::ir {

/// Work of this many instructions per element is stored rather than repeated: about what writing
/// an element and reading it back costs.
inline constexpr int costly = 16;

/// The longest inner reduction that is unrolled. Its loads then become accesses of whole records.
inline constexpr std::int64_t short_length = 64;
/// From this length on, a row that an index picks is read with wide loads, by a stage of its own.
inline constexpr std::int64_t least_row_length = 16;

/// Of one node without its operands. A loop's body is not counted.
int own_cost(const Node& node);

/// Whether a lowered value is worth storing, if those that are `given` cost nothing.
bool is_costly(const Graph& graph, Id value, const std::function<bool(Id)>& given);

}  // namespace segfold::ir

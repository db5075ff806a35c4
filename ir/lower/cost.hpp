// The one cost model, in rough instructions, and the one rule for storing or recomputing.
#pragma once

#include <functional>

#include "ir/graph.hpp"

namespace segfold::ir {

/// Work of this many instructions per element is stored rather than repeated: about what writing
/// an element and reading it back costs.
inline constexpr int costly = 16;

/// Of one node without its operands. A loop's body is not counted.
int own_cost(const Node& node);

/// Whether a lowered value is worth storing, if those that are `given` cost nothing.
bool is_costly(const Graph& graph, Id value, const std::function<bool(Id)>& given);

}  // namespace segfold::ir

// What back ends may assume of a lowered monoid, and how its float sums stay accurate.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace segfold::ir {

/// For each member of the state, the operator that `combine` applies to that member alone.
std::vector<std::optional<Primitive>> operators_of(const Graph& graph, Id monoid);

/// Declared so, or made of such operators.
bool is_commutative(const Graph& graph, Id monoid);

/// The monoid with a state that does not drift, however long a chain of `combine` gets: an f32 sum
/// is kept in f64, and an f64 sum with its rounding error. Chunks still sum in the narrow type.
Id widen(Graph& graph, Id monoid);

}  // namespace segfold::ir

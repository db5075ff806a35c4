// What back ends may assume of a lowered monoid, and how its float sums stay accurate.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace segfold::ir {

/// For each member of the state, the operator that `combine` applies to that member alone.
std::vector<std::optional<Primitive>> operators_of(const Graph& graph, Id monoid);

/// The identity of a member that is a float sum. Kernels add it any number of times, or never,
/// which decides the sign of a sum of -0, so every result must add it once more.
std::optional<Id> start_of_float_sum(const Graph& graph, Id monoid, std::size_t member);

/// Whether the bits of a result may depend on how its elements are grouped.
bool may_round(const Graph& graph, Id monoid);

/// Declared so, or made of such operators that do not round, so that any order gives the same bits.
bool is_commutative(const Graph& graph, Id monoid);

/// The *summation depth* is the most steps and combines that one element passes through.
inline constexpr std::int64_t unbounded_depth = std::numeric_limits<std::int64_t>::max();

/// The monoid with a state that does not drift at such a depth. Where it would, an f32 sum is
/// kept in f64, and an f64 sum with its rounding error. Chunks still sum in the narrow type.
Id widen(Graph& graph, Id monoid, Size depth = unbounded_depth);

}  // namespace segfold::ir

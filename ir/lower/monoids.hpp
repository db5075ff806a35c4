// Making and rewriting lowered monoids.
#pragma once

#include "ir/lower/scalars.hpp"

namespace segfold::ir {

/// `add` or `bit_or` on each member, from zero.
Id operator_monoid(Graph& graph, Primitive primitive, const std::vector<Type>& types);

/// A sum of lengths that stops at `most_total`. It rewrites `length` so that a negative one is 0.
Id total_monoid(Graph& graph, Id& length);

/// Whether its chunk fold asks where elements stand, as that of `argmax` does.
bool uses_positions(const Graph& graph, Id monoid);

/// Returns the monoid without its chunk fold. `elements`, which stand at `index`, become states.
Id unchunked(Graph& graph, Id monoid, Ids& elements, Id index);

/// Returns a monoid that skips the elements where `active` is false, and rewrites those for it.
/// `index` counts the active ones.
Id masked(Graph& graph, Id monoid, Ids& elements, Id active, Id index);

}  // namespace segfold::ir

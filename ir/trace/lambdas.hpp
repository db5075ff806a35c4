// Functions of scalars, as monoids and loops hold them.
#pragma once

#include "ir/trace/tracer.hpp"

namespace segfold::ir {

using Types = std::vector<Type>;

Id trace_tuple(const Tracer& tracer, const dynamic::Values& items);
/// Calls `body` once, on a list of values for each list of types in `signature`.
Id trace_lambda(const Tracer& tracer, const std::vector<Types>& signature,
                const std::function<dynamic::Values(const std::vector<dynamic::Values>&)>& body);
/// `member` once for each of `like`, with its type and its position as the index.
dynamic::Values members(const Tracer& tracer, Node member, const dynamic::Values& like);

}  // namespace segfold::ir

// Calls in which a result is written to the very memory of an argument.
#pragma once

#include <functional>

#include "codegen/launch.hpp"
#include "ir/stage.hpp"

namespace segfold::codegen {

/// Whether the stage is a map that stores over an argument that it reads, and reads each such
/// argument only at the place that it then stores.
bool maps_in_place(const ir::Graph& graph, const ir::Stage& stage, const ir::Call& call);

/// Plans a call so that no launch reads what another place or an earlier launch has overwritten.
/// An argument for which that cannot be shown is first copied to scratch memory.
Executable plan_around_aliases(
    const ir::Program& program, ir::Call call,
    const std::function<Executable(const ir::Program&, const ir::Call&)>& plan);

}  // namespace segfold::codegen

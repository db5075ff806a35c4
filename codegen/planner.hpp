#pragma once

#include "codegen/launch.hpp"
#include "codegen/target.hpp"
#include "ir/call.hpp"
#include "ir/program.hpp"

namespace segfold::codegen {

/// Lowers a program for one call, and selects the kernels of each stage. A pure function.
Executable plan(const ir::Program& program, const ir::Call& call, const Target& target,
                const Options& options);

}  // namespace segfold::codegen

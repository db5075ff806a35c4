// What the host cannot know of unchecked offsets, a launch verifies before the call's stages.
#pragma once

#include "codegen/launch.hpp"
#include "codegen/target.hpp"
#include "ir/call.hpp"

namespace segfold::codegen {

/// Adds a stage for each argument that needs one. Most need none.
void add_offset_checks(const ir::Call& call, const Target& target, Executable& executable);

}  // namespace segfold::codegen

// The parts of the CPU's selector. `select` and `fuses` are declared in codegen/stage_info.hpp.
#pragma once

#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cpu {

StagePlan select_ragged(const StageInfo& info, const Cpu& cpu, const Options& options);
StagePlan select_keyed(const StageInfo& info, const Cpu& cpu, const Options& options);

}  // namespace segfold::codegen::cpu

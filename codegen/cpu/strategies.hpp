// The planners, one in each strategy's folder. Each is correct for any layout, unless it says not.
#pragma once

#include "codegen/cpu/regular_plan.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_many_segment(const CpuStage& stage);
/// `blocks_runs` is for one phase that commutes, where the runs of neighbouring segments lie side
/// by side.
StagePlan plan_small_segment(const CpuStage& stage, bool blocks_runs);
/// With a `width` above 1, it is for so many narrow columns: see `plan_columns`.
StagePlan plan_large_segment(const CpuStage& stage, int width = 1);
StagePlan plan_columns(const CpuStage& stage);
/// Only for a stage that suits it.
StagePlan plan_tiled(const CpuStage& stage);
bool suits_tiling(const CpuStage& stage);
/// For a stage that neither reduces nor scans.
StagePlan plan_elementwise(const CpuStage& stage);
StagePlan plan_ragged(const CpuStage& stage);
StagePlan plan_keyed(const CpuStage& stage);
StagePlan plan_groups(const CpuStage& stage);

}  // namespace segfold::codegen::cpu

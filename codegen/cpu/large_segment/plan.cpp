#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_large_segment(const CpuStage& stage, int width) {
  RegularPlan plan(stage, "cpu/large_segment/kernel.hpp", "large_segment", width);
  plan.share_lanes(width, 1);
  plan.kernel.config.emplace_back("single_chunk", false);
  if (!stage.info.total.reduces && stage.info.total_scan.commutative)
    plan.arguments.chunk_steps = tuning::elementwise_steps;
  plan.splits = stage.has_one_phase();
  plan.split(ceil_divide(stage.task_elements, width), plan.arguments.groups);
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_large_segment(const CpuStage& stage, int width) {
  RegularPlan plan(stage, "cpu/large_segment/kernel.hpp", "large_segment", width);
  plan.share_lanes(width, 1);
  plan.kernel.config.emplace_back("single_chunk", false);
  if (!stage.info.total.reduces && stage.info.total_scan.commutative)
    plan.arguments.chunk_steps = tuning::elementwise_steps;
  plan.splits = stage.has_one_phase();
  // A tile hands a register of states to another core. With longer tiles, the variance and argmax
  // of 2^20 floats take 10% less time.
  const int growth =
      stage.info.total.scans ? 1 : stage.bytes(&PhaseInfo::state) / tuning::light_partial_bytes;
  const Size tile =
      larger(stage.task_elements,
             smaller(stage.task_elements * growth, stage.length * width / tuning::enough_tasks));
  plan.split(ceil_divide(tile, width), plan.arguments.groups);
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

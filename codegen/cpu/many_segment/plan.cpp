#include <algorithm>

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {

StagePlan plan_many_segment(const CpuStage& stage) {
  RegularPlan plan(stage, "cpu/many_segment/kernel.hpp", "many_segment", stage.lanes);
  auto& arguments = plan.arguments;
  const int word_steps = plan.use_blocked_chunks();
  const bool is_fixed =
      stage.lanes > 1 && stage.run_length <= std::min(tuning::longest_fixed_length,
                                                      tuning::most_fixed_bytes / plan.widest_bytes);
  const auto fixed_length = static_cast<int>(is_fixed ? stage.run_length.specialise() : 0);
  const bool is_unrolled =
      fixed_length > 0 && fixed_length * stage.element_cost <= tuning::most_unrolled_cost;
  plan.kernel.config.insert(
      plan.kernel.config.end(),
      {{"fixed_length", fixed_length}, {"unroll", is_unrolled ? fixed_length : word_steps}});
  plan.depth = plan.saved_registers = stage.length;
  plan.pairs = stage.lanes > 1 && stage.run_length > 1;

  const bool across = stage.main != nullptr && stage.main->segment_step() == Step::unit;
  const Size group_bytes =
      stage.lanes * stage.main_bytes * (across ? 1 : larger(stage.run_length, 1));
  // A group too large for the cache is left to the hardware's prefetcher.
  if (group_bytes <= stage.cpu.l2_bytes / 4) {
    RegularPlan::prefetch(tuning::burst_prefetch_bytes + group_bytes, group_bytes,
                          {{arguments.prefetch_runs, 1, across ? 1 : stage.runs},
                           {arguments.prefetch_segments, stage.lanes}});
  }
  // Runs that are transposed stay whole, since their chunks are read in address order.
  const bool splits_runs =
      stage.transposed_inputs == 0 && !stage.info.total.writes_elements && !is_fixed;
  plan.split(ceil_divide(stage.task_elements, stage.lanes), arguments.groups,
             splits_runs ? stage.length : stage.runs);
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

#include <bit>

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {
namespace {

/// Gives each task a strip of groups, and returns the runs that it takes at once across that.
int block_runs(RegularPlan& plan) {
  const CpuStage& stage = plan.stage;
  auto& arguments = plan.arguments;
  const Size run_bytes = stage.run_length * stage.main_bytes;
  const Size strip = plan.strip_groups(
      plan.own_bytes, ceil_divide(tuning::most_strip_span, stage.lanes * run_bytes),
      stage.length / tuning::least_blocked_tile);
  const Size strip_segments = smaller(stage.inner, strip * stage.lanes);
  arguments.groups_per_task = strip;
  plan.own_bytes *= strip;
  plan.splits = true;
  plan.split(larger(ceil_divide(stage.task_elements, strip_segments), tuning::least_blocked_tile),
             ceil_divide(arguments.groups, strip));

  const Size runs = stage.runs <= tuning::most_memory_streams
                        ? stage.runs
                        : ceil_divide(tuning::runs_at_once_bytes, strip_segments * run_bytes);
  // The steps of the runs that are taken at once, then a combine for each such turn.
  plan.depth = smaller(runs, stage.runs) * ceil_divide(stage.run_length, stage.lanes) +
               ceil_divide(stage.runs, runs) + arguments.tiles +
               2 * std::bit_width(unsigned(stage.lanes));
  arguments.prefetch_elements = arguments.prefetch_runs = arguments.prefetch_segments = 0;
  RegularPlan::prefetch(
      tuning::prefetch_bytes, runs * run_bytes,
      {{arguments.prefetch_segments, 1, strip_segments}, {arguments.prefetch_runs, runs}});
  return static_cast<int>(runs.specialise());
}

}  // namespace

StagePlan plan_small_segment(const CpuStage& stage, bool blocks_runs) {
  RegularPlan plan(stage, "cpu/small_segment/kernel.hpp", "small_segment", stage.lanes);
  plan.share_lanes(1, stage.lanes);
  plan.own_bytes = stage.lanes * CpuStage::bytes(stage.info.total.state, stage.lanes);
  const int runs_at_once = blocks_runs ? block_runs(plan) : 0;
  const bool single_chunk =
      blocks_runs ? plan.accumulators() == 1 && plan.arguments.tiles_per_run == 1 &&
                        runs_at_once * (stage.run_length / stage.lanes + 1) <= max_chunk
                  : !stage.ordered && stage.runs == 1 && stage.length >= stage.lanes &&
                        stage.length <= max_chunk * stage.lanes;
  plan.kernel.config.insert(plan.kernel.config.end(),
                            {{"runs_at_once", runs_at_once}, {"single_chunk", single_chunk}});
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

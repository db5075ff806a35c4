#include <algorithm>

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {
namespace {

bool moves_with_columns(const Access& access) {
  return access.per_element && access.segment_step() != Step::none;
}

/// The registers of accumulators that a block may have.
Size most_ways(const CpuStage& stage) {
  const int registers = stage.cpu.vector_bytes == 64 ? 32 : 16;
  const int fitting = registers * tuning::tiled_eighths / 8 * stage.cpu.vector_bytes /
                      CpuStage::bytes(stage.info.total.local, stage.lanes);
  return smaller(fitting, tuning::most_unrolled_cost / (stage.element_cost + 1));
}

}  // namespace

bool suits_tiling(const CpuStage& stage) {
  const Layout& layout = stage.info.layout;
  const PhaseInfo& phase = stage.info.total;
  if (layout.segment_extents.size() < 2 || layout.element_extents.size() > 1 ||
      !stage.has_one_phase() || phase.scans || phase.gathers || phase.writes_elements ||
      stage.lanes == 1 || std::ranges::none_of(layout.accesses, moves_with_columns))
    return false;
  const auto is_of_a_row_or_a_column = [](const Access& access) {
    return !moves_with_columns(access) || access.segment_strides.end()[-2] == 0;
  };
  return std::ranges::all_of(layout.accesses, is_of_a_row_or_a_column) &&
         layout.segment_extents.end()[-2] >= tuning::least_tiled_rows &&
         2 * stage.inner >= stage.lanes && stage.length > tuning::most_unblocked_rows &&
         most_ways(stage) >= 2;
}

StagePlan plan_tiled(const CpuStage& stage) {
  RegularPlan plan(stage, "cpu/columns/tiled.hpp", "tiled", stage.lanes);
  const auto ways = static_cast<int>(most_ways(stage).specialise());
  const auto registers = static_cast<int>(stage.strip_registers(ways >= 16 ? 4 : 2).specialise());
  const int rows = std::min(ways / registers, tuning::most_block_rows);
  plan.kernel.config.insert(plan.kernel.config.end(), {{"rows", rows}, {"registers", registers}});

  const Size all_rows = stage.info.layout.segment_extents.end()[-2];
  const Size strips = stage.groups(registers * stage.lanes) / all_rows;
  const int columns = registers * stage.lanes;
  const Size worth_a_task = ceil_divide(stage.task_elements, stage.length * columns);
  const Size shared_out = all_rows * strips / tuning::enough_tasks;
  const Size band =
      clamp(larger(worth_a_task, shared_out), tuning::least_band_rows, tuning::most_band_rows);
  const Size band_rows = round_up(ceil_divide(all_rows, ceil_divide(all_rows, band)), rows);
  plan.arguments.rows_at_once = band_rows;
  plan.tasks = strips * ceil_divide(all_rows, band_rows);
  plan.split(
      larger(ceil_divide(stage.task_elements, band_rows * columns), tuning::least_blocked_tile),
      *plan.tasks, ceil_divide(tuning::enough_tasks, *plan.tasks));

  plan.depth = stage.length;
  plan.own_bytes = band_rows * registers * stage.bytes(&PhaseInfo::state);
  for (const Access& access : stage.info.layout.accesses) {
    if (moves_with_columns(access)) plan.own_bytes += max_chunk * columns * access.bytes;
  }
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

#include <algorithm>

#include "codegen/cpu/strategies.hpp"

namespace segfold::codegen::cpu {
namespace {

/// Whether several rows of the columns fit one register, and may be read as a flat array.
bool has_narrow_columns(const CpuStage& stage) {
  const auto flat_or_shared = [&](const Access& access) {
    return !access.per_element || access.segment_step() == Step::none ||
           (access.segment_step() == Step::unit &&
            access.element_strides.back() == stage.inner * access.bytes);
  };
  return stage.inner > 1 && 2 * stage.inner <= stage.lanes && !stage.ordered &&
         stage.info.total_scan.commutative &&
         std::ranges::all_of(stage.info.layout.accesses, flat_or_shared);
}

}  // namespace

StagePlan plan_columns(const CpuStage& stage) {
  const bool gathers_rows = !stage.info.rows_across.empty();
  if (!gathers_rows && stage.length <= tuning::most_unblocked_rows) return plan_many_segment(stage);
  if (!gathers_rows && has_narrow_columns(stage))
    return plan_large_segment(stage, static_cast<int>(stage.inner.specialise()));

  RegularPlan plan(stage, "cpu/columns/kernel.hpp", "columns", stage.lanes);
  auto& arguments = plan.arguments;
  const PhaseInfo& total = stage.info.total;
  const Problem& problem = plan.problem.emplace(print_problem(
      stage.info, {.depth = stage.length, .scan_depth = stage.length, .lanes_hold_columns = true}));
  const int local_bytes = stage.bytes(&PhaseInfo::local);
  const int state_bytes = stage.bytes(&PhaseInfo::state);
  // A prefix has a state and two locals.
  const int prefix_bytes = total.scans ? state_bytes + 2 * local_bytes + 16 : 1;
  const int group_bytes =
      8 * stage.lanes * (problem.segment_members + 1) + local_bytes + state_bytes + prefix_bytes;
  plan.kernel.config.emplace_back("group_bytes", group_bytes);
  plan.kernel.config.emplace_back("gathers_rows", gathers_rows);
  // Several phases read a strip again, so it should stay in the cache. What the inner loop does not
  // touch only has to be bounded.
  const Size cached_groups =
      stage.cpu.l2_bytes / 2 / (stage.length * stage.lanes * stage.main_bytes);
  Size widest = smaller(stage.has_one_phase() ? stage.inner : cached_groups,
                        tuning::most_strip_workspace_bytes / group_bytes);
  // A scan takes short rows whole, in tiles. Long ones make enough strips, which need no tiles.
  const Size row_bytes = stage.inner * stage.main_bytes;
  const bool scans_strips =
      total.scans && row_bytes >= tuning::enough_tasks * tuning::least_scanned_strip_bytes;
  if (total.scans) {
    const Size bytes =
        scans_strips ? smaller(row_bytes / tuning::enough_tasks, tuning::most_scanned_strip_bytes)
                     : row_bytes;
    widest = smaller(widest, smaller(ceil_divide(bytes, stage.lanes * stage.main_bytes),
                                     tuning::most_combined_records / stage.lanes));
  }
  const Size strip = plan.strip_groups(local_bytes, widest, stage.length / tuning::least_tile_rows);
  const Size strip_columns = smaller(stage.inner, strip * stage.lanes);
  arguments.strip_groups = strip;
  arguments.groups_per_task = round_up(arguments.groups_per_task, strip);
  plan.own_bytes = strip * group_bytes + 3 * 64;  // each array starts on a cache line
  plan.splits = stage.has_one_phase();
  if (!scans_strips)
    plan.split(larger(ceil_divide(stage.task_elements, strip_columns),
                      total.scans ? tuning::least_scanned_rows : tuning::least_tile_rows),
               ceil_divide(arguments.groups, strip));

  // Two rows at a time halve the traffic of accumulators that are not in the first-level cache.
  const Size rows = strip * local_bytes > tuning::narrow_strip_bytes
                        ? 2
                        : ceil_divide(tuning::rows_at_once_bytes, strip_columns * stage.main_bytes);
  arguments.rows_at_once = strip == 1
                               ? arguments.chunk_steps
                               : rows * (total.local.bytes() > tuning::narrow_local_bytes ? 2 : 1);
  // Rows that are gathered have no order in memory to keep.
  if (gathers_rows) arguments.rows_at_once = tuning::gather_prefetch_rows;
  // A write combiner takes adjacent records only.
  if (total.scans && total.writes_elements && strip > 1)
    arguments.rows_at_once =
        strip_columns == stage.inner
            ? clamp(tuning::scanned_block_bytes / (strip_columns * stage.main_bytes), 1, max_chunk)
            : 1;
  RegularPlan::prefetch(
      tuning::prefetch_bytes, stage.main_bytes,
      {{arguments.prefetch_segments, 1, strip_columns}, {arguments.prefetch_elements, 1}});
  return plan.finish();
}

}  // namespace segfold::codegen::cpu

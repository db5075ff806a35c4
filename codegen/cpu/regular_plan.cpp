#include "codegen/cpu/regular_plan.hpp"

#include <algorithm>
#include <bit>

namespace segfold::codegen::cpu {
namespace {

bool is_paired(const PhaseInfo& phase) {
  const Size cost = phase.element_cost - phase.combine_cost;
  return !phase.scans && !phase.scatters && cost >= tuning::least_paired_cost &&
         cost <= tuning::most_paired_cost &&
         phase.item.packed_bytes(4) <= tuning::most_paired_item_bytes;
}

}  // namespace

RegularPlan::RegularPlan(const CpuStage& planned, std::string_view header, std::string_view name,
                         int group_size)
    : stage(planned), kernel{header, name, {{"group_size", group_size}}} {
  arguments.groups = stage.groups(group_size);
  const Size task_segments = ceil_divide(stage.task_elements, larger(stage.length, 1));
  arguments.groups_per_task = task_segments >= stage.segments
                                  ? arguments.groups
                                  : ceil_divide(task_segments, smaller(group_size, stage.inner));
  arguments.runs = arguments.tile_runs = stage.runs;
  arguments.tile_length = stage.run_length;
  arguments.tiles = arguments.tiles_per_run = 1;
  arguments.chunk_steps = max_chunk;
  for (const Access& access : stage.info.layout.accesses) {
    if (!access.per_element || access.role == Access::Role::induction ||
        access.bytes > sf::most_transposed_record_bytes)
      continue;
    narrowest_bytes = std::min(narrowest_bytes, access.bytes);
    widest_bytes = std::max(widest_bytes, access.bytes);
  }
}

void RegularPlan::split(Size tile_length, Size units, Size most_tiles) {
  if (!stage.has_one_phase()) return;
  Size tiles = smaller(stage.length / tile_length, most_tiles);
  if (!stage.info.total.scans) {
    tiles = smaller(tiles, tuning::most_tasks_with_partials / units);
  } else if (units >= tuning::enough_scans) {
    return;
  } else {
    // Few tiles wait for each other less often, but each must stay in the cache.
    const Size row_bytes = stage.info.layout.element_bytes() * ceil_divide(stage.segments, units);
    const Size cached = stage.cpu.l2_bytes / tuning::scanned_cache_share / larger(row_bytes, 1);
    tiles = smaller(tiles, larger(stage.length / larger(cached, 1), tuning::enough_scans / units));
  }
  if (tiles < 2) return;
  if (tiles <= stage.runs) {
    arguments.tile_runs = ceil_divide(stage.runs, tiles);
  } else {
    arguments.tile_runs = 1;
    // Tiles start on a cache line if their run does.
    arguments.tile_length = round_up(ceil_divide(stage.run_length, tiles / stage.runs), 64);
    arguments.tiles_per_run = ceil_divide(stage.run_length, arguments.tile_length);
  }
  arguments.tiles = ceil_divide(stage.runs, arguments.tile_runs) * arguments.tiles_per_run;
}

Size RegularPlan::strip_groups(Size group_bytes, Size widest, Size tiles) const {
  const Size shared_out = arguments.groups * larger(tiles, 1) / tuning::enough_tasks;
  const Size most = clamp(shared_out, tuning::narrow_strip_bytes / group_bytes,
                          tuning::wide_strip_bytes / group_bytes);
  return stage.strip_registers(larger(smaller(most, widest), 1));
}

void RegularPlan::prefetch(Size ahead, Size bytes, std::initializer_list<Loop> loops) {
  for (const Loop& loop : loops) {
    const Size trips = ceil_divide(ahead, larger(bytes, 1));
    if (&loop == loops.end() - 1 || loop.trips >= 2 * trips) {
      loop.distance = trips * loop.step;
      return;
    }
    bytes *= loop.trips;
  }
}

int RegularPlan::use_blocked_chunks() {
  arguments.chunk_steps = sf::transposed_bytes / std::bit_ceil(unsigned(widest_bytes));
  const int unroll = narrowest_bytes == 4 ? 1 : narrowest_bytes == 2 ? 2 : 4;
  return unroll * stage.element_cost <= tuning::most_unrolled_cost ? unroll : 1;
}

// A cheap step waits for the one before. With one accumulator, long rows take up to 43% longer.
int RegularPlan::accumulators() const {
  // A write combiner holds the chunk of one accumulator.
  if (stage.lanes == 1 || stage.ordered || stage.info.total.writes_elements ||
      stage.info.total.scans)
    return 1;
  const Size registers = stage.run_length / stage.lanes;
  const bool waits =
      stage.from_memory && stage.main_bytes >= 4 && stage.element_cost <= tuning::most_waiting_cost;
  int count = registers >= tuning::four_accumulators_from            ? 4
              : registers >= tuning::two_accumulators_from && !waits ? 2
                                                                     : 1;
  while (count > 1 && (count * stage.element_cost > tuning::most_round_cost ||
                       count * stage.info.total.local.bytes() > tuning::most_local_bytes))
    count /= 2;
  return count;
}

void RegularPlan::share_lanes(int width, int together) {
  const bool ordered = stage.ordered && stage.lanes > 1;
  const bool is_blocked = ordered || (!stage.info.total_scan.commutative && stage.lanes > 1);
  kernel.config.insert(kernel.config.end(), {{"ordered", ordered},
                                             {"accumulators", accumulators()},
                                             {"unroll", is_blocked ? use_blocked_chunks() : 1}});
  arguments.chunk_runs = larger(max_chunk / (stage.run_length / (stage.lanes / width) + 1), 1);
  if (width > 1) {
    depth = stage.length;
    return prefetch(tuning::prefetch_bytes, width * stage.main_bytes,
                    {{arguments.prefetch_elements, 1}});
  }
  const Size registers = stage.runs * ceil_divide(stage.run_length, stage.lanes);
  saved_registers = together * registers;
  pairs = stage.lanes > 1 && stage.run_length > stage.lanes;
  // In order, the lanes are combined after each chunk, and a run ends with up to two short ones.
  const Size joins =
      stage.ordered || is_blocked ? registers / arguments.chunk_steps + 2 * stage.runs : 2;
  depth = registers + joins * std::bit_width(unsigned(stage.lanes));

  const Layout& layout = stage.info.layout;
  int bytes = 0;
  for (const Access& access : layout.accesses) {
    if (access.per_element && access.role == Access::Role::input && !layout.is_shared(access))
      bytes += access.bytes;
  }
  bytes = std::max(bytes, stage.main_bytes);
  // The lanes' blocked chunks are read at once.
  const Size ahead =
      larger(tuning::prefetch_bytes, ordered ? 2 * stage.lanes * arguments.chunk_steps * bytes : 0);
  if (!stage.has_one_phase()) {
    prefetch(larger(ahead, together * stage.length * bytes), stage.length * bytes,
             {{arguments.prefetch_segments, 1}});
  } else if (stage.main != nullptr && stage.runs == 1 && layout.is_packed(*stage.main)) {
    prefetch(ahead, bytes, {{arguments.prefetch_elements, 1}});
  } else {
    prefetch(ahead, bytes,
             {{arguments.prefetch_elements, 1, stage.run_length},
              {arguments.prefetch_runs, 1, stage.runs},
              {arguments.prefetch_segments, 1}});
  }
}

StagePlan RegularPlan::finish() {
  const StageInfo& info = stage.info;
  // Values that would not stay in the cache are cheaper to compute again.
  const bool saves = info.saved_bytes > 0 && !info.total.scans && saved_registers > 0 &&
                     saved_registers <= stage.cpu.l2_bytes / 4 / stage.lanes / info.saved_bytes;
  if (!problem)
    problem = print_problem(info, {.depth = depth, .scan_depth = depth, .save_values = saves});
  kernel.config.insert(kernel.config.end(),
                       {{"splits", splits || arguments.tiles > 1},
                        {"paired_phases", pairs ? stage.phases_where(is_paired) : 0}});

  const Size accesses = std::ssize(info.layout.accesses);
  arguments.saved_offset = accesses * stage.lanes * sf::transposed_bytes;
  arguments.saved_capacity = saves ? saved_registers * stage.lanes : 0;
  // A lane holds a byte in a word.
  arguments.own_offset =
      arguments.saved_offset + round_up(arguments.saved_capacity * 4 * info.saved_bytes, 64);
  kernel.shared_bytes = arguments.own_offset + own_bytes;

  StagePlan plan;
  const auto add_pass = [&](Size tiles) {
    arguments.tasks_per_tile = tasks && arguments.folds_partials == 0
                                   ? *tasks
                                   : ceil_divide(arguments.groups, arguments.groups_per_task);
    kernel.blocks = arguments.tasks_per_tile * tiles;
    plan.launches.push_back(stage.launch(*problem, kernel, arguments));
  };
  const bool has_partials = info.total.reduces && arguments.tiles > 1;
  const Size group_bytes = CpuStage::bytes(info.total.state, stage.lanes) * arguments.tiles;
  if (has_partials) plan.scratch_bytes = arguments.groups * group_bytes;
  if (info.total.scans && arguments.tiles > 1) {
    arguments.chain =
        stage.chain(ceil_divide(arguments.groups, arguments.groups_per_task) * arguments.tiles,
                    arguments.groups_per_task, plan, kernel);
  }
  add_pass(arguments.tiles);
  if (has_partials) {
    arguments.folds_partials = 1;
    arguments.groups_per_task = ceil_divide(tuning::task_weight, group_bytes);
    add_pass(1);
  }
  return plan;
}

}  // namespace segfold::codegen::cpu

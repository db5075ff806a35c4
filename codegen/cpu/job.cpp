#include "codegen/cpu/job.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace segfold::codegen::cpu {
namespace {

/// A wider state gains nothing from registers, and takes long to compile for them.
constexpr int most_vector_state_bytes = 512;

// Work is weighed in bytes read from the cache, of which a core takes about 32 a cycle.
/// A vector instruction takes a third of a cycle.
constexpr double instruction_weight = 11;
/// About 2 µs: long enough to hide a task's set-up, short enough to balance.
constexpr double task_weight = 256 << 10;
/// Less than this is done before a second thread has woken.
constexpr double least_parallel_weight = 768 << 10;

constexpr double last_level_cache_bytes = 32 << 20;

bool overlaps_itself(const Layout& layout, const Access& access) {
  std::multimap<Size, Size> extents_by_stride;
  const auto add = [&](const auto& strides, const auto& extents) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] > 1) extents_by_stride.emplace(magnitude(strides[axis]), extents[axis]);
    }
  };
  add(access.segment_strides, layout.segment_extents);
  add(access.element_strides, layout.element_extents);
  Size reach = access.bytes;
  for (const auto& [stride, extent] : extents_by_stride) {
    if (stride < reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

/// Whether no byte is read twice, as it may be by two views of one array in a stencil.
bool reads_once(const StageInfo& info) {
  std::set<int> arrays;
  for (const Access& access : info.layout.accesses) {
    if (!access.per_element || access.role != Access::Role::input) continue;
    if (!arrays.insert(access.base.slot).second || overlaps_itself(info.layout, access))
      return false;
  }
  return info.phases.size() == 1;
}

}  // namespace

Job::Job(const StageInfo& stage, const Cpu& processor, const Options& given)
    : info(stage),
      cpu(processor),
      options(given),
      segments(info.layout.segment_count()),
      inner(info.layout.segment_extents.back()),
      length(info.layout.segment_length()),
      run_length(info.layout.run_length()),
      runs(length == 0 ? 0 : length / run_length) {
  for (const PhaseInfo& phase : info.phases) {
    state_bytes = std::max(state_bytes, phase.state.bytes());
    local_bytes = std::max(local_bytes, phase.local.bytes());
    element_cost += phase.element_cost * (phase.widest_bytes == 8 ? 2 : 1);
    reduces |= phase.reduces;
    writes_elements |= phase.writes_elements;
    combine_cost += phase.combine_cost;
    ordered |= phase.reduces && !phase.commutative;
  }
  lanes = state_bytes <= most_vector_state_bytes ? lanes_of(cpu) : 1;

  Real segment_bytes = 0;
  for (const Access& access : info.layout.accesses) {
    if (access.role == Access::Role::induction) continue;
    if (access.per_element && access.role == Access::Role::input) {
      transposed_inputs += access.segment_step() == Step::other;
      streamed_bytes += info.layout.is_shared(access) ? 0 : access.bytes;
    }
    if (!access.per_element) {
      segment_bytes += access.bytes;
    } else if (access.bytes <= sf::most_staged_bytes) {
      narrowest_bytes = std::min(narrowest_bytes, access.bytes);
      widest_bytes = std::max(widest_bytes, access.bytes);
    }
  }
  if (const Access* main = info.layout.largest_access()) main_bytes = main->bytes;

  const auto elements = Real(larger(length, 1));
  from_memory = Real(segments) * elements * main_bytes > last_level_cache_bytes;
  const Real weight = info.layout.element_bytes() + segment_bytes / elements +
                      Real(element_cost + 1) * instruction_weight / lanes;
  const Real total = weight * elements * Real(segments);
  const double scale = std::ldexp(1, options.grain);
  const Real task = total < least_parallel_weight * scale ? total : task_weight * scale;
  task_elements_ = (task / weight).truncated() + 1;
}

Size Job::groups(Size width) const { return segments / inner * ceil_divide(inner, width); }

Schedule Job::whole_segments(Size width) const {
  Schedule schedule = {};
  schedule.groups = groups(width);
  const Size task_segments = ceil_divide(task_elements(), larger(length, 1));
  schedule.groups_per_task = task_segments >= segments
                                 ? schedule.groups
                                 : ceil_divide(task_segments, smaller(width, inner));
  schedule.runs = schedule.tile_runs = runs;
  schedule.tile_length = run_length;
  schedule.tiles = schedule.tiles_per_run = 1;
  return schedule;
}

void Job::cut(Schedule& schedule, Size tile_length, Size most_tiles) const {
  if (info.phases.size() > 1 || most_tiles < 2) return;
  const Size tiles = smaller(length / tile_length, most_tiles);
  if (tiles < 2) return;
  if (tiles <= runs) {
    schedule.tile_runs = ceil_divide(runs, tiles);
  } else {
    schedule.tile_runs = 1;
    // Tiles start on a cache line if their run does.
    schedule.tile_length = round_up(ceil_divide(run_length, tiles / runs), 64);
    schedule.tiles_per_run = ceil_divide(run_length, schedule.tile_length);
  }
  schedule.tiles = ceil_divide(runs, schedule.tile_runs) * schedule.tiles_per_run;
}

StagePlan Job::launch(Design design) const {
  Schedule& schedule = design.schedule;
  // Values that would not stay in the cache are cheaper to compute again.
  const bool save_values = info.saved_bytes > 0 && design.kept_vectors > 0 &&
                           design.kept_vectors <= cpu.l2_bytes / 4 / lanes / info.saved_bytes;
  const Problem problem = print_problem(info, {.depth = design.chain, .save_values = save_values});

  const Size accesses = std::ssize(info.layout.accesses);
  schedule.outbox_offset = accesses * lanes * sf::block_bytes;
  schedule.kept_offset =
      schedule.outbox_offset + (writes_elements ? accesses * sf::outbox_bytes : 0);
  schedule.own_offset =
      schedule.kept_offset +
      (save_values ? round_up(design.kept_vectors * record_bytes(info.saved_bytes, lanes), 64) : 0);

  StagePlan stage_plan;
  const auto add_pass = [&](sf::Pass pass, Size groups_per_task, Size tiles) {
    Schedule of_pass = schedule;
    of_pass.pass = static_cast<std::int64_t>(pass);
    of_pass.groups_per_task = groups_per_task;
    of_pass.tasks_per_tile = ceil_divide(schedule.groups, groups_per_task);
    stage_plan.launches.push_back(
        make_launch(info, problem, cpu,
                    {.name = design.kernel,
                     .lanes = lanes,
                     .parameters = design.parameters,
                     .arguments = sizes_as_words(of_pass),
                     .tasks = of_pass.tasks_per_tile * tiles,
                     .workspace_bytes = schedule.own_offset + schedule.own_bytes,
                     .maps_once = design.maps_once,
                     .pairs = design.pairs,
                     .is_non_temporal = design.reads_steadily && from_memory && reads_once(info)}));
  };

  const Size group_bytes = record_bytes(state_bytes, lanes) * (design.atomic ? 1 : schedule.tiles);
  const Size finish_groups = ceil_divide(static_cast<std::int64_t>(4 * task_weight), group_bytes);
  if (design.atomic) add_pass(sf::Pass::clear, finish_groups, 1);
  add_pass(sf::Pass::fold, schedule.groups_per_task, schedule.tiles);
  if (design.atomic || (reduces && schedule.tiles > 1)) {
    add_pass(sf::Pass::finish, finish_groups, 1);
    stage_plan.scratch_bytes =
        design.atomic ? segments * record_bytes(state_bytes, 1) : schedule.groups * group_bytes;
  }
  stage_plan.finish = design.atomic ? Finish::atomic : Finish::tree;
  return stage_plan;
}

}  // namespace segfold::codegen::cpu

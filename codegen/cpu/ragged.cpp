// The ragged strategy: see kernels/ragged_tiles.hpp. The host never reads the offsets, so one plan
// serves every distribution of lengths.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/irregular.hpp"
#include "codegen/cpu/selector.hpp"

namespace segfold::codegen::cpu {
namespace {

// The smallest tile is done before a second thread has woken. The largest hides the cache misses of
// finding its cuts.
constexpr std::int64_t least_tile_floats = 1 << 15;
constexpr std::int64_t most_tile_floats = 1 << 19;
/// Keeps the states of a tile's pieces a small part of what it reads.
constexpr std::int64_t least_tile_size = 256;

/// A strip's accumulators should stay in registers, and its code small.
constexpr std::int64_t most_strip_vectors = 8;
constexpr std::int64_t most_strip_local_bytes = 64;
constexpr std::int64_t most_strip_cost = 256;

/// A map of about this many instructions takes as long as memory does.
constexpr std::int64_t least_busy_cost = 12;
/// More kept values would push a batch out of the cache.
constexpr std::int64_t most_kept_bytes = 32;

/// Covers the latency of memory at full speed. Measured on a Zen 5.
constexpr std::int64_t lead_bytes = 4096;

std::int64_t strip_vectors(const Job& job) {
  if (job.lanes == 1) return 1;
  const Size most = clamp(
      smaller(most_strip_local_bytes / job.local_bytes, most_strip_cost / (job.element_cost + 1)),
      1, most_strip_vectors);
  return strip_registers(job, most).specialise();
}

/// For unchecked offsets, enough for any total up to this one. Some may then be empty.
Size tile_count(const sf::RaggedSchedule<Size>& schedule, Size total, bool checked) {
  const auto tiles_of = [&](Size size) { return ceil_divide(total, size); };
  if (checked) return tiles_of(schedule.tile_size(total));
  const auto small = smaller(tiles_of(schedule.least_tile_size), sf::wanted_tiles + 1);
  return clamp(tiles_of(schedule.most_tile_size), small, sf::most_tiles);
}

/// See `BatchFolder::kept`. No value has more than one plane per byte, and a kept one has two.
Size batch_workspace(const Job& job, bool save_values) {
  const int item_bytes = job.info.total.item.bytes();
  const std::int64_t planes = item_bytes + (save_values ? 2 * job.info.saved_bytes : 0);
  const Size batch = planes * sf::plane_vectors * job.cpu.vector_bytes +
                     (sf::batch_groups + sf::list_padding) * state_size(job.info, job.lanes) + 64;
  if (!save_values || job.info.saved_bytes == 0) return batch;
  // A segment by itself uses the same room for its kept values.
  return larger(batch, sf::kept_segment_vectors * record_bytes(job.info.saved_bytes, job.lanes));
}

/// Whether an empty segment would leave no trace.
bool ignores_segments(const StageInfo& info) {
  return std::ranges::all_of(info.layout.accesses, &Access::per_element) &&
         !info.total.writes_segments;
}

/// The first phase whose map takes longer than its folds, or -1.
std::int64_t busy_phase(const StageInfo& info) {
  const auto busy = std::ranges::find_if(info.phases, [](const PhaseInfo& phase) {
    return phase.gathers || phase.writes_elements ||
           phase.element_cost - phase.combine_cost >= least_busy_cost;
  });
  return busy == info.phases.end() ? -1 : busy - info.phases.begin();
}

/// Fetching a plane costs more than a light map does, so one that makes more planes than it reads
/// is left to the folds. It has no gather, and so is safe on what lies past a segment's end.
bool holds_inputs(const StageInfo& info) {
  int plane_bytes = 0;
  for (const Access& access : info.layout.accesses) {
    if (!access.per_element) continue;
    for (const AccessField& field : access.fields) plane_bytes += std::max(size_of(field.type), 4);
  }
  const PhaseInfo& phase = info.phases.front();
  return info.phases.size() == 1 && busy_phase(info) < 0 && !phase.uses_segment &&
         plane_bytes < phase.item.bytes();
}

}  // namespace

StagePlan select_ragged(const StageInfo& info, const Cpu& cpu, const Options& options) {
  const Job job(info, cpu, options);

  const std::int64_t vectors = strip_vectors(job);
  const Size total = info.offsets->span() + info.layout.segment_extents.front();

  sf::RaggedSchedule<Size> schedule = {};
  schedule.strip_columns = smaller(vectors * job.lanes, job.inner);
  schedule.strips = strip_count(job, schedule.strip_columns);
  const auto size_for = [&](std::int64_t floats) {
    return larger(task_length(info, options, floats, schedule.strip_columns), least_tile_size);
  };
  schedule.most_elements = info.offsets->span();
  schedule.least_tile_size = size_for(least_tile_floats);
  schedule.most_tile_size = size_for(most_tile_floats);
  schedule.tiles = tile_count(schedule, total, info.offsets->checked);
  schedule.state_bytes = round_up(vectors * state_size(info, job.lanes), 64);
  schedule.lead_rows = ceil_divide(lead_bytes, schedule.strip_columns * job.main_bytes);

  const bool in_batches = job.inner == 1 && job.lanes > 1;
  const bool save_values = in_batches && info.saved_bytes <= most_kept_bytes;
  KernelCall call = {.name = "ragged_columns", .lanes = job.lanes, .parameters = {vectors}};
  if (in_batches)
    call = {.name = "ragged",
            .lanes = job.lanes,
            .parameters = {busy_phase(info), ignores_segments(info), holds_inputs(info)},
            .workspace_bytes = batch_workspace(job, save_values)};

  StagePlan stage_plan;
  stage_plan.strategy = Strategy::ragged;
  stage_plan.reason = fmt::format("tiles of {} elements and segment ends; the lanes hold {}",
                                  schedule.tile_size(total),
                                  in_batches ? "short segments, or share a long one" : "columns");
  const std::int64_t phases = std::ssize(info.phases);
  if (schedule.tiles > 1) {
    stage_plan.scratch_bytes = 2 * schedule.tiles * schedule.strips *
                               (sf::piece_header_bytes + phases * schedule.state_bytes);
  }
  const Problem problem = print_problem(info, {.save_values = save_values});
  for (; schedule.pass < (schedule.tiles > 1 ? 2 * phases : 1); schedule.pass += 1) {
    call.arguments = sizes_as_words(schedule);
    call.tasks = schedule.strips * (schedule.pass % 2 == 0 ? schedule.tiles : 1);
    stage_plan.launches.push_back(make_launch(info, problem, cpu, call));
  }
  return stage_plan;
}

}  // namespace segfold::codegen::cpu

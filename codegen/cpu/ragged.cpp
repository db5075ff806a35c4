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
Size batch_workspace(const Job& job, bool keep_values) {
  const int item_bytes = std::ranges::max(job.work.phases, {}, &PhaseFacts::item_bytes).item_bytes;
  const std::int64_t planes = item_bytes + (keep_values ? 2 * job.work.kept_bytes : 0);
  const Size batch = planes * sf::plane_vectors * job.cpu.vector_bytes +
                     (sf::batch_groups + sf::list_padding) * state_size(job.work, job.lanes) + 64;
  if (!keep_values || job.work.kept_bytes == 0) return batch;
  // A segment by itself uses the same room for its kept values.
  return larger(batch, sf::kept_segment_vectors * record_bytes(job.work.kept_bytes, job.lanes));
}

/// Whether an empty segment would leave no trace.
bool ignores_segments(const Work& work) {
  return std::ranges::all_of(work.layout.streams, &Stream::per_element) &&
         std::ranges::all_of(work.stage->phases, [](const ir::Phase& phase) {
           return phase.segment_fault == ir::no_node;
         });
}

/// The first phase whose map takes longer than its folds, or -1.
std::int64_t busy_phase(const Work& work) {
  const auto busy = std::ranges::find_if(work.phases, [](const PhaseFacts& phase) {
    return phase.gathers || phase.writes_elements ||
           phase.element_cost - phase.combine_cost >= least_busy_cost;
  });
  return busy == work.phases.end() ? -1 : busy - work.phases.begin();
}

/// Fetching a plane costs more than a light map does, so one that makes more planes than it reads
/// is left to the folds. It has no gather, and so is safe on what lies past a segment's end.
bool holds_inputs(const Work& work) {
  int plane_bytes = 0;
  for (const Stream& stream : work.layout.streams) {
    if (!stream.per_element) continue;
    for (const StreamField& field : stream.fields) plane_bytes += std::max(size_of(field.type), 4);
  }
  const PhaseFacts& phase = work.phases.front();
  return work.phases.size() == 1 && busy_phase(work) < 0 && !phase.uses_segment &&
         plane_bytes < phase.item_bytes;
}

}  // namespace

// A segment that fits a tile is read from memory once. Giants take a pass per phase, on all
// threads.
bool fuses_ragged(const ir::Range& /*range*/, const Cpu& /*cpu*/, const Options& /*options*/) {
  return true;
}

Selection select_ragged(Work& work, const Cpu& cpu, const Options& options) {
  const Job job(work, cpu, options);

  const std::int64_t vectors = strip_vectors(job);
  const Size total = work.offsets().span() + work.layout.segment_extents.front();

  sf::RaggedSchedule<Size> schedule = {};
  schedule.strip_columns = smaller(vectors * job.lanes, job.inner);
  schedule.strips = strip_count(job, schedule.strip_columns);
  const auto size_for = [&](std::int64_t floats) {
    return larger(task_length(work, options, floats, schedule.strip_columns), least_tile_size);
  };
  schedule.most_elements = work.offsets().span();
  schedule.least_tile_size = size_for(least_tile_floats);
  schedule.most_tile_size = size_for(most_tile_floats);
  schedule.tiles = tile_count(schedule, total, work.offsets().checked);
  schedule.state_bytes = round_up(vectors * state_size(work, job.lanes), 64);
  schedule.lead_rows = ceil_divide(lead_bytes, schedule.strip_columns * job.main_bytes);

  const bool in_batches = job.inner == 1 && job.lanes > 1;
  const bool keep_values = in_batches && work.kept_bytes <= most_kept_bytes;
  KernelCall call = {.name = "ragged_columns", .lanes = job.lanes, .parameters = {vectors}};
  if (in_batches)
    call = {.name = "ragged",
            .lanes = job.lanes,
            .parameters = {busy_phase(work), ignores_segments(work), holds_inputs(work)},
            .workspace_bytes = batch_workspace(job, keep_values)};

  Selection selection;
  selection.strategy = Strategy::ragged;
  selection.reason = fmt::format("tiles of {} elements and segment ends; the lanes hold {}",
                                 schedule.tile_size(total),
                                 in_batches ? "short segments, or share a long one" : "columns");
  const std::int64_t phases = std::ssize(work.phases);
  if (schedule.tiles > 1) {
    selection.scratch_bytes = 2 * schedule.tiles * schedule.strips *
                              (sf::piece_header_bytes + phases * schedule.state_bytes);
  }
  const Problem problem = print_problem(work, {.keep_values = keep_values});
  for (; schedule.pass < (schedule.tiles > 1 ? 2 * phases : 1); schedule.pass += 1) {
    call.arguments = words_of(schedule);
    call.tasks = schedule.strips * (schedule.pass % 2 == 0 ? schedule.tiles : 1);
    selection.launches.push_back(make_launch(work, problem, cpu, call));
  }
  return selection;
}

}  // namespace segfold::codegen::cpu

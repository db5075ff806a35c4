// The ragged strategy: see kernels/ragged_tiles.hpp. The host never reads the offsets, so one plan
// serves every distribution of lengths.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/irregular.hpp"
#include "codegen/cpu/job.hpp"
#include "codegen/cpu/selector.hpp"

namespace segfold::codegen::cpu {
namespace {

/// About 25 µs of work, of which finding the cuts and starting to prefetch take a twentieth.
constexpr std::int64_t tile_floats = 1 << 17;
/// Small inputs are cut finer, into this many tiles, to reach more threads. No tile is below
/// `least_tile_floats`, which are done before a second thread has woken.
constexpr std::int64_t wanted_tiles = 32;
constexpr std::int64_t least_tile_floats = 1 << 15;
/// Keeps the states of a tile's pieces a small part of what it reads.
constexpr std::int64_t least_tile_size = 256;

/// A strip's accumulators should stay in registers, and its code small.
constexpr std::int64_t most_strip_vectors = 8;
constexpr std::int64_t most_strip_local_bytes = 64;
constexpr std::int64_t most_strip_cost = 256;

/// Covers the latency of memory at full speed. Measured on a Zen 5.
constexpr std::int64_t lead_bytes = 4096;

std::int64_t strip_vectors(const Job& job) {
  if (job.lanes == 1) return 1;
  const std::int64_t most = std::clamp<std::int64_t>(
      std::min(most_strip_local_bytes / job.local_bytes, most_strip_cost / (job.element_cost + 1)),
      1, most_strip_vectors);
  const std::int64_t vectors = ceil_divide(job.inner, job.lanes);
  return ceil_divide(vectors, ceil_divide(vectors, most));
}

std::int64_t tile_size(const Job& job, std::int64_t total, std::int64_t columns) {
  const auto size_for = [&](std::int64_t floats) {
    return std::max(task_length(job.work, job.options, floats, columns), least_tile_size);
  };
  return std::clamp(total / wanted_tiles, size_for(least_tile_floats), size_for(tile_floats));
}

/// See `Batch::items`: the listed segments' states, then planes with room to read past their ends.
std::int64_t batch_workspace(const Job& job) {
  const int item_bytes = std::ranges::max(job.work.phases, {}, &PhaseFacts::item_bytes).item_bytes;
  return (sf::batch_vectors / 4 + 2) * state_size(job.work, job.lanes) +
         2 * sf::batch_vectors * record_bytes(item_bytes, job.lanes);
}

}  // namespace

// A segment that fits a tile is read from memory once. Giants take a pass per phase, on all
// threads.
bool fuses_ragged(const ir::Range& /*range*/, const Cpu& /*cpu*/, const Options& /*options*/) {
  return true;
}

Selection select_ragged(Work& work, const Cpu& cpu, const Options& options) {
  const Job job(work, cpu, options);
  const std::int64_t columns = kept_columns(work);
  const std::int64_t vectors = strip_vectors(job);
  const std::int64_t total = job.length + work.layout.segment_extents.front();

  sf::RaggedSchedule<std::int64_t> schedule = {};
  schedule.strip_columns = std::min(vectors * job.lanes, job.inner);
  schedule.strips = columns / job.inner * ceil_divide(job.inner, schedule.strip_columns);
  schedule.tile_size = tile_size(job, total, schedule.strip_columns);
  schedule.tiles = ceil_divide(total, schedule.tile_size);
  schedule.state_bytes = round_up(vectors * state_size(work, job.lanes), 64);
  schedule.lead_rows = ceil_divide(lead_bytes, schedule.strip_columns * job.main_bytes);

  const bool in_batches = columns == 1 && job.lanes > 1;
  KernelCall call = {.name = "ragged_columns", .lanes = job.lanes, .parameters = {vectors}};
  if (in_batches)
    call = {.name = "ragged", .lanes = job.lanes, .workspace_bytes = batch_workspace(job)};

  Selection selection;
  selection.strategy = Strategy::ragged;
  selection.reason =
      fmt::format("tiles of {} elements and segment ends; the lanes hold {}", schedule.tile_size,
                  in_batches ? "short segments, or share a long one" : "columns");
  const std::int64_t phases = std::ssize(work.phases);
  if (schedule.tiles > 1) {
    selection.scratch_bytes = 2 * schedule.tiles * schedule.strips *
                              (sf::piece_header_bytes + phases * schedule.state_bytes);
  }
  const Problem problem = print_problem(work, {});
  for (; schedule.pass < (schedule.tiles > 1 ? 2 * phases : 1); ++schedule.pass) {
    call.arguments = words_of(schedule);
    call.tasks = schedule.strips * (schedule.pass % 2 == 0 ? schedule.tiles : 1);
    selection.launches.push_back(make_launch(work, problem, cpu, call));
  }
  return selection;
}

}  // namespace segfold::codegen::cpu

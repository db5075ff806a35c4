// The constants here were measured on a Zen 5 with segfold-sweep.
#include "codegen/cpu/strategies.hpp"

#include <algorithm>
#include <bit>

namespace segfold::codegen::cpu {
namespace {

constexpr std::int64_t max_chunk = dynamic::ChunkFold::max_chunk;
/// How far ahead to prefetch steady reads, and those that come a group at a time. Swapping the two
/// costs up to 10%.
constexpr std::int64_t prefetch_bytes = 5 << 10;
constexpr std::int64_t burst_prefetch_bytes = 12 << 10;
/// Longer runs fill several registers each, so that knowing their length saves little.
constexpr std::int64_t longest_fixed_length = 48;
constexpr std::int64_t most_fixed_bytes = 192;
/// Instructions in an unrolled loop. More would only add to the compile time.
constexpr std::int64_t most_unrolled_cost = 320;
/// Enough tasks to keep a large machine busy to the end, and few enough partial results to fold.
constexpr std::int64_t most_tiled_tasks = 512;

/// A strip's accumulators should fit the first-level cache.
constexpr std::int64_t strip_state_bytes = 16 << 10;
/// So should the 2 to 4 rows that it folds at a time, and the next ones as they arrive.
constexpr std::int64_t strip_block_bytes = 16 << 10;
/// Rows in a tile of columns, so that writing its partial results costs about 1%.
constexpr std::int64_t least_tile_rows = 256;

std::int64_t block_length(const Job& job) {
  const auto bytes = std::bit_ceil(static_cast<std::uint64_t>(job.widest_bytes));
  return std::min(max_chunk, sf::block_bytes / static_cast<std::int64_t>(bytes));
}

/// Enough elements to fill a word, which makes the shifts that take it apart constants.
std::int64_t block_unroll(const Job& job) {
  const std::int64_t unroll = job.narrowest_bytes == 4 ? 1 : job.narrowest_bytes == 2 ? 2 : 4;
  return unroll * job.element_cost <= most_unrolled_cost ? unroll : 1;
}

/// A cheap step waits for the one before unless several run side by side.
std::int64_t accumulators(const Job& job) {
  // Each accumulator needs registers, and enough steps to repay closing it.
  constexpr std::int64_t most_round_cost = 96;
  constexpr std::int64_t most_local_bytes = 64;
  const std::int64_t vectors = job.run_length / job.lanes;
  // An outbox holds the chunk of one accumulator.
  if (job.lanes == 1 || job.ordered || job.writes_elements) return 1;
  std::int64_t count = vectors >= 256 ? 4 : vectors >= 24 ? 2 : 1;
  while (count > 1 &&
         (count * job.element_cost > most_round_cost || count * job.local_bytes > most_local_bytes))
    count /= 2;
  return count;
}

/// The whole runs that fit a chunk, when each step takes `advance` elements.
std::int64_t chunk_runs(const Job& job, std::int64_t advance) {
  return std::max<std::int64_t>(max_chunk / (job.run_length / advance + 1), 1);
}

/// `ordered` and `unroll` of `fold_along`.
std::vector<std::int64_t> along_parameters(const Job& job) {
  const bool ordered = job.ordered && job.lanes > 1;
  return {ordered, ordered ? block_unroll(job) : accumulators(job)};
}

/// Sets up lanes that run along segments, `together` of which go through one phase at a time.
Design along(const Job& job, const char* kernel, std::int64_t width, std::int64_t together) {
  Design design = {kernel, along_parameters(job), job.whole_segments(width)};
  Schedule& schedule = design.schedule;
  schedule.block_length = block_length(job);
  schedule.chunk_runs = chunk_runs(job, job.lanes);
  const std::int64_t vectors = job.runs * ceil_divide(job.run_length, job.lanes);
  design.kept_vectors = together * vectors;
  // In order, the lanes are combined after each block, and a run ends with up to two short ones.
  const std::int64_t joins = job.ordered ? vectors / schedule.block_length + 2 * job.runs : 2;
  design.chain = vectors + joins * std::bit_width(unsigned(job.lanes));

  std::int64_t lead = ceil_divide(prefetch_bytes, job.main_bytes);
  if (job.ordered)
    lead = std::max(lead, 2 * job.lanes * schedule.block_length);  // a block is read at once
  const Stream* main = job.work.layout.largest_stream();
  const bool flat = main != nullptr && job.runs == 1 && job.work.layout.is_packed(*main);
  if (job.work.phases.size() > 1 && job.length > 0) {
    schedule.lead_segments = std::max(together, ceil_divide(lead, job.length));
  } else if (flat || job.run_length >= 2 * lead || job.length == 0) {
    schedule.lead_elements = lead;
  } else {
    const std::int64_t runs = ceil_divide(lead, job.run_length);
    (job.runs > 2 * runs ? schedule.lead_runs : schedule.lead_segments) = runs;
  }
  return design;
}

bool wants_atomics(const Job& job) {
  return job.options.finish == Finish::atomic && job.reduces && job.work.phases.size() == 1;
}

/// One task per tile, where there are too few segments to go round.
void cut_segments(const Job& job, Design& design, std::int64_t width) {
  job.cut(design.schedule, ceil_divide(job.task_elements(), width),
          most_tiled_tasks / design.schedule.groups);
}

}  // namespace

Design many_segment(const Job& job) {
  const std::int64_t block = block_length(job);
  const bool fixed =
      job.run_length <= std::min(longest_fixed_length, most_fixed_bytes / job.widest_bytes) &&
      job.lanes > 1;
  const bool unrolled =
      fixed && job.run_length > 0 && job.run_length * job.element_cost <= most_unrolled_cost;
  Design design = {"many_segment",
                   {fixed ? job.run_length : 0, unrolled ? job.run_length : block_unroll(job)},
                   job.whole_segments(job.lanes)};
  design.schedule.block_length = block;
  design.chain = design.kept_vectors = job.length;

  const Stream* main = job.work.layout.largest_stream();
  const bool across = main != nullptr && main->segment_step() == Step::unit;
  const std::int64_t group_bytes =
      job.lanes * job.main_bytes * (across ? 1 : std::max<std::int64_t>(job.run_length, 1));
  // A group too large for the cache is left to the hardware's prefetcher.
  const std::int64_t lead =
      group_bytes <= job.cpu.l2_bytes / 4 ? ceil_divide(burst_prefetch_bytes, group_bytes) + 1 : 0;
  if (job.runs > 2 * lead && !across) {
    design.schedule.lead_runs = lead;
  } else {
    design.schedule.lead_segments = job.lanes * lead;
  }
  if (job.runs > 1) {
    job.cut(design.schedule, ceil_divide(job.task_elements(), job.lanes),
            std::min(job.runs, most_tiled_tasks / design.schedule.groups));
  }
  return design;
}

Design small_segment(const Job& job) {
  Design design = along(job, "small_segment", job.lanes, job.lanes);
  const bool one_chunk = job.runs == 1 && job.length <= max_chunk * job.lanes;
  design.parameters.push_back(one_chunk && !job.ordered);
  design.schedule.own_bytes = job.lanes * record_bytes(job.state_bytes, job.lanes);
  return design;
}

Design large_segment(const Job& job) {
  Design design = along(job, "large_segment", 1, 1);
  design.atomic = wants_atomics(job);
  design.parameters.insert(design.parameters.end(), {1, design.atomic});
  cut_segments(job, design, 1);
  return design;
}

Design elementwise(const Job& job) {
  Design design = along(job, "elementwise", 1, 1);
  design.parameters = {};
  design.maps_once = true;
  design.chain = 0;
  cut_segments(job, design, 1);
  return design;
}

bool has_narrow_columns(const Job& job) {
  const auto flat_or_shared = [&](const Stream& stream) {
    return !stream.per_element || stream.segment_step() == Step::none ||
           (stream.segment_step() == Step::unit &&
            stream.element_strides.back() == job.inner * stream.bytes);
  };
  return job.inner > 1 && 2 * job.inner <= job.lanes && !job.ordered &&
         std::ranges::all_of(job.work.layout.streams, flat_or_shared);
}

Design narrow_columns(const Job& job) {
  Design design = {"large_segment", {}, job.whole_segments(job.inner)};
  design.atomic = wants_atomics(job);
  design.parameters = {false, accumulators(job), job.inner, design.atomic};
  design.chain = job.length;
  design.schedule.chunk_runs = chunk_runs(job, job.lanes / job.inner);
  design.schedule.lead_elements = ceil_divide(prefetch_bytes, job.inner * job.main_bytes);
  cut_segments(job, design, job.inner);
  return design;
}

Design wide_columns(const Job& job) {
  Design design = {"columns", {}, job.whole_segments(job.lanes)};
  design.atomic = wants_atomics(job);
  design.parameters = {design.atomic};
  design.chain = job.length;
  Schedule& schedule = design.schedule;

  const std::int64_t row_groups = ceil_divide(job.inner, job.lanes);
  const std::int64_t lane_bytes = std::max(job.local_bytes, 4);
  std::int64_t widest_strip =
      std::max<std::int64_t>(strip_state_bytes / (job.lanes * lane_bytes), 1);
  // Several phases read a strip again, so it should stay in the cache.
  if (job.work.phases.size() > 1) {
    const std::int64_t group_bytes =
        std::max<std::int64_t>(job.length, 1) * job.lanes * job.main_bytes;
    widest_strip = std::clamp<std::int64_t>(job.cpu.l2_bytes / 2 / group_bytes, 1, widest_strip);
  }
  const std::int64_t strip = ceil_divide(row_groups, ceil_divide(row_groups, widest_strip));
  schedule.strip_groups = strip;
  schedule.groups_per_task = round_up(schedule.groups_per_task, strip);
  const std::int64_t tile_rows =
      ceil_divide(job.task_elements(), std::min(job.inner, strip * job.lanes));
  job.cut(schedule, std::max(tile_rows, least_tile_rows),
          most_tiled_tasks / ceil_divide(schedule.groups, strip));

  const std::int64_t strip_bytes = strip * job.lanes * job.main_bytes;
  const std::int64_t lead_rows = ceil_divide(prefetch_bytes, strip_bytes);
  const std::int64_t rows = std::clamp<std::int64_t>(strip_block_bytes / strip_bytes, 2, 4);
  schedule.block_length = strip == 1 ? max_chunk : std::clamp(lead_rows / 2, rows, max_chunk);
  schedule.lead_elements = std::max(lead_rows, rows);
  schedule.lead_segments = strip < row_groups ? strip * job.lanes : 0;

  // One group needs at most a member for each node of the graph, and again for widened sums.
  const std::int64_t group_bytes =
      std::int64_t{job.work.schedule->graph.size()} * 4 * 8 * job.lanes;
  schedule.own_bytes = std::max(group_bytes, 16 * strip_state_bytes);
  return design;
}

}  // namespace segfold::codegen::cpu

// The constants here were measured on a Zen 5 with segfold-sweep.
#include "codegen/cpu/strategies.hpp"

#include "codegen/stage_index.hpp"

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

/// A narrow strip's accumulators fit the first-level cache. A wide one's fit the second, and memory
/// delivers its longer pieces of rows 15% faster.
constexpr std::int64_t narrow_strip_bytes = 16 << 10;
constexpr std::int64_t wide_strip_bytes = 256 << 10;
/// Strips are wide only if this many tasks remain, which is enough to keep memory busy.
constexpr std::int64_t least_strip_tasks = 16;
/// Short rows are taken so many bytes at a time. More would stray too far from address order.
constexpr std::int64_t row_block_bytes = 256;
/// The same for bands, where each segment's state is moved once per band.
constexpr std::int64_t band_bytes = 2048;
/// Rows in a tile of a strip, so that writing its partial results costs about 1%.
constexpr std::int64_t least_tile_rows = 256;
/// The same for the elements of each segment in a tile of bands.
constexpr std::int64_t least_band_tile = 2048;
/// Longer pieces of a row would come no faster, and leave fewer tasks.
constexpr std::int64_t longest_band_piece = 1 << 20;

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
  constexpr std::int64_t most_waiting_cost = 4;
  const Size vectors = job.run_length / job.lanes;
  // An outbox holds the chunk of one accumulator.
  if (job.lanes == 1 || job.ordered || job.writes_elements) return 1;
  // Whole registers come from memory no faster than one chain takes them.
  const bool waits =
      job.from_memory && job.main_bytes >= 4 && job.element_cost <= most_waiting_cost;
  std::int64_t count = vectors >= 256 ? 4 : vectors >= 24 && !waits ? 2 : 1;
  while (count > 1 &&
         (count * job.element_cost > most_round_cost || count * job.local_bytes > most_local_bytes))
    count /= 2;
  return count;
}

/// The whole runs that fit a chunk, when each step takes `advance` elements.
Size chunk_runs(const Job& job, Size advance) {
  return larger(max_chunk / (job.run_length / advance + 1), 1);
}

/// `ordered` and `unroll` of `fold_along`.
std::vector<std::int64_t> along_parameters(const Job& job) {
  const bool ordered = job.ordered && job.lanes > 1;
  return {ordered, ordered ? block_unroll(job) : accumulators(job)};
}

/// Sets up lanes that run along segments, `together` of which go through one phase at a time.
Design along(const Job& job, const char* kernel, Size width, Size together) {
  Design design = {kernel, along_parameters(job), job.whole_segments(width)};
  Schedule& schedule = design.schedule;
  schedule.block_length = block_length(job);
  schedule.chunk_runs = chunk_runs(job, job.lanes);
  const Size vectors = job.runs * ceil_divide(job.run_length, job.lanes);
  design.kept_vectors = together * vectors;
  design.pairs = job.lanes > 1 && job.run_length > job.lanes;
  // In order, the lanes are combined after each block, and a run ends with up to two short ones.
  const Size joins = job.ordered ? vectors / schedule.block_length + 2 * job.runs : 2;
  design.chain = vectors + joins * std::bit_width(unsigned(job.lanes));

  design.reads_steadily = !job.ordered;
  Size lead = ceil_divide(prefetch_bytes, std::max(job.main_bytes, job.streamed_bytes));
  if (job.ordered)
    lead = larger(lead, 2 * job.lanes * schedule.block_length);  // a block is read at once
  const Access* main = job.info.layout.largest_access();
  const bool flat = main != nullptr && job.runs == 1 && job.info.layout.is_packed(*main);
  if (job.info.phases.size() > 1 && job.length > 0) {
    schedule.lead_segments = larger(together, ceil_divide(lead, job.length));
  } else if (flat || job.run_length >= 2 * lead || job.length == 0) {
    schedule.lead_elements = lead;
  } else {
    const Size runs = ceil_divide(lead, job.run_length);
    (job.runs > 2 * runs ? schedule.lead_runs : schedule.lead_segments) = runs;
  }
  return design;
}

bool wants_atomics(const Job& job) {
  return job.options.finish == Finish::atomic && job.reduces && job.info.phases.size() == 1;
}

/// One task per tile, where there are too few segments to go round.
void cut_segments(const Job& job, Design& design, Size width) {
  job.cut(design.schedule, ceil_divide(job.task_elements(), width),
          most_tiled_tasks / design.schedule.groups);
}

/// The groups of an even strip, where a group's accumulators take `group_bytes`.
Size strip_groups(const Job& job, Size group_bytes, Size widest, Size tiles) {
  const Size shared_out = job.groups(job.lanes) * larger(tiles, 1) / least_strip_tasks;
  const Size most =
      clamp(shared_out, narrow_strip_bytes / group_bytes, wide_strip_bytes / group_bytes);
  const Size row_groups = ceil_divide(job.inner, job.lanes);
  return ceil_divide(row_groups, ceil_divide(row_groups, larger(smaller(most, widest), 1)));
}

}  // namespace

Design many_segment(const Job& job) {
  const std::int64_t block = block_length(job);
  const bool fixed =
      job.run_length <= std::min(longest_fixed_length, most_fixed_bytes / job.widest_bytes) &&
      job.lanes > 1;
  const std::int64_t fixed_length = fixed ? job.run_length.specialise() : 0;
  const bool unrolled =
      fixed && job.run_length > 0 && job.run_length * job.element_cost <= most_unrolled_cost;
  Design design = {"many_segment",
                   {fixed_length, unrolled ? fixed_length : block_unroll(job)},
                   job.whole_segments(job.lanes)};
  design.schedule.block_length = block;
  design.chain = design.kept_vectors = job.length;
  design.pairs = job.lanes > 1 && job.run_length > 1;

  const Access* main = job.info.layout.largest_access();
  const bool across = main != nullptr && main->segment_step() == Step::unit;
  const Size group_bytes = job.lanes * job.main_bytes * (across ? 1 : larger(job.run_length, 1));
  // A group too large for the cache is left to the hardware's prefetcher.
  const Size lead =
      group_bytes <= job.cpu.l2_bytes / 4 ? ceil_divide(burst_prefetch_bytes, group_bytes) + 1 : 0;
  if (job.runs > 2 * lead && !across) {
    design.schedule.lead_runs = lead;
  } else {
    design.schedule.lead_segments = job.lanes * lead;
  }
  // Runs that are transposed stay whole, since their blocks are read in address order.
  const Size most_tiles =
      job.transposed_inputs == 0 && !job.writes_elements && !fixed ? job.length : job.runs;
  job.cut(design.schedule, ceil_divide(job.task_elements(), job.lanes),
          smaller(most_tiles, most_tiled_tasks / design.schedule.groups));
  design.parameters.push_back(design.schedule.tiles > 1);
  return design;
}

Design small_segment(const Job& job) {
  Design design = along(job, "small_segment", job.lanes, job.lanes);
  const bool one_chunk =
      job.runs == 1 && job.length >= job.lanes && job.length <= max_chunk * job.lanes;
  design.parameters.insert(design.parameters.end(), {one_chunk && !job.ordered, 0});
  design.schedule.own_bytes = job.lanes * record_bytes(job.state_bytes, job.lanes);
  return design;
}

Design small_segment_in_bands(const Job& job) {
  Design design = small_segment(job);
  Schedule& schedule = design.schedule;

  const Size run_bytes = job.run_length * job.main_bytes;
  const Size strip = strip_groups(
      job, std::int64_t{job.lanes} * job.lanes * std::max(job.state_bytes, 4),
      ceil_divide(longest_band_piece, job.lanes * run_bytes), job.length / least_band_tile);
  const Size strip_segments = smaller(job.inner, strip * job.lanes);
  schedule.groups_per_task = strip;
  schedule.own_bytes *= strip;
  job.cut(schedule, larger(ceil_divide(job.task_elements(), strip_segments), least_band_tile),
          most_tiled_tasks / ceil_divide(schedule.groups, strip));

  const Size strip_bytes = strip_segments * run_bytes;
  schedule.lead_elements = schedule.lead_runs = schedule.lead_segments = 0;
  constexpr std::int64_t most_accesses = 4;  // that memory delivers side by side at full speed
  const Size band_runs =
      job.runs <= most_accesses ? job.runs : ceil_divide(band_bytes, strip_bytes);
  const bool one_chunk = accumulators(job) == 1 && schedule.tiles_per_run == 1 &&
                         band_runs * (job.run_length / job.lanes + 1) <= max_chunk;
  design.parameters = {false, accumulators(job), one_chunk, band_runs.specialise()};
  // An element meets those of its own band in the kernel's lanes, and then one state per band.
  design.chain = smaller(band_runs, job.runs) * ceil_divide(job.run_length, job.lanes) +
                 ceil_divide(job.runs, band_runs) + schedule.tiles +
                 2 * std::bit_width(unsigned(job.lanes));
  if (strip_bytes > prefetch_bytes) {
    schedule.lead_segments = ceil_divide(prefetch_bytes, band_runs * run_bytes);
  } else {
    schedule.lead_runs = ceil_divide(prefetch_bytes, strip_bytes) + band_runs;
  }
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
  const auto flat_or_shared = [&](const Access& access) {
    return !access.per_element || access.segment_step() == Step::none ||
           (access.segment_step() == Step::unit &&
            access.element_strides.back() == job.inner * access.bytes);
  };
  return job.inner > 1 && 2 * job.inner <= job.lanes && !job.ordered &&
         std::ranges::all_of(job.info.layout.accesses, flat_or_shared);
}

Design narrow_columns(const Job& job) {
  Design design = {"large_segment", {}, job.whole_segments(job.inner)};
  design.atomic = wants_atomics(job);
  design.parameters = {false, accumulators(job), job.inner.specialise(), design.atomic};
  design.chain = job.length;
  design.reads_steadily = true;
  design.schedule.chunk_runs = chunk_runs(job, job.lanes / job.inner);
  design.schedule.lead_elements = ceil_divide(prefetch_bytes, job.inner * job.main_bytes);
  cut_segments(job, design, job.inner);
  return design;
}

Design wide_columns(const Job& job) {
  Design design = {"columns", {}, job.whole_segments(job.lanes)};
  design.atomic = wants_atomics(job);
  design.parameters = {design.atomic};
  design.reads_steadily = true;
  design.chain = job.length;
  Schedule& schedule = design.schedule;

  const Size accumulator_bytes = std::int64_t{job.lanes} * std::max(job.local_bytes, 4);
  // Several phases read a strip again, so it should stay in the cache.
  const Size cached_groups =
      job.cpu.l2_bytes / 2 / (larger(job.length, 1) * job.lanes * job.main_bytes);
  const Size strip =
      strip_groups(job, accumulator_bytes, job.info.phases.size() > 1 ? cached_groups : job.inner,
                   job.length / least_tile_rows);
  schedule.strip_groups = strip;
  schedule.groups_per_task = round_up(schedule.groups_per_task, strip);
  const Size tile_rows = ceil_divide(job.task_elements(), smaller(job.inner, strip * job.lanes));
  job.cut(schedule, larger(tile_rows, least_tile_rows),
          most_tiled_tasks / ceil_divide(schedule.groups, strip));

  const Size strip_bytes = smaller(job.inner, strip * job.lanes) * job.main_bytes;
  // Accumulators as wide as the variance's gain 15% or more from twice the rows at a time.
  const std::int64_t stretch = job.local_bytes > 16 ? 2 : 1;
  if (strip_bytes > prefetch_bytes) {
    // Two rows at a time halve the traffic of accumulators that are not in the first-level cache.
    schedule.block_length = strip * accumulator_bytes > narrow_strip_bytes ? 2 * stretch : 1;
    schedule.lead_segments = ceil_divide(prefetch_bytes, job.main_bytes);
  } else {
    schedule.block_length =
        strip == 1 ? max_chunk : ceil_divide(stretch * row_block_bytes, strip_bytes);
    schedule.lead_elements = ceil_divide(prefetch_bytes, strip_bytes);
  }

  // One group needs at most a member for each node of the graph, and again for widened sums.
  const Size group_bytes = std::int64_t{job.info.index->graph().size()} * 4 * 8 * job.lanes;
  schedule.own_bytes =
      larger(group_bytes, 8 * larger(strip * accumulator_bytes, narrow_strip_bytes));
  return design;
}

}  // namespace segfold::codegen::cpu

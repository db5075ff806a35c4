// The shape of a block's grid of accumulators, and how often rows are split over blocks.
#include <numeric>

#include "codegen/cuda/columns/config.hpp"
#include "codegen/cuda/primitives/look_back.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

bool has_adjacent_columns(const Access& access) {
  return access.per_element && access.segment_step() == Step::unit;
}

bool is_ordered(const StageInfo& info) { return !info.total.commutative || info.total.scans; }

/// Whether the matrix is narrow, and can be read as one flat array.
bool is_flat_within(const Layout& layout, int max_width) {
  const Size width = layout.segment_extents.back();
  const auto is_flat = [&](const Access& access) {
    return !moves_elements(access) || !has_adjacent_columns(access) ||
           access.element_strides.back() == width * access.bytes;
  };
  return layout.segment_extents.size() == 1 && layout.element_extents.size() == 1 &&
         width <= max_width && std::ranges::all_of(layout.accesses, is_flat);
}

struct Block {
  int threads = block_threads;
  int vector = 1;
  bool flat = false;
  /// Otherwise states are too large for shared memory, and a thread folds a whole column.
  bool can_combine = true;
  /// If it is staged, those of a thread. They are odd, against bank conflicts.
  int staged_rows = 0;
};

int staged_rows(const Planner& planner) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  if (!info.total.scans || info.phases.size() > 1 || layout.element_bytes() == 0 ||
      2 * block_threads * budget.largest_state_bytes() > tuning::max_panel_bytes ||
      !is_flat_within(layout, tuning::max_staged_columns))
    return 0;
  const int rows = tuning::max_panel_bytes / block_threads / layout.element_bytes();
  return rows == 0 ? 0 : int(scale_by_grain(rows, std::min(options.grain, 0)).specialise() - 1) | 1;
}

Block plan_block(const Planner& planner) {
  const StageInfo& info = planner.info;
  const Budget& budget = planner.budget;
  if (const int rows = staged_rows(planner); rows > 0) return {.staged_rows = rows};
  Block block{.vector = widest_vector(info.layout, budget, Along::segments)};
  const int accumulator_bytes =
      budget.state_bytes + budget.scan_bytes + budget.local_bytes + budget.segment_bytes;
  const auto overflows = [&] {
    return block.threads * block.vector * budget.largest_state_bytes() > tuning::max_panel_bytes;
  };
  while (block.vector > 1 &&
         (overflows() || block.vector * accumulator_bytes > tuning::max_accumulator_bytes))
    block.vector /= 2;
  while (block.threads > warp_size && overflows()) block.threads /= 2;
  block.can_combine = !overflows();

  const Size width = info.layout.segment_extents.back();
  block.flat =
      width % block.vector != 0 && !is_ordered(info) && is_flat_within(info.layout, block.threads);
  if (!block.flat) block.vector = ir::common_power_of_two(width, block.vector);
  return block;
}

/// The threads side by side in a panel. They halve, and so rows are split within a block, until
/// there are enough panels or too few rows.
Size panel_threads(const Block& block, Size vectors, Size row_tiles, Size blocks, int least) {
  Size threads = block.threads;
  while (block.can_combine && threads > least && vectors < threads * blocks &&
         2 * block.threads <= threads * row_tiles) {
    threads /= 2;
  }
  // One panel for a narrow matrix, which it then reads without gaps; else equal ones of whole
  // sectors.
  if (vectors <= smaller(2 * threads, block.threads / 4)) return vectors;
  return smaller(vectors, round_up(ceil_divide(vectors, ceil_divide(vectors, threads)), 2));
}

int least_panel_threads(const Planner& planner, const Block& block, bool can_split) {
  if (!can_split) return tuning::line_lanes;
  if (!planner.info.total.scans) return warp_size;
  // A scan looks back for each column. But panels that cut sectors read and write those twice.
  const bool cuts_sectors = planner.layout.segment_count() % tuning::line_lanes != 0;
  return std::max(tuning::line_lanes,
                  (cuts_sectors ? tuning::misaligned_panel_columns : warp_size) / block.vector);
}

/// A scan reads twice whatever it splits. So a thread takes whole columns if those fill the card,
/// and otherwise so few rows that they stay in the cache.
Size scanning_blocks(const Planner& planner, const Block& block, int resident) {
  const Size vectors = planner.layout.segment_count() / block.vector;
  if (vectors >= planner.wave(tuning::busy_threads)) return vectors / block.threads;
  const Size rows = scale_by_grain(cached_length(planner, block.vector), planner.options.grain);
  return larger(planner.wave(resident),
                ceil_divide(vectors * planner.layout.segment_length(), rows * block.threads));
}

}  // namespace

void plan_columns(Planner& planner) {
  const Budget& budget = planner.budget;
  const Size segments = planner.layout.segment_count();
  const Size length = planner.layout.segment_length();
  const Block block = plan_block(planner);
  const int resident = planner.resident_blocks(budget.registers(block.vector), block.threads);
  const int most_unroll = budget.unroll(block.vector, block.vector);
  int unroll = 1;
  while (unroll < most_unroll && unroll < length) unroll = std::min(2 * unroll, most_unroll);
  const bool staged = block.staged_rows > 0;
  if (staged) unroll = block.staged_rows;

  const bool can_split = block.can_combine && planner.info.phases.size() == 1;
  const int accumulators = block.threads * block.vector;
  const Size row_tiles = larger(1, ceil_divide(length, unroll));
  const bool scans = planner.info.total.scans;
  const Size blocks =
      scans && can_split
          ? scanning_blocks(planner, block, resident)
          : planner.target_blocks(resident, ceil_divide(segments * row_tiles, accumulators),
                                  tuning::min_column_tiles);
  const Size columns =
      block.flat || staged
          ? segments
          : block.vector * panel_threads(block, segments / block.vector, row_tiles, blocks,
                                         least_panel_threads(planner, block, can_split));
  // The accumulators of a flat panel must be whole vectors.
  const Size row_multiple = block.vector / ir::common_power_of_two(columns, block.vector);
  const Size rows = block.can_combine
                        ? smaller(accumulators / columns / row_multiple * row_multiple,
                                  round_up(row_tiles, row_multiple))
                        : 1;
  const Size panels = ceil_divide(segments, columns);
  int scan_lanes = 1;
  while (scans && scan_lanes < warp_size && 2 * scan_lanes * columns <= block.threads)
    scan_lanes *= 2;
  const Size trees = panels * sf::column_trees(columns, scan_lanes);
  Size wanted = can_split ? share_of(blocks, panels) : 1;
  if (scans) wanted = staged ? row_tiles : smaller(wanted, most_partitions(planner, trees));
  // A scan rounds to the nearest, so that its partitions do not outgrow the cache.
  const Size tiles = ceil_divide(row_tiles, wanted);
  const Size partition_length =
      (scans && can_split ? share_of(tiles, rows) * rows : round_up(tiles, rows)) * unroll;
  const Size partitions = larger(1, ceil_divide(length, partition_length));
  const bool combines = rows > 1 || partitions > 1;

  const Size nodes = planner.info.total.reduces && partitions > 1
                         ? sf::nodes_per_partition * panels * partitions
                         : 0;
  planner.plan.counter_bytes = nodes * sizeof(sf::u32);
  const Size scanned = scans ? columns * (rows | 1) : 0;
  const Size staging =
      combines
          ? round_up(larger(accumulators, scanned) * budget.largest_state_bytes(), vector_bytes)
          : 0;
  Size shared_bytes = staging;
  for (const Access& access : planner.layout.accesses) {
    if (staged && moves_elements(access) && has_adjacent_columns(access))
      shared_bytes += sf::staged_bytes(block.threads * unroll, access.bytes);
  }
  const sf::ColumnArguments<Word> arguments{
      .segments = number(segments),
      .length = number(length),
      .panel_columns = number(columns),
      .block_rows = number(rows),
      .panels = number(panels),
      .partitions = number(partitions),
      .partition_length = number(partition_length),
      .accumulator_rows = number(partition_length / rows),
      .partials = planner.plan.take_scratch(nodes * columns * budget.state_bytes),
      .counters = {slot::counters},
      .staging = number(staging),
      .look_back = plan_look_back(planner, trees, partitions, scan_lanes)};
  const Size depth =
      partitions == 1 ? partition_length / rows + bit_width(rows) + 2 : ir::unbounded_depth;
  const Size scan_depth = 2 * (partition_length / rows + ceil_divide(rows, scan_lanes)) +
                          look_back_depth(partitions) + 6;
  const auto alignment = [&](const Access& access) {
    if (block.flat && has_adjacent_columns(access))
      return std::gcd(std::gcd(access.misalignment, vector_bytes), block.vector * access.bytes);
    return vector_alignment(planner.layout, access, Along::segments, block.flat ? 1 : block.vector);
  };
  planner.plan.reason += fmt::format(
      "blocks of {} columns{} by {} rows, {} columns per thread, {} down each column", columns,
      block.flat ? ", read flat,"
      : staged   ? ", staged,"
                 : "",
      rows, block.vector, counted(partitions, "block"));
  launch_after_clearing(
      planner,
      print_problem(planner.info,
                    {.depth = depth, .scan_depth = scan_depth, .alignment = alignment}),
      {.header = "cuda/columns/kernel.cuh",
       .name = "columns",
       .config = {{"vector", block.vector},
                  {"unroll", staged ? 1 : unroll},
                  {"ordered", is_ordered(planner.info)},
                  {"flat", block.flat},
                  {"staged", staged},
                  {"scan_lanes", scan_lanes},
                  {"combines", combines}},
       .blocks = panels * partitions,
       .threads = block.threads,
       .shared_bytes = shared_bytes,
       .resident_blocks = resident},
      arguments);
}

}  // namespace segfold::codegen::cuda

// Plans kernels/columns.cuh: the shape of a block's grid of slots, and how often rows are split.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "codegen/cuda/budget.hpp"
#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/select.hpp"

namespace segfold::codegen::cuda {
namespace {

/// For the states of a block's slots: four such blocks fit on any card that has 128 KiB.
constexpr int max_shared_bytes = 32 << 10;
/// The accumulators of one thread's columns: half of 128 registers.
constexpr int max_accumulator_bytes = 256;
/// Lanes side by side where rows cannot be split over blocks: their vectors fill a cache line.
constexpr int line_lanes = 8;
/// The slots of a block take about two steps to meet and hand over their results.
constexpr int min_column_steps = 16;

/// Whether the matrix can be read as one flat array, whose vectors need not end where rows do.
bool can_read_flat(const Layout& layout, const Demand& demand, int threads) {
  const Size width = layout.segment_extents.back();
  const auto is_flat = [&](const Access& access) {
    return !moves_elements(access) || access.segment_step() != Step::unit ||
           access.element_strides.back() == width * access.bytes;
  };
  return !demand.ordered && layout.segment_extents.size() == 1 &&
         layout.element_extents.size() == 1 && width <= threads &&
         std::ranges::all_of(layout.accesses, is_flat);
}

struct Grid {
  int threads = block_threads;
  int vector = 1;
  bool flat = false;
  /// Otherwise states are too large for shared memory, and a thread folds a whole column.
  bool can_meet = true;
};

Grid plan_grid(Layout& layout, const Demand& demand) {
  Grid grid;
  grid.vector = widest_vector(layout, demand, Along::segments);
  const int accumulator_bytes = demand.state_bytes + demand.local_bytes + demand.segment_bytes;
  const auto overflows = [&] {
    return grid.threads * grid.vector * demand.state_bytes > max_shared_bytes;
  };
  while (grid.vector > 1 &&
         (overflows() || grid.vector * accumulator_bytes > max_accumulator_bytes))
    grid.vector /= 2;
  while (grid.threads > warp_size && overflows()) grid.threads /= 2;
  grid.can_meet = !overflows();

  const Size width = layout.segment_extents.back();
  grid.flat = width % grid.vector != 0 && can_read_flat(layout, demand, grid.threads);
  if (!grid.flat) grid.vector = ir::common_power_of_two(width, grid.vector);
  for (Access& access : layout.accesses) {
    const bool is_read_flat =
        grid.flat && access.per_element && access.segment_step() == Step::unit;
    access.alignment =
        is_read_flat
            ? std::gcd(std::gcd(access.misalignment, vector_bytes), grid.vector * access.bytes)
            : vector_alignment(access, Along::segments, grid.flat ? 1 : grid.vector);
  }
  return grid;
}

/// The threads side by side in a tile. They halve, and so rows are split within a block, until
/// there are enough tiles or too few rows.
Size tile_lanes(const Grid& grid, Size column_vectors, Size row_steps, Size blocks, int min_lanes) {
  Size lanes = grid.threads;
  while (grid.can_meet && lanes > min_lanes && column_vectors < lanes * blocks &&
         2 * grid.threads <= lanes * row_steps) {
    lanes /= 2;
  }
  // One tile for a narrow matrix, which it then reads without gaps; else equal ones of whole
  // sectors.
  if (column_vectors <= smaller(2 * lanes, grid.threads / 4)) return column_vectors;
  return smaller(column_vectors,
                 round_up(ceil_divide(column_vectors, ceil_divide(column_vectors, lanes)), 2));
}

}  // namespace

StagePlan plan_columns(StageInfo& info, const Gpu& gpu, const Options& options) {
  const Demand demand = demand_of(info);
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  const Grid grid = plan_grid(info.layout, demand);
  const int registers = register_cap(demand, grid.vector);
  const int resident = resident_blocks(gpu, grid.threads, registers);
  const int most_unroll = loop_unroll(demand, grid.vector, registers);
  int unroll = 1;
  while (unroll < most_unroll && unroll < length) unroll = std::min(2 * unroll, most_unroll);

  const bool can_split = grid.can_meet && info.phases.size() == 1;
  const Size slots = std::int64_t{grid.threads} * grid.vector;
  const Size row_steps = larger(1, ceil_divide(length, unroll));
  const Size blocks = target_blocks(gpu, options, resident,
                                    ceil_divide(segments * row_steps, slots), min_column_steps);
  const Size columns = grid.flat
                           ? segments
                           : grid.vector * tile_lanes(grid, segments / grid.vector, row_steps,
                                                      blocks, can_split ? warp_size : line_lanes);
  // The slots of a flat tile must be whole vectors.
  const Size row_multiple = grid.vector / ir::common_power_of_two(columns, grid.vector);
  const Size rows = grid.can_meet ? smaller(slots / columns / row_multiple * row_multiple,
                                            round_up(row_steps, row_multiple))
                                  : 1;
  const Size tiles = ceil_divide(segments, columns);
  const Size wanted = can_split ? share_of(blocks, tiles) : 1;
  const Size part_length = round_up(ceil_divide(row_steps, wanted), rows) * unroll;
  const Size parts = larger(1, ceil_divide(length, part_length));
  const bool meets = rows > 1 || parts > 1;

  const Kernel kernel{
      .header = "columns.cuh",
      .name = "columns",
      .config = {{"vector", grid.vector},
                 {"unroll", unroll},
                 {"ordered", demand.ordered},
                 {"flat", grid.flat},
                 {"meets", meets}},
      .arguments = words_of(sf::ColumnArguments<Word>{.segments = number(segments),
                                                      .length = number(length),
                                                      .tile_columns = number(columns),
                                                      .tile_rows = number(rows),
                                                      .tiles = number(tiles),
                                                      .parts = number(parts),
                                                      .part_length = number(part_length),
                                                      .partials = {slot::scratch, 0},
                                                      .counters = {slot::counters, 0}}),
      .blocks = tiles * parts,
      .threads = grid.threads,
      .shared_bytes = meets ? slots * demand.state_bytes : 0,
      .resident_blocks = resident};
  const Size chain = parts == 1 ? part_length / rows + bit_width(rows) + 2 : ir::unbounded_depth;

  StagePlan stage_plan;
  stage_plan.reason = fmt::format(
      "blocks of {} columns{} by {} rows, {} columns per thread, {} block{} down each column",
      columns, grid.flat ? ", read flat," : "", rows, grid.vector, parts, parts == 1 ? "" : "s");
  stage_plan.launches = {assemble(print_problem(info, {.depth = chain}), kernel)};
  if (parts > 1) {
    stage_plan.scratch_bytes = 2 * kernel.blocks * columns * demand.state_bytes;
    stage_plan.counter_bytes = 2 * kernel.blocks * std::int64_t{sizeof(std::uint32_t)};
  }
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

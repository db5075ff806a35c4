// How a merge path is partitioned, and the memory of its tree of carries.
#include "codegen/cuda/ragged/plan.hpp"

#include "codegen/cuda/primitives/look_back.hpp"
#include "codegen/cuda/ragged/config.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

int elements_per_lane(const Budget& budget) {
  const int fitting = tuning::max_lane_local_bytes /
                      std::max(sf::stored_bytes(budget.local_bytes), budget.scan_bytes);
  return std::min(budget.tile_elements(), int(std::bit_floor(unsigned(fitting))));
}

/// The widest vector of columns that no row ends within, and whose states fit the base registers.
int column_vector(const Layout& layout, const Budget& budget) {
  int vector = widest_vector(layout, budget, Along::segments);
  while (vector > 1 && (layout.segment_extents.back() % vector != 0 ||
                        budget.registers(vector) > tuning::base_registers)) {
    vector /= 2;
  }
  return vector;
}

Size path_length(const Planner& planner, const RaggedPass& pass) {
  const PhaseInfo& phase = planner.info.total;
  return pass.elements + tuning::segment_weight(phase.scans && !phase.reduces) * pass.segments;
}

/// About `wanted` partitions, each with `trees` workers, and the memory for their carries.
sf::RaggedArguments<Word> partition(Planner& planner, const RaggedPass& pass, Size trees,
                                    Size wanted, Size shortest) {
  const ir::Offsets offsets = planner.info.offsets.value_or(ir::Offsets{});
  const Size node_bytes = round_up(2 * pass.budget.state_bytes + 8, vector_bytes);
  if (planner.info.total.reduces)
    wanted = smaller(wanted, tuning::max_carry_bytes / node_bytes / pass.columns);
  wanted = larger(1, wanted);
  if (planner.info.total.scans) wanted = smaller(wanted, most_partitions(planner, pass.columns));
  shortest = scale_by_grain(shortest, planner.options.grain);
  const Size length =
      clamp(ceil_divide(path_length(planner, pass), wanted), shortest, sf::max_partition_length);
  Size count = ceil_divide(path_length(planner, pass), length);
  // Unchecked offsets need enough for any shorter path too.
  if (!offsets.checked)
    count = larger(count, smaller(wanted, ceil_divide(path_length(planner, pass), shortest)));

  Size nodes = 0;
  StagePlan& plan = planner.plan;
  if (planner.info.total.reduces && count > 1) {
    nodes = count;
    for (Size level = count; level > 1; nodes += level) level = ceil_divide(level, warp_size);
    plan.counter_bytes = trees * (nodes - count) * sizeof(sf::u32);
  }
  plan.reason += fmt::format("a merge path in {}, ", counted(count, "partition"));
  const Size state_bytes = nodes * pass.columns * pass.budget.state_bytes;
  return {.segments = number(pass.segments),
          .columns = number(pass.columns),
          .partitions = number(count),
          .partition_length = number(length),
          .aligned_position = number(pass.aligned_position),
          .nodes = number(nodes),
          .leading_partials = plan.take_scratch(state_bytes),
          .leading_segments = plan.take_scratch(nodes * trees * sizeof(sf::i64)),
          .carries = plan.take_scratch(state_bytes),
          .counters = {slot::counters},
          .merges = number(0),
          .elements = number(pass.elements),
          .wanted_partitions = number(wanted),
          .shortest_partition = number(shortest),
          .look_back = plan_look_back(planner, pass.columns, count, pass.by_rows ? 1 : warp_size)};
}

void launch_warps(Planner& planner, const RaggedPass& pass, const Problem& problem, Kernel kernel) {
  const PhaseInfo& phase = planner.info.total;
  const int count = elements_per_lane(pass.budget);
  const int tile = warp_size * count;
  const sf::WarpMemory memory{
      .count = count,
      .vector = std::min(pass.vector, count),
      .reduces = phase.reduces,
      .uses_segment =
          (phase.uses_segment || planner.info.total_scan.uses_segment) && planner.info.is_ragged(),
      .local_bytes = sf::stored_bytes(pass.budget.local_bytes)};
  kernel.config.insert(kernel.config.end(), {{"count", count},
                                             {"vector", memory.vector},
                                             {"has_columns", pass.columns > 1},
                                             {"finishes", phase.reduces || phase.writes_segments}});
  kernel.shared_bytes = block_warps * memory.bytes();
  kernel.resident_blocks =
      planner.resident_blocks_with(kernel.shared_bytes, pass.budget.registers());

  const Size tiles = ceil_divide(path_length(planner, pass), block_warps * tile) * pass.columns;
  const Size blocks = planner.target_blocks(kernel.resident_blocks, tiles, tuning::tiles_per_wave);
  // A scan's partitions are as short as they can be, so that they stay in the cache.
  const Size wanted =
      phase.scans ? path_length(planner, pass) : blocks * block_warps / pass.columns;
  const int shortest =
      phase.scans
          ? std::max(tuning::min_partition_tiles * tile, warp_size * cached_length(planner)) - count
          : tile * int(clamp(tiles / planner.wave(1), 1, tuning::min_partition_tiles).specialise());
  const auto arguments = partition(planner, pass, pass.columns, wanted, shortest);
  planner.plan.reason += fmt::format("with a warp each, in tiles of {}", tile);
  kernel.blocks = ceil_divide(arguments.partitions.offset * pass.columns, block_warps);
  launch_after_clearing(planner, problem, kernel, arguments);
}

void launch_rows(Planner& planner, const RaggedPass& pass, const Problem& problem, Kernel kernel) {
  const int count = suits_warps(pass.budget)
                        ? std::min(pass.budget.tile_elements(pass.vector), tuning::max_tile_rows)
                        : 1;
  kernel.config.insert(kernel.config.end(), {{"count", count}, {"vector", pass.vector}});
  kernel.shared_bytes = (block_threads + 1) * sizeof(sf::Coordinate);
  kernel.resident_blocks = planner.resident_blocks(pass.budget.registers(pass.vector));

  // One wave, since every thread leaves carries.
  const Size threads = pass.columns / pass.vector;
  const Size wanted = planner.wave(kernel.resident_blocks * block_threads) / threads;
  auto arguments = partition(planner, pass, threads, wanted, tuning::min_partition_rows);
  const Size partitions = arguments.partitions.offset;
  planner.plan.reason += fmt::format("with {} each, {} by {} at a time", counted(threads, "thread"),
                                     count, pass.vector);
  kernel.blocks = ceil_divide(partitions * threads, block_threads);
  launch_after_clearing(planner, problem, kernel, arguments);

  if (arguments.nodes.offset == 0) return;
  arguments.merges = number(1);
  arguments.look_back.partitions = number(1);  // so that its blocks take no tickets
  kernel.arguments = words_of(arguments);
  kernel.blocks = ceil_divide(ceil_divide(partitions, warp_size) * threads, block_warps);
  planner.launch(problem, kernel);
}

}  // namespace

void launch_ragged_pass(Planner& planner, const RaggedPass& pass, const Problem& problem,
                        Kernel kernel) {
  kernel.config.insert(kernel.config.end(),
                       {{"by_rows", pass.by_rows}, {"numbers_columns", pass.numbers_columns}});
  kernel.threads = block_threads;
  (pass.by_rows ? launch_rows : launch_warps)(planner, pass, problem, std::move(kernel));
}

void plan_ragged(Planner& planner) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  RaggedPass pass{.segments = layout.segment_extents.front(),
                  .elements = info.offsets->span(),
                  .columns = layout.column_count(),
                  .budget = budget,
                  .by_rows = info.runs_across || !suits_warps(budget)};
  if (pass.by_rows) {
    pass.vector = column_vector(layout, budget);
    return launch_ragged_pass(planner, pass, planner.problem(Along::segments, pass.vector),
                              {.header = "cuda/ragged/rows.cuh", .name = "ragged_rows"});
  }
  pass.vector = std::min(widest_vector(layout, budget, Along::elements), elements_per_lane(budget));
  pass.aligned_position = aligned_position(layout, pass.vector);
  launch_ragged_pass(planner, pass,
                     planner.problem(Along::elements, pass.vector, pass.aligned_position),
                     {.header = "cuda/ragged/warps.cuh", .name = "ragged"});
}

}  // namespace segfold::codegen::cuda

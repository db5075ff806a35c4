// How many blocks a segment gets, and how their results are combined.
#include "codegen/cuda/large_segment/config.hpp"
#include "codegen/cuda/primitives/look_back.hpp"
#include "codegen/cuda/primitives/range_fold.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {

void plan_large_segment(Planner& planner) {
  auto& [info, gpu, options, layout, budget, plan] = planner;
  const Size segments = layout.segment_count();
  const Size length = layout.segment_length();
  const RangeFold range(planner, true);
  const int resident = planner.resident_blocks(budget.registers());

  const Size tiles = larger(1, ceil_divide(length, block_threads * range.unroll * range.vector));
  const Size blocks = planner.target_blocks(resident, segments * tiles,
                                            tuning::min_block_tiles * range.chunk_tiles());
  const Size cached = block_threads * scale_by_grain(cached_length(planner), options.grain);
  const Size wanted = smaller(
      tiles, info.total.scans
                 ? clamp(larger(share_of(length, cached), planner.wave(resident) / segments), 1,
                         most_partitions(planner, segments))
                 : share_of(blocks, segments));
  // A vector for every lane, so that the warps' ranges start on the same place in a cache line.
  const int step = warp_size * range.vector;
  const Size warp_length = larger(step, round_up(ceil_divide(length, wanted * block_warps), step));
  const Size partitions = larger(1, ceil_divide(length, block_warps * warp_length));

  // Products have no atomic of their own, and retry when blocks collide.
  const bool atomic = !info.total.reduces ? false
                      : options.finish == Finish::automatic
                          ? info.total.exact && !info.total.multiplies &&
                                budget.state_bytes <= tuning::max_atomic_state_bytes &&
                                partitions > 1
                          : options.finish == Finish::atomic;
  const int counter_bytes =
      sf::cells_offset + (atomic ? sf::cell_array_length(1) * cell_bytes(info) : 0);
  const bool hands_over = info.total.reduces && partitions > 1;
  if (atomic || hands_over) plan.counter_bytes = segments * counter_bytes;
  const Size partials = !atomic && hands_over ? segments * partitions : 0;
  const sf::LargeSegmentArguments<Word> arguments{
      .length = number(length),
      .partitions = number(partitions),
      .warp_length = number(warp_length),
      .partials = plan.take_scratch(partials * budget.state_bytes),
      .counters = {slot::counters},
      .counter_bytes = number(counter_bytes),
      .look_back = plan_look_back(planner, segments, partitions, warp_size)};
  Kernel kernel{.header = "cuda/large_segment/kernel.cuh",
                .name = "large_segment",
                .config = range.config(warp_size),
                .blocks = segments * partitions,
                .threads = block_threads,
                .shared_bytes = block_warps * budget.largest_state_bytes(),
                .resident_blocks = resident};
  kernel.config.emplace_back("atomic", atomic);

  plan.finish = atomic ? Finish::atomic : Finish::tree;
  plan.reason += fmt::format("{} per segment, {}", counted(partitions, "block"), range.describe());
  // The last block's threads fold a range of the partial results each, and are reduced again.
  const Size last_combines =
      ceil_divide(partitions, block_threads) + std::countr_zero(unsigned{block_threads});
  launch_after_clearing(
      planner, range.problem(warp_size, warp_length, last_combines, look_back_depth(partitions)),
      kernel, arguments);
}

}  // namespace segfold::codegen::cuda

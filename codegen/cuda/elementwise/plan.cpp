#include "codegen/cuda/elementwise/config.hpp"
#include "codegen/cuda/primitives/range_fold.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {

void plan_elementwise(Planner& planner) {
  const Size segments = planner.layout.segment_count();
  const Size length = planner.layout.run_length();
  RangeFold range(planner, !planner.info.in_place);  // peeled ends overlap
  range.in_registers = true;
  range.unroll = int(scale_by_grain(range.unroll, std::min(planner.options.grain, 0)).specialise());

  int lanes = range.min_lanes();
  while (lanes < warp_size && lanes * range.unroll < length / range.vector) lanes *= 2;
  const int tile_length = lanes * range.unroll * range.vector;
  const Size tiles = larger(1, ceil_divide(length, tile_length));

  const sf::ElementwiseArguments<Word> arguments{
      .segments = number(segments),
      .tiles = number(tiles),
      .group_bits = number(std::countr_zero(unsigned(lanes))),
      .tile_length = number(tile_length)};
  planner.plan.reason += range.describe();
  planner.launch(range.problem(lanes, tile_length),
                 {.header = "cuda/elementwise/kernel.cuh",
                  .name = "elementwise",
                  .config = range.config(lanes),
                  .arguments = words_of(arguments),
                  .blocks = ceil_divide(segments * tiles, block_threads / lanes),
                  .threads = block_threads,
                  .resident_blocks = planner.resident_blocks(planner.budget.registers())});
}

}  // namespace segfold::codegen::cuda

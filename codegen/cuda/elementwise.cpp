// Plans kernels/elementwise.cuh: cuts each segment into tiles.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/select.hpp"
#include "codegen/cuda/walk.hpp"

namespace segfold::codegen::cuda {

StagePlan plan_elementwise(StageInfo& info, const Gpu& gpu, const Options& options) {
  const Demand demand = demand_of(info);
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.run_length();
  Walk walk = plan_walk(info.layout, demand, true);
  walk.resident = true;
  walk.unroll =
      static_cast<int>(scale_by_grain(walk.unroll, std::min(options.grain, 0)).specialise());

  int lanes = walk.min_lanes();
  while (lanes < warp_size && lanes * walk.unroll < length / walk.vector) lanes *= 2;
  const Size part_length = std::int64_t{lanes} * walk.unroll * walk.vector;
  const Size parts = larger(1, ceil_divide(length, part_length));

  const Kernel kernel{
      .header = "elementwise.cuh",
      .name = "elementwise",
      .config = walk.config(lanes),
      .arguments = words_of(
          sf::ElementwiseArguments<Word>{.segments = number(segments),
                                         .parts = number(parts),
                                         .group_bits = number(std::countr_zero(unsigned(lanes))),
                                         .part_length = number(part_length)}),
      .blocks = ceil_divide(segments * parts, block_threads / lanes),
      .threads = block_threads,
      .resident_blocks = resident_blocks(gpu, block_threads, register_cap(demand, 1))};
  StagePlan stage_plan;
  stage_plan.reason = walk.describe();
  stage_plan.launches = {assemble(print_problem(info, {}), kernel)};
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

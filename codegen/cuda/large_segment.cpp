// Plans kernels/large_segment.cuh: how many blocks a segment gets, and how their results meet.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/select.hpp"
#include "codegen/cuda/walk.hpp"

namespace segfold::codegen::cuda {
namespace {

/// While a block hands over its result it loads nothing. That takes about half a step, and so with
/// this many steps it uses a small part of the margin in `bytes_in_flight`.
constexpr int min_steps = 4;

/// Atomics spare the last block a second reduction, but each member costs it a round trip to L2.
/// Products have no atomic of their own, and retry when blocks collide.
bool atomics_are_faster(const PhaseInfo& phase, Size parts) {
  constexpr int max_state_bytes = 8;
  return phase.exact && !phase.multiplies && phase.state.bytes() <= max_state_bytes && parts > 1;
}

}  // namespace

StagePlan plan_large_segment(StageInfo& info, const Gpu& gpu, const Options& options) {
  // Each phase waits for the whole of the one before, and only a block can wait for itself.
  // Segments must also share blocks if there are more than a grid has.
  if (info.phases.size() > 1 || info.layout.segment_count() > max_blocks) {
    return plan_small_segment(info, gpu, options);
  }

  constexpr int warps = block_threads / warp_size;
  const Demand demand = demand_of(info);
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  const Walk walk = plan_walk(info.layout, demand, true);
  const int resident = resident_blocks(gpu, block_threads, register_cap(demand, 1));

  const Size warp_tile = std::int64_t{warp_size} * walk.unroll * walk.vector;
  const Size steps = larger(1, ceil_divide(length, warps * warp_tile));
  const Size wanted = smaller(
      steps,
      share_of(target_blocks(gpu, options, resident, segments * steps, min_steps), segments));
  // Whole rows of lanes, so that the warps' ranges start on the same place in a cache line.
  const Size row = std::int64_t{warp_size} * walk.vector;
  const Size warp_length = larger(row, round_up(ceil_divide(length, wanted * warps), row));
  const Size parts = larger(1, ceil_divide(length, warps * warp_length));

  const PhaseInfo& phase = info.phases.front();
  const bool atomic = options.finish == Finish::automatic ? atomics_are_faster(phase, parts)
                                                          : options.finish == Finish::atomic;
  // A counter, then a cell for each member, of which there is at most one per byte.
  const Size counter_bytes = std::int64_t{8} * (1 + (atomic ? phase.state.bytes() : 0));
  Kernel kernel{.header = "large_segment.cuh",
                .name = "large_segment",
                .config = walk.config(warp_size),
                .arguments = words_of(
                    sf::LargeSegmentArguments<Word>{.length = number(length),
                                                    .parts = number(parts),
                                                    .warp_length = number(warp_length),
                                                    .partials = {slot::scratch, 0},
                                                    .counters = {slot::counters, 0},
                                                    .counter_bytes = number(counter_bytes)}),
                .blocks = segments * parts,
                .threads = block_threads,
                .shared_bytes = warps * demand.state_bytes,
                .resident_blocks = resident};
  kernel.config.emplace_back("atomic", atomic);

  StagePlan stage_plan;
  stage_plan.finish = atomic ? Finish::atomic : Finish::tree;
  stage_plan.reason =
      fmt::format("{} block{} per segment, {}", parts, parts == 1 ? "" : "s", walk.describe());
  // The last block's threads fold a share of the partial results each, and meet again.
  const Size last_combines =
      ceil_divide(parts, block_threads) + std::countr_zero(unsigned{block_threads});
  const Size chain = walk.chain(warp_length, warp_size, last_combines);
  stage_plan.launches = {assemble(print_problem(info, {.depth = chain}), kernel)};
  if (atomic || parts > 1) stage_plan.counter_bytes = segments * counter_bytes;
  if (!atomic && parts > 1) stage_plan.scratch_bytes = kernel.blocks * demand.state_bytes;
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

// How many threads a segment gets, and what each holds.
#include "codegen/cuda/primitives/look_back.hpp"
#include "codegen/cuda/primitives/range_fold.hpp"
#include "codegen/cuda/small_segment/config.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

/// The most vectors that a lane holds at once: half as many again as in a loop, so that a group of
/// a power of two is always well filled. In order, more would cost L1 a line per lane.
int held_vectors(const Planner& planner, int vector) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  const int bytes = tuning::held_bytes_per_register * budget.registers();
  const int by_registers = info.phases.size() > 1   ? bytes / (vector * held_bytes(info))
                           : info.total.commutative ? budget.unroll(vector) * 3 / 2
                                                    : budget.unroll(vector);
  return std::max(1, std::min(budget.unrolled_elements / vector, by_registers));
}

/// The vectors that a lane should take in all: enough that setting up and reducing across lanes
/// cost about one instruction per byte. Integer and logic instructions have only 4 or 5 to spend.
Size lane_vectors(const Planner& planner, int vector) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  const int held = held_vectors(planner, vector);
  if (info.phases.size() > 1) return held;
  if (info.total.scans) return std::max(held, cached_length(planner) / vector);
  if (budget.compute_bound || budget.input_bytes == 0)
    return std::max(held, tuning::compute_bound_elements / vector);
  const Size round = info.total.combine_cost + budget.state_bytes / 4 + tuning::branch_cost;
  const Size overhead = tuning::setup_cost + tuning::typical_rounds * round;
  return held *
         smaller(share_of(overhead, held * vector * budget.input_bytes), tuning::max_group_tiles);
}

/// The narrowest group in which no lane has more than its share of vectors. While lanes have two to
/// share, it widens further to read whole sectors or to fill an idle card.
int group_size(const Planner& planner, const RangeFold& range, int max_group, int cluster) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  const Size per_lane = scale_by_grain(lane_vectors(planner, range.vector), options.grain);
  const Size vectors = ceil_divide(layout.segment_length() / range.vector, cluster);
  const Size card_threads = std::int64_t{gpu.multiprocessors} * tuning::busy_threads;
  // Only to keep a segment in registers for later phases is a block larger than usual.
  const int widest = info.phases.size() > 1 ? planner.resident_blocks(budget.registers(), 1) : 0;
  max_group = std::min(max_group, std::max(block_threads, int(std::bit_floor(unsigned(widest)))));
  int group = cluster > 1 ? block_threads : range.min_lanes();
  for (; group < max_group; group *= 2) {
    const int wanted =
        layout.segment_count() * group < card_threads ? block_threads : tuning::coalesced_lanes;
    if (group * per_lane >= vectors && (group >= wanted || 2 * group >= vectors)) break;
  }
  return group;
}

/// The blocks that share a segment, if one of this size would not hold it.
int cluster_size(const Planner& planner, const RangeFold& range, int max_group) {
  if (max_group <= block_threads || !may_cluster(planner.info, planner.gpu)) return 1;
  const Size threads =
      ceil_divide(planner.layout.segment_length() / range.vector,
                  scale_by_grain(lane_vectors(planner, range.vector), planner.options.grain));
  if (threads <= tuning::max_unclustered_threads) return 1;
  int blocks = 2;
  while (blocks < sf::max_cluster_blocks && blocks * block_threads < threads) blocks *= 2;
  return blocks;
}

/// An input that all segments share, such as a vector of weights, may come from L2 once per block.
/// Blocks take enough rounds of segments to make that a small share of what they move.
int rounds_per_block(const Layout& layout, int groups) {
  int shared = 0;
  for (const Access& access : layout.accesses) {
    if (moves_elements(access) && layout.is_shared(access)) shared += access.bytes;
  }
  const int own = layout.element_bytes() - shared;
  return own == 0 ? 1 : int(ceil_divide(shared * tuning::own_per_shared_byte, own * groups));
}

}  // namespace

bool may_cluster(const StageInfo& info, const Gpu& gpu) {
  return gpu.architecture >= 90 && gpu.multiprocessors >= sf::max_cluster_blocks &&
         info.phases.size() > 1 && !info.total.scans && !info.uses_arena();
}

// A saved value usually takes the place of the input that it came from.
int held_bytes(const StageInfo& info) {
  int first = 0;
  int later = 0;
  for (const Access& access : info.layout.accesses) {
    if (!access.per_element || access.role != Access::Role::input) continue;
    ((access.phases & 1U) != 0 ? first : later) += std::max(access.bytes, 4);
  }
  return std::max({first, info.saved_bytes, 4}) + later;
}

Size block_capacity(const Planner& planner) {
  const int vector = widest_vector(planner.layout, planner.budget, Along::elements);
  return block_threads * lane_vectors(planner, vector) * vector;
}

void plan_small_segment(Planner& planner, int max_group) {
  auto& [info, gpu, options, layout, budget, plan] = planner;
  const Size length = layout.segment_length();
  const bool has_phases = info.phases.size() > 1;
  RangeFold range(planner, max_group > 1);
  const int cluster = cluster_size(planner, range, max_group);
  const int group = group_size(planner, range, max_group, cluster);
  const int lanes = std::min(group, warp_size);
  const int warps = cluster * group / lanes;
  const Size warp_length = round_up(ceil_divide(length, warps), range.peels ? 1 : range.vector);
  if (!range.splits_at_runs()) {
    const Size vectors = larger(1, ceil_divide(warp_length / range.vector, lanes));
    const Size tiles = ceil_divide(vectors, held_vectors(planner, range.vector));
    const Size last_warp_length = length - (warps - 1) * warp_length;
    range.in_registers = tiles == 1 && (!range.peels || last_warp_length / range.vector >= 2);
    // Equal tiles waste the fewest loads. A longer loop wastes few anyway, and keeps its usual
    // size.
    if (tiles <= (has_phases ? 1 : tuning::max_group_tiles))
      range.unroll = int(ceil_divide(vectors, tiles).specialise());
  }

  plan.reason +=
      fmt::format("{} per segment{}, {}{}", counted(cluster * group, "thread"),
                  cluster > 1 ? " in a cluster" : "", range.describe(),
                  range.in_registers && has_phases ? ", kept in registers for all phases" : "");
  const int threads = std::max(group, block_threads);
  const Size needed = ceil_divide(layout.segment_count(), threads / group) * cluster;
  const sf::SmallSegmentArguments<Word> arguments{
      .segments = number(layout.segment_count()),
      .length = number(length),
      .group_bits = number(std::countr_zero(unsigned(group))),
      .warp_length = number(warp_length),
      .partials = cluster > 1
                      ? plan.take_scratch(needed * std::ssize(info.phases) * budget.state_bytes)
                      : Word{}};
  Kernel kernel{.header = "cuda/small_segment/kernel.cuh",
                .name = "small_segment",
                .config = range.config(lanes),
                .arguments = words_of(arguments),
                .blocks = needed,
                .threads = threads,
                .shared_bytes = warps > 1 ? threads / warp_size * budget.largest_state_bytes() : 0,
                .resident_blocks = planner.resident_blocks(budget.registers(), threads),
                .cluster_blocks = cluster};
  if (const int rounds = rounds_per_block(layout, threads / group); rounds > 1 && cluster == 1)
    kernel.blocks = smaller(needed, planner.target_blocks(kernel.resident_blocks, needed, rounds));
  kernel.config.insert(kernel.config.end(), {{"repeats", kernel.blocks < needed},
                                             {"cluster", cluster},
                                             {"state_bytes", budget.state_bytes}});
  planner.launch(range.problem(lanes, warp_length, std::countr_zero(unsigned(cluster))), kernel);
}

}  // namespace segfold::codegen::cuda

// Plans kernels/small_segment.cuh: how many threads a segment gets, and what each holds.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/select.hpp"
#include "codegen/cuda/walk.hpp"

namespace segfold::codegen::cuda {
namespace {

constexpr int max_block_threads = 1024;
/// Four lanes' vectors are the 64 bytes that memory delivers at a time.
constexpr int coalesced_lanes = 4;
/// What a lane spends outside its elements: instructions to find its range, and a typical number
/// of meetings, each a combine, a shuffle per word and a branch. Read from the machine code.
constexpr int setup_cost = 80;
constexpr int typical_meetings = 6;
constexpr int branch_cost = 3;
/// Where arithmetic is the limit, this many elements outweigh those.
constexpr int compute_bound_elements = 16;
/// A longer loop would make blocks too coarse to end together.
constexpr int max_tiles = 4;
/// With fewer threads than this per multiprocessor, latency counts for more than meetings.
constexpr int busy_threads = 512;
/// What a block moves of its own segments, for each byte that every block reads.
constexpr std::int64_t own_per_shared_byte = 32;

/// Register bytes for one element that stays from phase to phase. A kept value usually takes the
/// place of the input that it came from.
int held_bytes(const StageInfo& info) {
  int first = 0;
  int later = 0;
  for (const Access& access : info.layout.accesses) {
    if (!access.per_element || access.role != Access::Role::input) continue;
    ((access.phases & 1U) != 0 ? first : later) += std::max(access.bytes, 4);
  }
  return std::max({first, info.saved_bytes, 4}) + later;
}

/// The most vectors that a lane holds at once: half as many again as in a loop, so that a team of a
/// power of two is always well filled. In order, a longer piece would cost L1 a line per lane.
int max_held_vectors(const StageInfo& info, const Demand& demand, const Walk& walk, int registers) {
  const int by_code = demand.unrolled_elements / walk.vector;
  const int by_registers = info.phases.size() > 1 ? 2 * registers / (walk.vector * held_bytes(info))
                           : demand.ordered       ? walk.unroll
                                                  : walk.unroll * 3 / 2;
  return std::max(1, std::min(by_code, by_registers));
}

/// The vectors that a lane should take in all: enough that setting up and meeting cost about one
/// instruction per byte. Integer and logic instructions have only 4 or 5 to spend.
Size lane_share(const StageInfo& info, const Demand& demand, const Walk& walk, int held) {
  if (info.phases.size() > 1) return held;
  if (demand.compute_bound || demand.input_bytes == 0)
    return std::max(held, compute_bound_elements / walk.vector);
  const Size overhead =
      setup_cost + typical_meetings * (demand.combine_cost + demand.state_bytes / 4 + branch_cost);
  return held * smaller(share_of(overhead, std::int64_t{held} * walk.vector * demand.input_bytes),
                        max_tiles);
}

/// The narrowest team in which no lane has more than `per_lane` vectors. While lanes have two to
/// share, it widens further to read whole sectors or to fill an idle card.
int team_size(const Layout& layout, const Gpu& gpu, const Walk& walk, Size per_lane, int max_team) {
  const Size vectors = layout.segment_length() / walk.vector;
  const Size card_threads = std::int64_t{gpu.multiprocessors} * busy_threads;
  int team = walk.min_lanes();
  for (; team < max_team; team *= 2) {
    const int wanted =
        layout.segment_count() * team < card_threads ? block_threads : coalesced_lanes;
    if (team * per_lane >= vectors && (team >= wanted || 2 * team >= vectors)) break;
  }
  return team;
}

/// An input that all segments share, such as a vector of weights, comes from L2 once per block.
/// Blocks take enough segments to make that a small share of what they move.
int rounds_per_block(const Layout& layout, int teams) {
  int shared_bytes = 0;
  int own_bytes = 0;
  for (const Access& access : layout.accesses) {
    if (moves_elements(access))
      (layout.is_shared(access) ? shared_bytes : own_bytes) += access.bytes;
  }
  return own_bytes == 0
             ? 1
             : static_cast<int>(std::max<std::int64_t>(
                   1, ceil_divide(shared_bytes * own_per_shared_byte, own_bytes * teams)));
}

StagePlan plan_teams(StageInfo& info, const Gpu& gpu, const Options& options, int max_team) {
  const Demand demand = demand_of(info);
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  const int registers = register_cap(demand, 1);
  Walk walk = plan_walk(info.layout, demand, max_team > 1);
  const int held = max_held_vectors(info, demand, walk, registers);
  const Size per_lane = scale_by_grain(lane_share(info, demand, walk, held), options.grain);
  const int team = team_size(info.layout, gpu, walk, per_lane, max_team);

  const int lanes = std::min(team, warp_size);
  const Size warp_length = walk.part_length(length, team / lanes);
  if (walk.is_one_span) {
    const Size vectors = larger(1, ceil_divide(warp_length / walk.vector, lanes));
    const Size tiles = ceil_divide(vectors, held);
    const Size last_warp_length = length - (team / lanes - 1) * warp_length;
    walk.resident = tiles == 1 && (!walk.has_edges || last_warp_length / walk.vector >= 2);
    // Equal tiles waste the fewest slots. A longer loop wastes few anyway, and keeps its usual
    // size.
    if (tiles <= (info.phases.size() > 1 ? 1 : max_tiles)) {
      walk.unroll = static_cast<int>(ceil_divide(vectors, tiles).specialise());
    }
  }

  const int threads = std::max(team, block_threads);
  const int resident = resident_blocks(gpu, threads, registers);
  const Size groups = ceil_divide(segments, threads / team);
  const int rounds = rounds_per_block(info.layout, threads / team);
  const Size blocks =
      rounds == 1 ? groups : smaller(groups, target_blocks(gpu, options, resident, groups, rounds));
  Kernel kernel{.header = "small_segment.cuh",
                .name = "small_segment",
                .config = walk.config(lanes),
                .arguments = words_of(sf::SmallSegmentArguments<Word>{
                    .segments = number(segments),
                    .length = number(length),
                    .team_bits = number(std::countr_zero(unsigned(team))),
                    .warp_length = number(warp_length)}),
                .blocks = blocks,
                .threads = threads,
                .shared_bytes = team > warp_size ? threads / warp_size * demand.state_bytes : 0,
                .resident_blocks = resident};
  kernel.config.emplace_back("repeats", blocks < groups);
  const Problem problem =
      print_problem(info, {.depth = walk.chain(warp_length, lanes), .save_values = walk.resident});

  StagePlan stage_plan;
  stage_plan.reason = fmt::format(
      "{} thread{} per segment, {}{}", team, team == 1 ? "" : "s", walk.describe(),
      walk.resident && info.phases.size() > 1 ? ", kept in registers for all phases" : "");
  stage_plan.launches = {assemble(problem, kernel)};
  return stage_plan;
}

}  // namespace

Size block_capacity(const StageInfo& info) {
  const Demand demand = demand_of(info);
  const int registers = register_cap(demand, 1);
  Walk walk;
  walk.vector = widest_vector(info.layout, demand, Along::elements);
  walk.unroll = loop_unroll(demand, walk.vector, registers);
  const int held = max_held_vectors(info, demand, walk, registers);
  return block_threads * lane_share(info, demand, walk, held) * walk.vector;
}

StagePlan plan_small_segment(StageInfo& info, const Gpu& gpu, const Options& options) {
  const int by_registers = gpu.registers_per_multiprocessor / register_cap(demand_of(info), 1);
  const int widest = std::min({max_block_threads, gpu.threads_per_multiprocessor, by_registers});
  const int max_team =
      info.phases.size() > 1 ? static_cast<int>(std::bit_floor(unsigned(widest))) : 0;
  return plan_teams(info, gpu, options, std::max(max_team, block_threads));
}

StagePlan plan_thread_per_segment(StageInfo& info, const Gpu& gpu, const Options& options) {
  return plan_teams(info, gpu, options, 1);
}

}  // namespace segfold::codegen::cuda

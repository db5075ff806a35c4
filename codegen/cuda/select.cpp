// Chooses how a GPU runs a stage.
//
// A reduction is bound by memory, so every strategy aims at the same thing: 16-byte loads, several
// per thread before the first is used, in enough threads to fill the card, in one launch. They
// differ in how many threads share a segment.
//
//   many-segment   One thread. A block copies a flat tile of whole segments to shared memory, so
//                  odd lengths and addresses cost nothing, and no lanes have to meet.
//   small-segment  A power-of-two team, up to a block, that holds the segment in its registers.
//                  Later phases find it there.
//   large-segment  Enough blocks for whole waves. The last to arrive folds the others' partial
//                  results in order, or, for an exact operator, collects their atomics.
//   columns        Lanes run across segments, which is where memory is contiguous.
//   elementwise    Nothing is reduced.
//
// The rule takes the first that applies:
//
//   1. columns, if neighbouring segments are nearer in memory than neighbouring elements.
//   2. many-segment, if segments are short and packed, and a thread each keeps the card busy or is
//      done at once. Lanes that share a short segment would spend their time meeting.
//   3. small-segment, if a segment fits in one block's registers, and there are enough segments or
//      too little work to be worth a second block. It needs no loop, no scratch and no atomic.
//   4. large-segment.
//
// The thresholds follow from the bytes, registers and instructions of the stage (budget.hpp) and
// from the card's size. They were set by reading machine code and counting sectors, not by timing.
#include "codegen/cuda/select.hpp"

#include <algorithm>

#include "codegen/cuda/budget.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Threads per multiprocessor that hide the latency of shared memory, and that of arithmetic.
constexpr int threads_for_tiles = 128;
constexpr int threads_for_arithmetic = 1024;
/// Instructions that take about as long as one load from memory.
constexpr int latency_cost = 256;
/// Instructions that one block runs in about the time that a second takes to hand over its result.
constexpr int handover_cost = 1 << 17;
/// The longest segment of 4-byte elements that the registers of one block hold.
constexpr std::int64_t on_chip_length = 1 << 15;
/// The columns of the narrowest tile, and the rows that such a tile reads in a few microseconds.
constexpr int tile_columns = 32;
constexpr std::int64_t short_column = 1 << 10;

struct Choice {
  Strategy strategy;
  std::string why;
};

bool runs_across_segments(const Layout& layout) {
  const Access* access = layout.largest_access();
  if (access == nullptr || !is_memory(*access) || layout.segment_count() == 1) return false;
  const Size across = magnitude(access->segment_strides.back());
  return across != 0 && across < magnitude(access->element_strides.back());
}

bool suits_one_thread(const StageInfo& info, const Gpu& gpu) {
  const Demand demand = demand_of(info);
  const int needed = demand.compute_bound ? threads_for_arithmetic : threads_for_tiles;
  return fits_in_tiles(info.layout) &&
         (info.layout.segment_count() >= std::int64_t{gpu.multiprocessors} * needed ||
          info.layout.run_length() * (demand.element_cost + 1) <= latency_cost);
}

Choice choose(const StageInfo& info, const Gpu& gpu, const Options& options) {
  if (!info.total.reduces) return {Strategy::elementwise, "nothing is reduced"};
  if (options.strategy != Strategy::automatic) return {options.strategy, "forced"};
  if (options.finish == Finish::atomic)
    return {Strategy::large_segment, "an atomic finish is forced"};

  const Size length = info.layout.segment_length();
  if (runs_across_segments(info.layout))
    return {Strategy::columns, "the reduced axis is not the contiguous one"};
  if (suits_one_thread(info, gpu)) return {Strategy::many_segment, "segments are short and packed"};
  if (length > block_capacity(info))
    return {Strategy::large_segment, "a segment is too long for a block of the usual size"};
  if (info.layout.segment_count() < gpu.multiprocessors &&
      length * demand_of(info).element_cost > handover_cost) {
    return {Strategy::large_segment, "a block per segment would leave multiprocessors idle"};
  }
  return {Strategy::small_segment, "a segment fits in one block"};
}

StagePlan plan(Strategy strategy, StageInfo& info, const Gpu& gpu, const Options& options) {
  switch (strategy) {
    case Strategy::many_segment: return plan_many_segment(info, gpu, options);
    case Strategy::small_segment: return plan_small_segment(info, gpu, options);
    case Strategy::large_segment: return plan_large_segment(info, gpu, options);
    case Strategy::columns: return plan_columns(info, gpu, options);
    default:
      if (info.total.reduces)
        fail("the {} strategy cannot be forced on a regular reduction", name_of(strategy));
      return info.layout.segment_count() > 1 && suits_one_thread(info, gpu)
                 ? plan_many_segment(info, gpu, options)
                 : plan_elementwise(info, gpu, options);
  }
}

StagePlan select_by_domain(StageInfo& info, const Gpu& gpu, const Options& options) {
  if (info.is_keyed) return select_keyed(info, gpu, options);
  if (info.is_ragged()) return select_ragged(info, gpu, options);
  const auto [strategy, why] = choose(info, gpu, options);
  StagePlan stage_plan = plan(strategy, info, gpu, options);
  stage_plan.strategy = strategy;
  stage_plan.reason = fmt::format("{}: {}", why, stage_plan.reason);
  return stage_plan;
}

}  // namespace

// A stage of several phases gives each segment to one block, or each tile of columns.
bool fuses(const StageInfo& info, const Gpu& gpu, const Options& options) {
  if (info.is_ragged()) return false;  // any segment may span the whole card
  if (options.finish == Finish::atomic) return false;
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  if (!info.runs_across) return length <= on_chip_length || segments >= gpu.multiprocessors;
  return length <= short_column || segments >= std::int64_t{gpu.multiprocessors} * tile_columns;
}

StagePlan select(const StageInfo& given, const Gpu& gpu, const Options& options) {
  StageInfo info = given;
  if (options.finish == Finish::atomic && info.total.reduces && !info.phases.front().atomic) {
    fail(
        "an atomic finish needs an exact operator: add, multiply, minimum, maximum or a bit "
        "operation, on integers or bools. Leave the finish automatic");
  }
  if (!info.uses_arena()) return select_by_domain(info, gpu, options);
  Gpu rest = gpu;
  rest.shared_bytes_per_block -= block_header_bytes;
  StagePlan stage_plan = select_by_domain(info, rest, options);
  add_arenas(stage_plan, gpu);
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

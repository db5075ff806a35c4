// Chooses how a GPU runs a stage.
//
// A reduction is bound by memory, so every strategy aims at the same thing: 16-byte loads, several
// per thread before the first is used, in enough threads to fill the card, in one launch. For
// regular segments they differ in how many threads share one, and the rule takes the first that
// applies:
//
//   1. columns, if neighbouring segments are nearer in memory than neighbouring elements.
//   2. many-segment, if segments are short and packed, and a thread each keeps the card busy or is
//      done at once. Lanes that share a short segment would spend their time combining.
//   3. small-segment, if a segment fits in one block's registers, and there are enough segments or
//      too little work to be worth a second block. It needs no loop, no scratch and no atomic.
//   4. large-segment, unless the stage cannot be split over blocks. Then it is small-segment.
//
// Each strategy's config.hpp describes it, and tuning.hpp has the thresholds.
#include "codegen/cuda/strategies.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cuda {
namespace {

struct Choice {
  Strategy strategy;
  std::string why;
};

bool suits_one_thread(const Planner& planner) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  const int needed =
      budget.compute_bound ? tuning::threads_for_arithmetic : tuning::threads_for_staging;
  return can_stage(layout) &&
         (layout.segment_count() >= std::int64_t{gpu.multiprocessors} * needed ||
          layout.run_length() * (budget.element_cost + 1) <= tuning::latency_cost);
}

/// Each phase waits for the whole of the one before, and only a block or a cluster can wait for
/// itself.
Choice large_segment_if_possible(const StageInfo& info, const std::string& why) {
  if (info.phases.size() > 1)
    return {Strategy::small_segment,
            why + ", but only one block or cluster can run several phases"};
  if (info.layout.segment_count() > max_blocks)
    return {Strategy::small_segment, why + ", but there are more segments than a grid has blocks"};
  return {Strategy::large_segment, why};
}

Choice choose(const Planner& planner) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  if (info.is_keyed) return {Strategy::keyed, ""};
  if (info.is_ragged()) return {Strategy::ragged, ""};
  if (!info.total.reduces && !info.total.scans)
    return {Strategy::elementwise, "no reduction or scan spans its elements"};
  if (options.strategy == Strategy::large_segment)
    return large_segment_if_possible(info, "large-segment is forced");
  if (options.strategy > Strategy::columns)
    fail("the {} strategy cannot be forced on a regular reduction", name_of(options.strategy));
  if (options.strategy != Strategy::automatic) return {options.strategy, "forced"};
  if (options.finish == Finish::atomic && info.total.reduces)
    return large_segment_if_possible(info, "an atomic finish is forced");

  if (info.runs_across) return {Strategy::columns, "the reduced axis is not the contiguous one"};
  if (suits_one_thread(planner)) return {Strategy::many_segment, "segments are short and packed"};
  if (layout.segment_length() > block_capacity(planner))
    return large_segment_if_possible(info, "a segment is too long for a block of the usual size");
  if (layout.segment_count() < gpu.multiprocessors &&
      layout.segment_length() * budget.element_cost > tuning::handover_cost) {
    return large_segment_if_possible(info, "a block per segment would leave multiprocessors idle");
  }
  return {Strategy::small_segment, "a segment fits in one block"};
}

void plan(Strategy strategy, Planner& planner) {
  switch (strategy) {
    case Strategy::many_segment: return plan_many_segment(planner);
    case Strategy::small_segment: return plan_small_segment(planner);
    case Strategy::large_segment: return plan_large_segment(planner);
    case Strategy::columns: return plan_columns(planner);
    case Strategy::ragged:
      return has_short_segments(planner.info, planner.gpu) ? plan_short_segments(planner)
                                                           : plan_ragged(planner);
    case Strategy::keyed: return plan_keyed(planner);
    default:
      return !planner.info.in_place && planner.layout.segment_count() > 1 &&
                     suits_one_thread(planner)
                 ? plan_many_segment(planner)
                 : plan_elementwise(planner);
  }
}

}  // namespace

// A stage of several phases gives each segment to one block or cluster, or each panel of columns.
// That pays if the block reads it quickly and once, or if there are enough of them to fill the card
// anyway.
bool fuses(const StageInfo& info, const Gpu& gpu, const Options& options) {
  if (info.is_ragged()) return has_short_segments(info, gpu);  // others may span the whole card
  if (options.finish == Finish::atomic) return false;
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  if (!info.runs_across) {
    const int blocks = may_cluster(info, gpu) ? sf::max_cluster_blocks : 1;
    const int held = blocks * gpu.registers_per_multiprocessor * tuning::held_bytes_per_register;
    return length <= held / held_bytes(info) || segments * blocks >= gpu.multiprocessors;
  }
  const int panel = tuning::line_lanes * widest_vector(info.layout, Budget(info), Along::segments);
  return length <= tuning::short_column || segments >= std::int64_t{gpu.multiprocessors} * panel;
}

StagePlan select(const StageInfo& info, const Gpu& gpu, const Options& options) {
  if (options.finish == Finish::atomic && info.total.reduces && !info.total.atomic) {
    fail(
        "an atomic finish needs an exact operator: add, multiply, minimum, maximum or a bit "
        "operation, on integers or bools. Leave the finish automatic");
  }
  Planner planner{info, gpu, options};
  const auto [strategy, why] = choose(planner);
  planner.plan.strategy = strategy;
  if (!why.empty()) planner.plan.reason = why + ": ";
  plan(strategy, planner);
  if (info.uses_arena()) planner.add_arena();
  return std::move(planner.plan);
}

}  // namespace segfold::codegen::cuda

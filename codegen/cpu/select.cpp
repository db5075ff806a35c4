// Which CPU kernel runs a regular stage. The strategies differ in what the SIMD lanes hold.
//
//   many-segment   A segment each. Nothing is combined across lanes and operand order is kept,
//                  but the input must be transposed, and there must be segments to fill the lanes.
//   small-segment  Elements of one segment. Lanes are combined for a register's worth of segments
//                  at once, which costs one `combine` per segment.
//   large-segment  Elements of one segment, combined for each segment by itself. It spreads a
//                  long segment over several threads.
//   columns        A segment each, where neighbouring segments are adjacent in memory. Nothing is
//                  transposed, and long columns are spread over threads.
//   elementwise    Elements, with nothing to reduce or scan.
//
// The rule: if memory runs across the segments, or each pairs a row with a column, columns.
// Otherwise, too few segments for the lanes or the threads, or long ones, take large-segment, where
// combining lanes is lost in the reading. Short ones take many-segment, where it would cost more
// than transposing does. That limit is higher for an operator that does not commute, since every
// strategy must then transpose, and lower where `combine` is hidden by the wait for memory.
// Many-segment also takes segments with nothing to transpose. Where segments are made of runs that
// lie side by side with their neighbours', it takes short runs, and small-segment longer ones.
// The rest take small-segment. An atomic finish would save only the folding of a few partial
// results (5.5% at best over 106 cases), so a call that asks for one gets the tree.
// A stage that scans follows the same rule, whether or not it also reduces.
//
// Work is cut by shape alone, so the bits of a result do not depend on the number of threads.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/strategies.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

/// The most that a caller can force on small-segment, on any device.
constexpr std::int64_t longest_forced_small = 4096;

struct Choice {
  Strategy strategy;
  std::string reason;
};

/// Whether one segment's runs are far apart, with those of the others between them, and shorter
/// than this.
bool has_interleaved_runs(const CpuStage& stage, Size bytes) {
  const Access* main = stage.main;
  if (main == nullptr || stage.runs < 2 || stage.run_length * stage.main_bytes >= bytes)
    return false;
  return magnitude(main->segment_strides.back()) < magnitude(main->element_strides.end()[-2]);
}

bool suits_blocking(const CpuStage& stage) {
  return stage.inner > 1 && stage.run_length >= 2 * stage.lanes && stage.has_one_phase() &&
         !stage.ordered && !stage.info.total.scans && stage.lanes > 1 &&
         has_interleaved_runs(stage, tuning::long_run_bytes);
}

Size longest_for_many(const CpuStage& stage) {
  if (stage.ordered) {
    const bool is_even = stage.run_length % stage.lanes == 0;
    // At the limit itself, a lane for each row wins only in the cache.
    return stage.lanes *
               (is_even ? tuning::longest_transposed_in_order : tuning::longest_uneven_in_order) -
           (stage.from_memory ? 1 : 0);
  }
  // Transposing reads in bursts, which gets 85% of the speed of memory where steady reads get all.
  if (stage.from_memory && stage.main_bytes >= 4 && stage.main_bytes <= 8 &&
      !stage.info.total.writes_elements) {
    const bool is_hidden = stage.info.total.combine_cost <= tuning::hidden_combine_cost &&
                           stage.info.total.state.bytes() <= 8;
    return stage.lanes * (is_hidden ? 1 : tuning::longest_transposed_from_memory);
  }
  const Size registers = tuning::longest_transposed +
                         stage.info.total.combine_cost / tuning::combine_cost_per_register;
  // Every input is transposed, but narrow elements go several to a word.
  const Size elements = stage.lanes * smaller(registers, 2 * tuning::longest_transposed) *
                        (stage.main_bytes < 4 ? 2 : 1);
  return elements / std::clamp(stage.transposed_inputs, 1, 2) - 1;
}

Choice choose(const CpuStage& stage) {
  if (suits_tiling(stage))
    return {Strategy::columns, "each segment pairs a row with a column, so registers are tiled"};
  if (stage.info.runs_across) {
    return {Strategy::columns,
            fmt::format("memory runs across {} columns, not along them", stage.inner)};
  }
  if (suits_blocking(stage)) {
    return {Strategy::small_segment, "the runs of neighbouring segments lie side by side"};
  }
  const std::int64_t lanes = stage.lanes;
  const bool fills_lanes = 2 * stage.inner > lanes || stage.run_length <= stage.inner;
  if (fills_lanes && has_interleaved_runs(stage, tuning::short_run_bytes)) {
    return {Strategy::many_segment, "the short runs of neighbouring segments lie side by side"};
  }
  const bool fills_threads = stage.length * smaller(lanes, stage.segments) <= stage.task_elements ||
                             stage.groups(lanes) >= tuning::enough_tasks;
  const bool few_idle_lanes = 16 * (round_up(stage.inner, lanes) - stage.inner) <= stage.inner;
  if (stage.transposed_inputs == 0 && !stage.info.total.writes_elements &&
      !stage.info.total.scatters && few_idle_lanes && (fills_threads || stage.has_one_phase())) {
    return {Strategy::many_segment, "nothing needs transposing, and the segments fill the lanes"};
  }
  // Combining a register's worth of segments costs as much as combining a few by themselves.
  const std::int64_t few = std::max<std::int64_t>(
      lanes / (stage.ordered ? tuning::group_combine_share_in_order : tuning::group_combine_share),
      1);
  if ((!fills_lanes && stage.inner <= few) || !fills_threads) {
    return {Strategy::large_segment,
            fmt::format("too few segments to give each of {} lanes its own", lanes)};
  }
  const Size longest = longest_for_many(stage);
  if (fills_lanes && stage.run_length <= longest) {
    return {Strategy::many_segment,
            fmt::format(
                "runs of up to {} elements are cheaper to transpose than to combine across lanes{}",
                longest, stage.ordered ? " in order" : "")};
  }
  const Size small = lanes * (stage.info.phases.size() > 1 ? tuning::longest_small_in_phases
                                                           : tuning::longest_small);
  if (stage.length <= small) {
    return {Strategy::small_segment,
            fmt::format("segments of up to {} elements share the combining of lanes, {} at a time",
                        small, lanes)};
  }
  return {Strategy::large_segment,
          fmt::format("segments of over {} elements fill the lanes by themselves", small)};
}

StagePlan plan_with(const CpuStage& stage, Strategy strategy) {
  switch (strategy) {
    case Strategy::many_segment: return plan_many_segment(stage);
    case Strategy::large_segment: return plan_large_segment(stage);
    case Strategy::columns: return suits_tiling(stage) ? plan_tiled(stage) : plan_columns(stage);
    case Strategy::small_segment:
      if (stage.options.strategy == strategy && stage.length > longest_forced_small) {
        fail(
            "small-segment takes segments of up to {} elements, and these have {}; force "
            "large-segment or leave the strategy automatic",
            longest_forced_small, stage.length);
      }
      return plan_small_segment(stage, suits_blocking(stage));
    default:
      fail(
          "{} cannot be forced on regular segments; use large-segment, small-segment, many-segment "
          "or columns",
          name_of(strategy));
  }
}

}  // namespace

bool fuses(const StageInfo& info, const Cpu& cpu, const Options& /*options*/) {
  // A segment that fits a tile is read from memory once. Longer ones take a pass per phase, on all
  // threads.
  if (info.is_ragged()) return true;
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  // Phases that share a kernel leave each segment to one thread, and read it again from the cache.
  if (length <= tuning::one_thread_elements / larger(segments, 1)) return true;
  const std::int64_t cached_elements = cpu.l2_bytes / 2;
  if (info.runs_across) return length <= cached_elements / (16 * cpu.vector_bytes);
  return length <= cached_elements && segments >= tuning::least_fused_segments;
}

StagePlan select(const StageInfo& info, const Cpu& cpu, const Options& options) {
  const CpuStage stage(info, cpu, options);
  if (info.is_ragged()) return plan_ragged(stage);
  if (info.is_keyed) return info.by_rank ? plan_groups(stage) : plan_keyed(stage);
  Choice choice = {Strategy::elementwise, "no reduction or scan spans its elements"};
  const bool has_segments = info.total.reduces || info.total.scans;
  if (has_segments) {
    // As on any device, so that options that work here work there.
    if (options.finish == Finish::atomic && info.total.reduces && !info.total.exact) {
      fail(
          "an atomic finish needs an exact operator: add, multiply, minimum, maximum or a bit "
          "operation on integers; leave the finish automatic");
    }
    choice = options.strategy == Strategy::automatic ? choose(stage)
                                                     : Choice{options.strategy, "forced"};
  }
  StagePlan plan = has_segments ? plan_with(stage, choice.strategy) : plan_elementwise(stage);
  plan.strategy = choice.strategy;
  plan.reason = std::move(choice.reason);
  return plan;
}

}  // namespace segfold::codegen::cpu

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
//   elementwise    Elements, with nothing to reduce.
//
// The rule: if memory runs across the segments, columns. Otherwise, too few segments for the lanes
// or the threads, or long ones, take large-segment, where combining lanes is lost in the reading.
// Short ones take many-segment, where it would cost more than transposing does. That limit is
// higher for an operator that does not commute, since every strategy must then transpose, and
// lower where `combine` is hidden by the wait for memory.
// Many-segment also takes segments with nothing to transpose. Where segments are made of runs that
// lie side by side with their neighbours', it takes short runs, and small-segment longer ones.
// The rest take small-segment. Atomics would save only the folding of a few partial results, and
// need a pass to clear their totals, so they are used only when forced.
//
// Work is cut by shape alone, so the bits of a result do not depend on the number of threads.
#include "codegen/cpu/selector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/strategies.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

// Crossover lengths, in registers. They were measured on a Zen 5 with segfold-sweep.
/// Transposing this many costs as much as combining the lanes of a sum.
constexpr std::int64_t longest_transposed = 4;
/// Transposing one more costs as much as this many instructions of `combine`.
constexpr std::int64_t combine_cost_per_register = 6;
constexpr std::int64_t longest_transposed_in_order = 16;
/// If the lanes shared a run of no whole number of registers, its end would be a block by itself.
constexpr std::int64_t longest_uneven_in_order = 48;
constexpr std::int64_t longest_transposed_from_memory = 3;
constexpr std::int64_t longest_small = 256;
/// With several phases, a register's worth of segments should stay in the first-level cache.
constexpr std::int64_t longest_small_in_phases = 16;
/// With so few rows, accumulators never need to leave the registers.
constexpr std::int64_t most_rows_at_once = 4;

/// A `combine` this cheap, of one word, is done while a register comes from memory.
constexpr std::int64_t hidden_combine_cost = 3;

/// The most that a caller can force on small-segment, on any device.
constexpr std::int64_t longest_forced_small = 4096;

struct Choice {
  Strategy strategy;
  std::string reason;
};

/// Whether the access moves less from segment to segment than along one, where it is not adjacent.
bool lies_across(const Access& access) {
  return access.element_step() == Step::other &&
         magnitude(access.segment_strides.back()) < magnitude(access.element_strides.back());
}

/// Whether more bytes would be gathered with the lanes along the segments than across them.
bool runs_across(const Job& job) {
  int balance = 0;
  for (const Access& access : job.info.layout.accesses) {
    if (!access.per_element || access.role == Access::Role::induction) continue;
    if (lies_across(access)) {
      balance += access.bytes;
    } else if (access.segment_step() == Step::other) {
      balance -= access.bytes;
    }
  }
  return job.inner > 1 && balance > 0;
}

/// Whether one segment's runs are pieces far apart, between which those of the others lie, and
/// shorter than this.
bool has_interleaved_runs(const Job& job, Size bytes) {
  const Access* main = job.info.layout.largest_access();
  if (main == nullptr || job.runs < 2 || job.run_length * job.main_bytes >= bytes) return false;
  return magnitude(main->segment_strides.back()) < magnitude(main->element_strides.end()[-2]);
}

bool suits_bands(const Job& job) {
  constexpr std::int64_t long_run_bytes = 128 << 10;  // memory delivers such pieces at full speed
  return job.inner > 1 && job.run_length >= 2 * job.lanes && job.info.phases.size() == 1 &&
         !job.ordered && job.lanes > 1 && has_interleaved_runs(job, long_run_bytes);
}

Size longest_for_many(const Job& job) {
  if (job.ordered) {
    const bool is_even = job.run_length % job.lanes == 0;
    // At the limit itself, a lane for each row wins only in the cache.
    return job.lanes * (is_even ? longest_transposed_in_order : longest_uneven_in_order) -
           (job.from_memory ? 1 : 0);
  }
  // Transposing reads in bursts, which gets 85% of the speed of memory where steady reads get all.
  if (job.from_memory && job.main_bytes >= 4 && job.main_bytes <= 8 && !job.writes_elements) {
    const bool is_hidden = job.combine_cost <= hidden_combine_cost && job.state_bytes <= 8;
    return job.lanes * (is_hidden ? 1 : longest_transposed_from_memory);
  }
  const Size registers = longest_transposed + job.combine_cost / combine_cost_per_register;
  // Every input is transposed, but narrow elements go several to a word.
  const Size elements =
      job.lanes * smaller(registers, 2 * longest_transposed) * (job.main_bytes < 4 ? 2 : 1);
  return elements / std::clamp(job.transposed_inputs, 1, 2) - 1;
}

Choice choose(const Job& job) {
  const bool atomic = job.options.finish == Finish::atomic;
  if (runs_across(job)) {
    return {Strategy::columns,
            fmt::format("memory runs across {} columns, not along them", job.inner)};
  }
  if (atomic) return {Strategy::large_segment, "an atomic finish was asked for"};

  if (suits_bands(job)) {
    return {Strategy::small_segment, "the runs of neighbouring segments lie side by side"};
  }
  const std::int64_t lanes = job.lanes;
  constexpr std::int64_t short_run_bytes = 1024;
  const bool fills_lanes = 2 * job.inner > lanes || job.run_length <= job.inner;
  if (fills_lanes && has_interleaved_runs(job, short_run_bytes)) {
    return {Strategy::many_segment, "the short runs of neighbouring segments lie side by side"};
  }
  const bool fills_threads =
      job.length * smaller(lanes, job.segments) <= job.task_elements() || job.groups(lanes) >= 16;
  const bool few_idle_lanes = 16 * (round_up(job.inner, lanes) - job.inner) <= job.inner;
  if (job.transposed_inputs == 0 && !job.writes_elements && few_idle_lanes &&
      (fills_threads || job.info.phases.size() == 1)) {
    return {Strategy::many_segment, "nothing needs transposing, and the segments fill the lanes"};
  }
  // Combining a register's worth of segments costs as much as combining a few by themselves.
  const std::int64_t few = std::max<std::int64_t>(lanes / (job.ordered ? 3 : 5), 1);
  if ((!fills_lanes && job.inner <= few) || !fills_threads) {
    return {Strategy::large_segment,
            fmt::format("too few segments to give each of {} lanes its own", lanes)};
  }
  const Size longest = longest_for_many(job);
  if (fills_lanes && job.run_length <= longest) {
    return {Strategy::many_segment,
            fmt::format(
                "runs of up to {} elements are cheaper to transpose than to combine across lanes{}",
                longest, job.ordered ? " in order" : "")};
  }
  const Size small = lanes * (job.info.phases.size() > 1 ? longest_small_in_phases : longest_small);
  if (job.length <= small) {
    return {Strategy::small_segment,
            fmt::format("segments of up to {} elements share the combining of lanes, {} at a time",
                        small, lanes)};
  }
  return {Strategy::large_segment,
          fmt::format("segments of over {} elements fill the lanes by themselves", small)};
}

Design design_columns(const Job& job) {
  if (job.length <= most_rows_at_once && job.options.finish != Finish::atomic)
    return many_segment(job);
  return has_narrow_columns(job) ? narrow_columns(job) : wide_columns(job);
}

Design design_map(const Job& job) {
  // many-segment fills the lanes when runs are short, and transposes what would be gathered.
  const auto transposed = [](const Access& access) {
    return access.role == Access::Role::input && access.segment_step() == Step::unit &&
           lies_across(access);
  };
  if ((job.run_length < job.lanes && job.inner > job.run_length) ||
      (job.inner >= job.lanes && std::ranges::any_of(job.info.layout.accesses, transposed))) {
    return many_segment(job);
  }
  return job.info.phases.size() == 1 ? elementwise(job) : large_segment(job);
}

Design design(const Job& job, Strategy strategy) {
  switch (strategy) {
    case Strategy::many_segment: return many_segment(job);
    case Strategy::large_segment: return large_segment(job);
    case Strategy::columns: return design_columns(job);
    case Strategy::small_segment:
      if (job.options.strategy == strategy && job.length > longest_forced_small) {
        fail(
            "small-segment takes segments of up to {} elements, and these have {}; force "
            "large-segment or leave the strategy automatic",
            longest_forced_small, job.length);
      }
      return suits_bands(job) ? small_segment_in_bands(job) : small_segment(job);
    default:
      fail(
          "{} cannot be forced on regular segments; use large-segment, small-segment, many-segment "
          "or columns",
          name_of(strategy));
  }
}

}  // namespace

bool fuses(const StageInfo& info, const Cpu& cpu, const Options& options) {
  // A segment that fits a tile is read from memory once. Longer ones take a pass per phase, on all
  // threads.
  if (info.is_ragged()) return true;
  const Size segments = info.layout.segment_count();
  const Size length = info.layout.segment_length();
  if (options.finish == Finish::atomic) return false;
  // Phases that share a kernel leave each segment to one thread, and read it again from the cache.
  constexpr std::int64_t enough_segments = 8;
  constexpr std::int64_t one_thread_elements = 1 << 16;
  if (length <= one_thread_elements / larger(segments, 1)) return true;
  const std::int64_t cached_elements = cpu.l2_bytes / 2;
  if (info.runs_across) return length <= cached_elements / (64 * lanes_of(cpu));
  return length <= cached_elements && segments >= enough_segments;
}

StagePlan select(const StageInfo& info, const Cpu& cpu, const Options& options) {
  if (info.is_ragged()) return select_ragged(info, cpu, options);
  if (info.is_keyed) return select_keyed(info, cpu, options);
  const Job job(info, cpu, options);
  Choice choice = {Strategy::elementwise, "nothing is reduced"};
  if (job.reduces) {
    const auto inexact = [](const PhaseInfo& phase) { return phase.reduces && !phase.exact; };
    if (options.finish == Finish::atomic && std::ranges::any_of(info.phases, inexact)) {
      fail(
          "an atomic finish needs an exact operator: add, multiply, minimum, maximum or a bit "
          "operation on integers; leave the finish automatic");
    }
    choice =
        options.strategy == Strategy::automatic ? choose(job) : Choice{options.strategy, "forced"};
  }
  StagePlan stage_plan = job.launch(job.reduces ? design(job, choice.strategy) : design_map(job));
  stage_plan.strategy = choice.strategy;
  stage_plan.reason = std::move(choice.reason);
  return stage_plan;
}

}  // namespace segfold::codegen::cpu

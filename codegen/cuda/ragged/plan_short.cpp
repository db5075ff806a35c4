// How many lanes share a short segment, and what each holds.
#include "codegen/cuda/ragged/config.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Groups are numbered in 32 bits, with room for a round past the last.
constexpr std::int64_t max_groups = std::int64_t{1} << 31;

int lane_elements(const StageInfo& info, const Budget& budget) {
  const int fitting = tuning::held_bytes_per_register * budget.registers() / held_bytes(info);
  return std::min({tuning::max_short_elements, fitting, budget.unrolled_elements});
}

}  // namespace

bool has_short_segments(const StageInfo& info, const Gpu& gpu) {
  const PhaseInfo& phase = info.total;
  const Size segments = info.layout.segment_extents.front();
  if (!info.offsets->checked || phase.scans || !phase.commutative || info.uses_arena())
    return false;
  const Budget budget(info);
  if (info.offsets->longest > warp_size * lane_elements(info, budget) ||
      info.layout.segment_count() > max_groups)
    return false;
  const Size places = segments * info.offsets->longest;
  const Size elements = info.offsets->span();
  const std::int64_t at_once = std::int64_t{gpu.multiprocessors} * gpu.threads_per_multiprocessor;
  if (info.phases.size() > 1) return places <= larger(tuning::max_short_waste * elements, at_once);
  // Modelled: 9 to 36% for sums around 64 to 2. The merge path does a costly step only once.
  return phase.reduces && elements >= at_once && info.layout.column_count() == 1 &&
         budget.element_cost + phase.combine_cost <= tuning::trivial_cost &&
         places <= elements * tuning::max_short_waste * 2 / 3;
}

void plan_short_segments(Planner& planner) {
  auto& [info, gpu, options, layout, budget, plan] = planner;
  const Size longest = larger(info.offsets->longest, 1);
  int lanes = 1;
  const int usual = std::min(lane_elements(info, budget), tuning::short_elements);
  while (lanes < warp_size && lanes * usual < longest) lanes *= 2;
  // In twos, so that a new longest segment seldom compiles a new kernel.
  const auto count = static_cast<int>(round_up(ceil_divide(longest, lanes), 2).specialise());
  plan.reason = fmt::format("no segment has over {} elements, so each stays in the registers of {}",
                            lanes * count, counted(lanes, "lane"));
  const int resident = planner.resident_blocks(budget.registers());
  const Size needed = ceil_divide(layout.segment_count(), block_threads / lanes);
  const sf::ShortArguments<Word> arguments{.groups = number(layout.segment_count()),
                                           .columns = number(layout.column_count())};
  const auto alignment = [&](const Access& access) {
    return vector_alignment(planner.layout, access, Along::elements, 1);
  };
  planner.launch(
      print_problem(info, {.depth = count + lanes, .save_values = true, .alignment = alignment}),
      {.header = "cuda/ragged/short.cuh",
       .name = "ragged_short",
       .config = {{"lanes", lanes}, {"count", count}, {"has_columns", layout.column_count() > 1}},
       .arguments = words_of(arguments),
       .blocks = smaller(needed, planner.target_blocks(resident, needed, tuning::tiles_per_wave)),
       .threads = block_threads,
       .resident_blocks = resident});
}

}  // namespace segfold::codegen::cuda

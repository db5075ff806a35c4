// Which segments fit in shared memory, and how many a block takes.
#include "codegen/cuda/many_segment/config.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

bool is_staged(const Layout& layout, const Access& access) {
  return sf::is_staged(moves_elements(access), layout.is_packed(access));
}

Size staged_segment_bytes(const Layout& layout) {
  Size bytes = 0;
  for (const Access& access : layout.accesses) {
    if (is_staged(layout, access)) bytes += access.bytes * layout.run_length();
  }
  return bytes;
}

}  // namespace

bool can_stage(const Layout& layout) {
  const auto is_coalesced = [&](const Access& access) {
    return !moves_elements(access) || is_staged(layout, access) ||
           access.segment_step() != Step::other;
  };
  return layout.segment_extents.size() == 1 && layout.element_extents.size() == 1 &&
         layout.run_length() > 0 && layout.run_length() <= sf::max_chunk &&
         staged_segment_bytes(layout) <= tuning::max_staged_segment_bytes &&
         std::ranges::all_of(layout.accesses, is_coalesced);
}

void plan_many_segment(Planner& planner) {
  const Layout& layout = planner.layout;
  // Still a thread per segment, which reads it in place.
  if (!can_stage(layout)) return plan_small_segment(planner, 1);

  constexpr int threads = tuning::staging_threads;
  const Budget& budget = planner.budget;
  const int grain = planner.options.grain;
  const Size segments = layout.segment_count();
  const Size length = layout.run_length();
  const int vector =
      ir::common_power_of_two(length, widest_vector(layout, budget, Along::elements));
  const int resident = planner.resident_blocks(budget.registers(), threads);
  const Size bytes = staged_segment_bytes(layout);

  const Size by_bytes =
      scale_by_grain(tuning::staged_block_bytes, std::min(grain, 1)) / (threads * larger(bytes, 1));
  const Size by_card = segments / (std::int64_t{threads} * resident * planner.gpu.multiprocessors);
  const Size by_work =
      scale_by_grain(budget.compute_bound ? 1 : tuning::max_segments_per_thread, grain);
  const Size per_block = threads * larger(1, smaller(smaller(by_bytes, by_card), by_work));
  Size shared_bytes = 0;
  for (const Access& access : layout.accesses) {
    if (is_staged(layout, access))
      shared_bytes += sf::staged_bytes(per_block * length, access.bytes);
  }

  const bool is_compiled =
      length <= std::min(tuning::max_compiled_length, budget.unrolled_elements);
  const sf::ManySegmentArguments<Word> arguments{.segments = number(segments),
                                                 .segments_per_block = number(per_block)};
  planner.plan.reason += fmt::format("1 thread per segment, {} segments per block{}", per_block,
                                     bytes > 0 ? " through shared memory" : "");
  planner.launch(
      planner.problem(Along::elements, vector, 0, length),
      {.header = "cuda/many_segment/kernel.cuh",
       .name = "many_segment",
       .config = {{"vector", vector}, {"length", is_compiled ? int(length.specialise()) : 0}},
       .arguments = words_of(arguments),
       .blocks = ceil_divide(segments, per_block),
       .threads = threads,
       .shared_bytes = shared_bytes,
       .resident_blocks = resident});
}

}  // namespace segfold::codegen::cuda

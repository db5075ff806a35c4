// Plans kernels/many_segment.cuh: which segments fit in shared memory, and how many a block takes.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/budget.hpp"
#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/select.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Small blocks, so that many are resident and some load while others compute.
constexpr int threads = 128;
constexpr int line_bytes = 128;
/// One row per thread then takes 32 KiB, and six blocks fit in an H100's multiprocessor.
constexpr int max_row_bytes = 256;
/// A dozen resident blocks of this size keep several times the needed 32 KiB in flight.
constexpr int tile_bytes = 16 << 10;
/// A thread reads its segments' own inputs one after another.
constexpr int max_rows_per_thread = 16;
/// Up to here the loop over a row costs as much as its body, so the length is compiled in.
constexpr int max_compiled_length = 8;

/// As `is_staged` in the kernel.
bool is_staged(const Layout& layout, const Access& access) {
  return moves_elements(access) && access.element_step() == Step::unit && layout.is_packed(access);
}

Size row_bytes(const Layout& layout) {
  Size bytes = 0;
  for (const Access& access : layout.accesses) {
    if (is_staged(layout, access)) bytes += access.bytes * layout.run_length();
  }
  return bytes;
}

}  // namespace

bool fits_in_tiles(const Layout& layout) {
  const auto is_coalesced = [&](const Access& access) {
    return !moves_elements(access) || is_staged(layout, access) ||
           access.segment_step() != Step::other;
  };
  return layout.segment_extents.size() == 1 && layout.element_extents.size() == 1 &&
         layout.run_length() > 0 && layout.run_length() <= max_chunk &&
         row_bytes(layout) <= max_row_bytes && std::ranges::all_of(layout.accesses, is_coalesced);
}

StagePlan plan_many_segment(StageInfo& info, const Gpu& gpu, const Options& options) {
  Layout& layout = info.layout;
  if (!fits_in_tiles(layout)) return plan_thread_per_segment(info, gpu, options);

  const Demand demand = demand_of(info);
  const Size segments = layout.segment_count();
  const Size length = layout.run_length();
  const int vector =
      ir::common_power_of_two(length, widest_vector(layout, demand, Along::elements));
  const int resident = resident_blocks(gpu, threads, register_cap(demand, 1));
  const Size bytes = row_bytes(layout);

  const Size by_bytes =
      scale_by_grain(tile_bytes, std::min(options.grain, 1)) / (threads * larger(bytes, 1));
  const Size by_card = segments / (std::int64_t{threads} * resident * gpu.multiprocessors);
  const Size by_work =
      scale_by_grain(demand.compute_bound ? 1 : max_rows_per_thread, options.grain);
  const Size rows = threads * larger(1, smaller(smaller(by_bytes, by_card), by_work));

  Size shared_bytes = rows * bytes;
  for (Access& access : layout.accesses) {
    access.alignment = vector_alignment(access, Along::elements, vector);
    if (is_staged(layout, access)) shared_bytes += line_bytes;
  }
  const bool is_compiled = length <= std::min(max_compiled_length, demand.unrolled_elements);
  const Kernel kernel{
      .header = "many_segment.cuh",
      .name = "many_segment",
      .config = {{"vector", vector}, {"length", is_compiled ? int(length.specialise()) : 0}},
      .arguments = words_of(sf::ManySegmentArguments<Word>{.segments = number(segments),
                                                           .segments_per_block = number(rows)}),
      .blocks = ceil_divide(segments, rows),
      .threads = threads,
      .shared_bytes = shared_bytes,
      .resident_blocks = resident};
  StagePlan stage_plan;
  stage_plan.reason = fmt::format("1 thread per segment, {} segments per block{}", rows,
                                  bytes > 0 ? " through shared memory" : "");
  stage_plan.launches = {
      assemble(print_problem(info, {.depth = info.layout.segment_length()}), kernel)};
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

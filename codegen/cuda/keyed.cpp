// Plans keyed stages. The rule takes the first that applies:
//
//   1. Atomics, if the operator is exact and has an atomic instruction.
//   2. Private bins, if a set for each warp, or for each thread where lanes take columns, fits in
//      shared memory. They keep order, and equal keys never queue.
//   3. Atomics, if the caller asks for any order.
//   4. A stable sort by key, then a ragged pass.
#include "codegen/cuda/keyed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "codegen/cuda/select.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Kernels count within a part in 32 bits.
constexpr std::int64_t max_keyed_part = 1 << 29;
/// A block clears and empties its bins once, so it takes this many elements for each.
constexpr int elements_per_bin = 4;
/// Of shared memory, for the cells of frequent keys. A thousand or two catch every key that has
/// more than a thousandth of a block's elements.
constexpr int cache_bytes = 16 << 10;
/// The last block finishes this many cells in about the time of a launch.
constexpr int cells_of_last_block = 4 * block_threads;
/// From this many columns, one column of a row is a small part of what a load fetches.
constexpr int wide_row = 8;

/// Two blocks then fit a multiprocessor, so that one loads while the other waits at a barrier.
std::int64_t bin_memory(const Gpu& gpu) {
  constexpr int reserved = 2048;
  return std::min(gpu.shared_bytes_per_block, gpu.shared_bytes_per_multiprocessor / 2 - reserved);
}

/// The bytes of the `Cell`s of kernels/exact.cuh for one state.
int cell_bytes(const StageInfo& info) { return info.total.state.packed_bytes(4); }

/// The same kernel again, to finish the bins.
Kernel finishing_launch(Kernel kernel, sf::KeyedArguments<Word> arguments, Size blocks) {
  arguments.finishes = number(1);
  kernel.arguments = words_of(arguments);
  kernel.blocks = blocks;
  kernel.shared_bytes = 0;
  return kernel;
}

StagePlan plan_atomics(StageInfo& info, const Gpu& gpu, const Options& options) {
  const Size bins = info.layout.segment_extents.front();
  const Size cells = info.layout.segment_count();
  const int bytes = cell_bytes(info);
  KeyedWalk walk(info, info.layout.column_count(), runs_across_columns(info.layout), true);
  const bool cached = round_up(bins * walk.width(), 2) * bytes > bin_memory(gpu);
  const int slot_bytes = bytes + (cached ? 4 : 0);
  const Size slots = cached ? std::max(1, cache_bytes / slot_bytes) : bins * walk.width();
  const Size shared_bytes = round_up(slots, 2) * slot_bytes;
  const int resident =
      resident_blocks_with_shared(gpu, register_cap(demand_of(info), 1), shared_bytes);
  walk.share_out(scale_by_grain(std::int64_t{gpu.multiprocessors} * resident, -options.grain),
                 scale_by_grain(slots * elements_per_bin, options.grain));

  const bool in_one_launch = cells <= cells_of_last_block;
  const Size all_cell_bytes = round_up(cells, 2) * bytes;
  const sf::KeyedArguments<Word> arguments{
      .walk = walk.arguments(),
      .groups = number(walk.groups()),
      .results = {slot::counters, 0},
      .counter = in_one_launch ? Word{slot::counters, all_cell_bytes} : number(0),
      .finishes = number(0)};
  Kernel kernel = walk.kernel();
  kernel.header = "keyed_atomic.cuh";
  kernel.name = "keyed_atomic";
  kernel.config.insert(kernel.config.end(),
                       {{"cached", cached}, {"slots", cached ? int(slots.specialise()) : 0}});
  kernel.arguments = words_of(arguments);
  kernel.resident_blocks = resident_blocks(gpu, block_threads, register_cap(demand_of(info), 1));
  kernel.shared_bytes = shared_bytes;

  const Problem problem = print_problem(info, {});
  StagePlan stage_plan;
  stage_plan.finish = Finish::atomic;
  stage_plan.reason = cached ? "atomics in global memory, and in shared memory for frequent keys"
                             : "atomics in shared memory";
  stage_plan.launches = {assemble(problem, kernel)};
  if (!in_one_launch) {
    stage_plan.launches.push_back(
        assemble(problem, finishing_launch(kernel, arguments, ceil_divide(cells, block_threads))));
  }
  stage_plan.counter_bytes = all_cell_bytes + 4;
  return stage_plan;
}

/// Whether a block's private bins fit, with this many sets of them.
bool fits_privately(const StageInfo& info, const Gpu& gpu, int owners) {
  return info.layout.segment_extents.front() <=
             bin_memory(gpu) / owners / demand_of(info).state_bytes &&
         suits_warps(demand_of(info));
}

StagePlan plan_private_bins(StageInfo& info, const Gpu& gpu, const Options& options, bool across) {
  const Demand demand = demand_of(info);
  const Size bins = info.layout.segment_extents.front();
  const Size cells = info.layout.segment_count();
  const Size slots = bins * (across ? block_threads : block_threads / warp_size);
  const Size shared_bytes = slots * demand.state_bytes;
  KeyedWalk walk(info, info.layout.column_count(), across, !demand.ordered);
  const int resident = resident_blocks_with_shared(gpu, register_cap(demand, 1), shared_bytes);
  walk.share_out(scale_by_grain(std::int64_t{gpu.multiprocessors} * resident, -options.grain),
                 scale_by_grain(slots * elements_per_bin, options.grain));

  StagePlan stage_plan;
  stage_plan.reason = fmt::format("private bins for each {}", across ? "thread" : "warp");
  const sf::KeyedArguments<Word> arguments{
      .walk = walk.arguments(),
      .groups = number(walk.groups()),
      .results = stage_plan.take_scratch(
          walk.groups() == 1 ? 0 : walk.groups() * cells * demand.state_bytes),
      .counter = number(0),
      .finishes = number(0)};
  Kernel kernel = walk.kernel();
  kernel.header = "keyed_private.cuh";
  kernel.name = "keyed_private";
  // In fours, so that a new number of bins seldom compiles a new kernel.
  const auto key_bits = static_cast<int>(round_up(bit_width((bins - 1) | 1), 4));
  kernel.config.emplace_back("key_bits", across ? 0 : key_bits);
  kernel.arguments = words_of(arguments);
  kernel.resident_blocks = resident_blocks(gpu, block_threads, register_cap(demand, 1));
  kernel.shared_bytes = shared_bytes;

  const Problem problem = print_problem(info, {});
  stage_plan.launches = {assemble(problem, kernel)};
  if (walk.groups() > 1) {
    const Size blocks = ceil_divide(cells, block_threads / warp_size);
    stage_plan.launches.push_back(assemble(problem, finishing_launch(kernel, arguments, blocks)));
  }
  return stage_plan;
}

StagePlan plan_keyed(StageInfo& info, const Gpu& gpu, const Options& options) {
  const PhaseInfo& phase = info.phases.front();
  // Cells are numbered in 32 bits. An atomic for each member of a huge state takes NVRTC minutes.
  const bool allows_atomics =
      phase.atomic && options.finish != Finish::tree &&
      (options.finish == Finish::atomic || !info.uses_arena()) &&
      info.layout.segment_count() < std::numeric_limits<std::uint32_t>::max();
  if (allows_atomics && (options.finish == Finish::atomic || (phase.exact && !phase.multiplies))) {
    return plan_atomics(info, gpu, options);
  }
  const bool across = runs_across_columns(info.layout);
  if (across && fits_privately(info, gpu, block_threads))
    return plan_private_bins(info, gpu, options, true);
  if (fits_privately(info, gpu, block_threads / warp_size) &&
      (!across || info.layout.column_count() < wide_row || info.key_per_column)) {
    return plan_private_bins(info, gpu, options, false);
  }
  if (allows_atomics && !phase.multiplies) return plan_atomics(info, gpu, options);
  return plan_keyed_sort(info, gpu, options);
}

}  // namespace

KeyedWalk::KeyedWalk(StageInfo& info, Size columns, bool across, bool vectors)
    : columns_(columns), lanes_(across ? 1 : warp_size) {
  const Demand demand = demand_of(info);
  width_ = across ? ceil_divide(columns, ceil_divide(columns, block_threads)) : 1;
  count_ = batch_size(demand, 1);
  vector_ = vectors && !across
                ? std::min(count_, widest_vector(info.layout, demand, Along::elements))
                : 1;
  const int aligned_position = align_accesses(info.layout, Along::elements, vector_);
  origin_ = aligned_position == 0 ? 0 : aligned_position - vector_;
  span_ = larger(1, info.layout.segment_length() - origin_);
}

void KeyedWalk::share_out(Size blocks, Size least) {
  const Size parts = larger(1, blocks / column_blocks()) * parts_per_block();
  const Size length = larger(ceil_divide(span_, parts), ceil_divide(least, block_threads / lanes_));
  part_length_ = smaller(round_up(length, std::int64_t{lanes_} * count_), max_keyed_part);
  groups_ = ceil_divide(span_, part_length_ * parts_per_block());
}

Size KeyedWalk::steps() const {
  return ceil_divide(span_, parts_per_block() * lanes_ * count_) * column_blocks();
}

sf::KeyedWalkArguments<Word> KeyedWalk::arguments() const {
  return {.origin = number(origin_),
          .part_length = number(part_length_),
          .columns = number(columns_),
          .width = number(width_)};
}

Kernel KeyedWalk::kernel() const {
  Kernel kernel;
  kernel.config = {{"lanes", lanes_}, {"count", count_}, {"vector", vector_}};
  kernel.blocks = groups_ * column_blocks();
  kernel.threads = block_threads;
  return kernel;
}

StagePlan select_keyed(StageInfo& info, const Gpu& gpu, const Options& options) {
  StagePlan stage_plan = plan_keyed(info, gpu, options);
  stage_plan.strategy = Strategy::keyed;
  return stage_plan;
}

}  // namespace segfold::codegen::cuda

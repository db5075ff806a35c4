// Plans keyed stages. The rule takes the first that applies:
//
//   1. Atomics, if the operator is exact and has an atomic instruction.
//   2. Private bins for each thread, where lanes take columns and those fit in shared memory.
//   3. Atomics, if the caller asks for any order.
//   4. Private bins for each warp, if they fit. They keep order, and equal keys never queue.
//   5. A stable sort by key, then a ragged pass. Bins that are the ranks of keys always take it.
#include "codegen/cuda/keyed/plan.hpp"

#include <limits>

#include "codegen/cuda/ragged/plan.hpp"
#include "codegen/cuda/strategies.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Two blocks then fit a multiprocessor, so that one loads while the other waits at a barrier.
int bin_memory(const Planner& planner) {
  const int header = planner.info.uses_arena() ? sizeof(sf::BlockHeader) : 0;
  return std::min(planner.gpu.shared_bytes_per_block - header,
                  planner.gpu.shared_bytes_per_multiprocessor / 2 - 2 * sf::reserved_shared_bytes);
}

/// For one wave of a kernel whose `shared_bytes` hold this many bins.
sf::ReaderArguments<Word> partition_for_bins(const Reader& reader, Size bins, Kernel& kernel) {
  const Planner& planner = reader.planner;
  const int registers = planner.budget.registers();
  kernel.resident_blocks = planner.resident_blocks(registers);
  // Rather than leave multiprocessors idle, blocks take as few elements as they have bins.
  const Size share = reader.length * reader.columns / planner.gpu.multiprocessors;
  return reader.partition(
      planner.wave(planner.resident_blocks_with(kernel.shared_bytes, registers)),
      scale_by_grain(clamp(share, bins, bins * tuning::elements_per_bin), planner.options.grain),
      kernel);
}

/// The same kernel runs again to finish the bins, unless that is to take no blocks.
void launch_bins(Planner& planner, const Problem& problem, Kernel kernel,
                 sf::BinArguments<Word> arguments, Size finishing_blocks) {
  kernel.arguments = words_of(arguments);
  planner.launch(problem, kernel);
  if (finishing_blocks == 0) return;
  arguments.finishes = number(1);
  kernel.arguments = words_of(arguments);
  kernel.blocks = finishing_blocks;
  kernel.shared_bytes = 0;
  planner.launch(problem, kernel);
}

void plan_atomics(Planner& planner) {
  auto& [info, gpu, options, layout, budget, plan] = planner;
  const Reader reader{planner, layout.column_count(), info.runs_across, true};
  const int bytes = cell_bytes(info);
  const Size bins = layout.segment_extents.front();
  const Size fitting = bin_memory(planner) / bytes / 2 * 2 / reader.width;
  const Size passes = ceil_divide(bins, larger(fitting, 1));
  // Modelled: 1.4 times as fast as the cache for counts into 65,536 bins.
  const bool has_passes =
      fitting > 0 && passes > 1 &&
      passes * std::max(budget.input_bytes, 4) <= tuning::max_bytes_in_passes &&
      !budget.compute_bound && !info.total.writes_elements && !info.total.scatters &&
      layout.segment_length() / bins >= planner.wave(tuning::elements_per_bin) / 2;
  const bool cached = bins > fitting && !has_passes;
  const Size pass_bins = has_passes ? ceil_divide(bins, passes) : bins;
  const int cache_entries = cached ? std::max(1, tuning::key_cache_bytes / (bytes + 4)) : 0;
  const Size entries = cached ? cache_entries : pass_bins * reader.width;
  Kernel kernel{
      .header = "cuda/keyed/atomic.cuh",
      .name = "keyed_atomic",
      .config = {{"cache_entries", cache_entries}, {"has_passes", has_passes}},
      .shared_bytes = sf::tag_bytes(cache_entries) + sf::cell_array_length(entries) * bytes};

  const Size results = layout.segment_count();
  const bool in_one_launch = results <= tuning::results_of_last_block;
  const Word counter{slot::counters, sf::cell_array_length(results) * bytes};
  const sf::BinArguments<Word> arguments{.reader = partition_for_bins(reader, entries, kernel),
                                         .partials = {slot::counters},
                                         .counter = in_one_launch ? counter : number(0),
                                         .finishes = number(0),
                                         .pass_bins = number(pass_bins)};
  plan.counter_bytes = counter.offset + sizeof(sf::u32);
  plan.finish = Finish::atomic;
  plan.reason = cached       ? "atomics in global memory, and in shared memory for frequent keys"
                : has_passes ? fmt::format("atomics in shared memory, in {} passes", passes)
                             : "atomics in shared memory";
  launch_bins(planner, reader.problem(), kernel, arguments,
              in_one_launch ? 0 : ceil_divide(results, block_threads));
}

/// A warp's bin also has a word in which lanes with its key meet.
int private_bytes(const Planner& planner, int workers) {
  return planner.budget.state_bytes + (workers == block_warps ? int{sizeof(sf::u32)} : 0);
}

bool fits_privately(const Planner& planner, int workers) {
  return planner.layout.segment_extents.front() <=
             bin_memory(planner) / workers / private_bytes(planner, workers) &&
         suits_warps(planner.budget);
}

void plan_private_bins(Planner& planner, bool across) {
  auto& [info, gpu, options, layout, budget, plan] = planner;
  const Reader reader{planner, layout.column_count(), across, info.total.commutative};
  const Size bins = layout.segment_extents.front();
  const Size entries = bins * (block_threads / reader.lanes);
  Kernel kernel{.header = "cuda/keyed/private.cuh",
                .name = "keyed_private",
                .shared_bytes = entries * private_bytes(planner, block_threads / reader.lanes)};
  const auto partitions = partition_for_bins(reader, entries, kernel);
  const Size blocks = partitions.blocks_per_column.offset;
  const Size unfinished = blocks > 1 ? layout.segment_count() : 0;
  plan.reason = fmt::format("private bins for each {}", across ? "thread" : "warp");
  launch_bins(planner, reader.problem(), kernel,
              {.reader = partitions,
               .partials = plan.take_scratch(unfinished * blocks * budget.state_bytes),
               .counter = number(0),
               .finishes = number(0)},
              ceil_divide(unfinished, block_warps));
}

}  // namespace

sf::ReaderArguments<Word> Reader::partition(Size blocks, Size least, Kernel& kernel) const {
  const Size partitions = larger(1, blocks / panels) * block_partitions;
  const Size wanted =
      larger(ceil_divide(length, partitions), ceil_divide(least, block_threads / lanes));
  const Size partition_length = smaller(round_up(wanted, lanes * count), sf::max_partition_length);
  const Size blocks_per_column = ceil_divide(length, partition_length * block_partitions);
  kernel.config.insert(kernel.config.end(),
                       {{"lanes", lanes}, {"count", count}, {"vector", vector}});
  kernel.blocks = blocks_per_column * panels;
  kernel.threads = block_threads;
  return {.origin = number(origin),
          .partition_length = number(partition_length),
          .columns = number(columns),
          .width = number(width),
          .blocks_per_column = number(blocks_per_column)};
}

void plan_keyed(Planner& planner) {
  const auto& [info, gpu, options, layout, budget, plan] = planner;
  if (info.by_rank) return plan_keyed_sort(planner);
  const bool is_forced = options.finish == Finish::atomic;
  // Results are numbered in 32 bits. An atomic for each member of a huge state takes NVRTC minutes.
  const bool allows_atomics = info.total.atomic && options.finish != Finish::tree &&
                              (is_forced || (!info.uses_arena() && !info.total.multiplies)) &&
                              layout.segment_count() < std::numeric_limits<std::uint32_t>::max();
  if (allows_atomics && (is_forced || info.total.exact)) return plan_atomics(planner);
  if (info.runs_across && fits_privately(planner, block_threads))
    return plan_private_bins(planner, true);
  if (allows_atomics) return plan_atomics(planner);
  if (fits_privately(planner, block_warps) &&
      (!info.runs_across || layout.column_count() < tuning::wide_row || info.key_per_column)) {
    return plan_private_bins(planner, false);
  }
  plan_keyed_sort(planner);
}

}  // namespace segfold::codegen::cuda

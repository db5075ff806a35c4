// Plans sorts: see config.hpp.
#include "codegen/cuda/sort/plan.hpp"

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {
namespace {

/// These kernels need no problem, so all programs share their code.
void launch(StagePlan& plan, Kernel kernel) {
  const Problem none{
      "namespace sf {\nstruct Problem { static constexpr int word_count = 0; };\n}\n", {}};
  plan.launches.push_back(launch_of(none, std::move(kernel)));
}

Kernel lanes_kernel(const SortJob& job) {
  Kernel kernel = job.kernel("cuda/sort/lanes.cuh", "sort_lanes");
  kernel.threads = block_threads;
  kernel.resident_blocks = tuning::sort_blocks;
  kernel.blocks = ceil_divide(job.row_count(), block_threads);
  return kernel;
}

Kernel threads_kernel(const SortJob& job) {
  const int length = int(job.length().specialise());
  Kernel kernel = job.kernel("cuda/sort/threads.cuh", "sort_threads");
  kernel.config.emplace_back("length", length);
  kernel.threads = tuning::merge_threads;
  kernel.blocks = ceil_divide(job.row_count(), kernel.threads);
  kernel.shared_bytes =
      kernel.threads * (length | 1) * job.word_bytes() * (SortJob::has(job.rows.positions) ? 2 : 1);
  kernel.resident_blocks = tuning::merge_blocks * 2 / job.word_bytes();
  return kernel;
}

Kernel top_kernel(const SortJob& job) {
  const int lanes =
      1 << bit_width(smaller(job.length() / (2 * tuning::top_keys_per_lane), warp_size - 1));
  Kernel kernel = job.kernel("cuda/sort/top.cuh", "sort_top");
  kernel.config.emplace_back("lanes", lanes);
  kernel.threads = block_threads;
  kernel.resident_blocks = 2 * tuning::sort_blocks * 4 / job.word_bytes();
  kernel.blocks = ceil_divide(job.row_count(), block_threads / lanes);
  kernel.shared_bytes = block_threads / lanes * sf::top_slot_bytes(job.word_bytes());
  return kernel;
}

std::string plan_rows(const SortJob& job, const Gpu& gpu, const Options& options, StagePlan& plan) {
  sf::RowSortArguments<Word> arguments{};
  arguments.rows = job.rows;
  const auto launch_with = [&](Kernel kernel, Size width) {
    arguments.width = number(width);
    kernel.arguments = words_of(arguments);
    launch(plan, std::move(kernel));
  };
  const bool is_regular =
      !SortJob::has(job.rows.offsets) && !SortJob::has(job.rows.lengths) && job.length() > 0;
  if (is_regular && job.window() == sf::SortWindow::top &&
      job.rows.width.offset <= tuning::sort_keys_per_thread &&
      job.length() <=
          smaller(job.row_count() * tuning::top_keys_per_row, sf::max_partition_length)) {
    launch_with(top_kernel(job), 0);
    return "the lanes of a row keep its top in their registers";
  }
  // A few rows are not worth a kernel for their length.
  if (is_regular && job.length() <= warp_size && job.row_count() >= warp_size) {
    launch_with(threads_kernel(job), 0);
    return "a thread sorts each row in its registers";
  }
  if (job.length() <= sf::lanes_length) {
    launch_with(lanes_kernel(job), 0);
    return "networks across the lanes of a warp";
  }

  const Size runs =
      job.total() / sf::run_length + smaller(job.row_count(), job.total() / sf::lanes_length);
  arguments.list = plan.take_scratch((runs + 1) * sizeof(sf::ListedRun));
  arguments.most_runs = number(runs);
  const int item_bytes =
      job.word_bytes() * (SortJob::has(job.rows.positions) || is_float(job.type) ? 2 : 1);
  const int passes = bit_width((job.length() - 1) / sf::run_length);
  if (passes > 0) arguments.target = plan.take_scratch(job.total() * item_bytes);
  if (passes > 1) arguments.source = plan.take_scratch(job.total() * item_bytes);

  Kernel merge = job.kernel("cuda/sort/merge.cuh", "sort_merge");
  merge.threads = tuning::merge_threads;
  merge.resident_blocks = tuning::merge_blocks;
  merge.shared_bytes = (sf::run_length + tuning::merge_threads) * item_bytes;
  launch_with(merge, -1);
  launch_with(lanes_kernel(job), 0);
  merge.blocks =
      smaller(runs, scale_by_grain(2 * gpu.multiprocessors * tuning::merge_blocks, -options.grain));
  for (int pass = 0; pass <= passes; ++pass) {
    launch_with(merge, pass == 0 ? 0 : std::int64_t{sf::run_length} << (pass - 1));
    std::swap(arguments.source, arguments.target);
  }
  return fmt::format(
      "networks for rows of up to {} keys, and runs of {} that up to {} passes merge for longer "
      "ones",
      sf::lanes_length, sf::run_length, passes);
}

}  // namespace

RadixPlanner::RadixPlanner(const SortJob& job, Word payloads, int payload_bytes, const Gpu& gpu,
                           StagePlan& plan)
    : job_(job),
      payload_bytes_(payload_bytes),
      gpu_(gpu),
      plan_(plan),
      emits_(SortJob::has(job.rows.values) || SortJob::has(job.rows.positions)),
      tile_length_(sf::digit_values * sf::radix_keys_per_thread(size_of(job.type) + payload_bytes)),
      tiles_(larger(1, ceil_divide(job.length(), tile_length_))) {
  arguments.rows = job.rows;
  arguments.source = {job.rows.keys, payloads};
  arguments.progress_bytes = number(sf::radix_tiles + tiles_ * sf::digit_values * sizeof(sf::u64));
  arguments.progress = plan.take_scratch(arguments.progress_bytes.offset);
}

void RadixPlanner::launch(sf::RadixStep step, Size blocks) {
  Kernel kernel = job_.kernel("cuda/sort/radix.cuh", "radix_sort");
  kernel.config.insert(kernel.config.end(), {{"payload_bytes", payload_bytes_}, {"emits", emits_}});
  arguments.step = number(int(step));
  kernel.arguments = words_of(arguments);
  kernel.blocks = blocks;
  kernel.threads = sf::digit_values;
  kernel.resident_blocks = tuning::sort_blocks;
  kernel.shared_bytes =
      sf::radix_tile +
      (step == sf::RadixStep::scatter ? tile_length_ * (size_of(job_.type) + payload_bytes_) : 0);
  cuda::launch(plan_, std::move(kernel));
}

void RadixPlanner::sort(int bits) {
  const int passes = int(ceil_divide(bits, tuning::digit_bits));
  arguments.passes = number(passes);
  launch(sf::RadixStep::clear,
         ceil_divide(arguments.progress_bytes.offset, sf::digit_values * vector_bytes));
  // A block counts in 32 bits.
  launch(sf::RadixStep::count, clamp(tiles_, 1,
                                     job_.length() / sf::max_partition_length +
                                         2 * gpu_.multiprocessors * tuning::sort_blocks));
  for (int pass = 0; pass < passes; ++pass) {
    // The job's own keys are not ours to overwrite.
    if (pass < (emits_ ? std::min(2, passes - 1) : 1)) {
      arguments.target = {plan_.take_scratch(job_.length() * size_of(job_.type)),
                          plan_.take_scratch(job_.length() * payload_bytes_)};
    }
    arguments.pass = number(pass);
    launch(sf::RadixStep::scatter, tiles_);
    std::swap(arguments.source, arguments.target);
  }
  arguments.pass = number(passes);
}

void RadixPlanner::find_offsets(Size bins, Word offsets, Word count, Word keys) {
  arguments.bins = number(bins);
  arguments.offsets = offsets;
  arguments.distinct_count = count;
  arguments.distinct_keys = keys;
  if (SortJob::has(count)) launch(sf::RadixStep::find_runs, tiles_);
  launch(sf::RadixStep::find_offsets, ceil_divide(bins + 1, sf::digit_values));
}

std::string plan_sort(const SortJob& job, const Gpu& gpu, const Options& options, StagePlan& plan) {
  const bool is_one_row = !SortJob::has(job.rows.offsets) && job.rows.copies.offset == 1;
  const bool is_few =
      job.window() == sf::SortWindow::top && job.rows.width.offset <= sf::run_length;
  if (!is_one_row || is_few || job.length() <= tuning::longest_merged)
    return plan_rows(job, gpu, options, plan);
  const int position_bytes = job.length() > UINT32_MAX ? 8 : 4;
  RadixPlanner(job, {}, SortJob::has(job.rows.positions) ? position_bytes : 0, gpu, plan)
      .sort(8 * size_of(job.type));
  return "one long row takes a radix sort";
}

}  // namespace segfold::codegen::cuda

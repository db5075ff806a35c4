#include "codegen/cuda/assemble.hpp"

#include <algorithm>

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/ragged.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cuda {

Launch assemble(const Problem& problem, const Kernel& kernel) {
  if (kernel.blocks > max_blocks) {
    fail(
        "the {} kernel would need {} blocks, and a GPU takes {}. Split the call, or force no "
        "strategy",
        kernel.name, kernel.blocks, max_blocks);
  }
  Kernel own = kernel;
  const std::string header = fmt::format("cuda/kernels/{}", kernel.header);
  own.header = header;
  own.config.emplace_back("threads", kernel.threads);
  const std::string prelude =
      problem.arena_rows == 0
          ? ""
          : fmt::format("#define SF_ARENA_ROWS {}\n#include \"codegen/cuda/kernels/arena.cuh\"\n",
                        problem.arena_rows);
  Launch launch = build_launch(problem, own, prelude);
  std::string body = fmt::format("sf::{}<sf::Problem, Config>(words.word);", kernel.name);
  if (problem.arena_rows > 0) {
    body = fmt::format("sf::run_with_arena(words.word[{}], words.word[{}], [&] {{ {} }});",
                       launch.words.size(), launch.words.size() + 1, body);
    launch.words.insert(launch.words.end(), {Word(), number(kernel.blocks)});
    launch.shared_bytes += block_header_bytes;
    launch.arena_bytes_per_block = ceil_divide(kernel.threads, warp_size) *
                                   std::int64_t{sf::arena_row_bytes} *
                                   (1 + sf::arena_slots * problem.arena_rows);
  }
  launch.source += fmt::format(
      "SF_KERNEL({}, {}, {})(const __grid_constant__ sf::Words<{}> words) {{\n  {}\n}}\n",
      launch.entry, kernel.threads, kernel.resident_blocks, launch.words.size(), body);
  return launch;
}

void add_arenas(StagePlan& stage_plan, const Gpu& gpu) {
  // Launches run one after another, so they share it.
  constexpr std::int64_t budget = std::int64_t{1} << 30;
  const Word arena = stage_plan.take_scratch(0);
  Size bytes = 0;
  for (Launch& launch : stage_plan.launches) {
    if (launch.arena_bytes_per_block == 0) continue;
    launch.blocks = clamp(budget / launch.arena_bytes_per_block, 1,
                          smaller(launch.blocks, gpu.multiprocessors));
    launch.words.end()[-2] = arena;
    bytes = larger(bytes, launch.blocks * launch.arena_bytes_per_block);
  }
  stage_plan.take_scratch(bytes);
}

}  // namespace segfold::codegen::cuda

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
  Launch launch;
  launch.entry = fmt::format("segfold_{}", kernel.name);
  launch.blocks = kernel.blocks;
  launch.threads = kernel.threads;
  launch.shared_bytes = kernel.shared_bytes;
  launch.words = problem.words;
  launch.words.push_back({slot::faults, 0});
  launch.words.insert(launch.words.end(), kernel.arguments.begin(), kernel.arguments.end());

  std::string config = fmt::format("  static constexpr int threads = {};\n", kernel.threads);
  for (const auto& [name, value] : kernel.config) {
    config += fmt::format("  static constexpr int {} = {};\n", name, value);
  }
  std::string prelude;
  std::string body = fmt::format("sf::{}<sf::Problem, Config>(words.word);", kernel.name);
  if (problem.arena_rows > 0) {
    prelude = fmt::format("#define SF_ARENA_ROWS {}\n#include \"codegen/cuda/kernels/arena.cuh\"\n",
                          problem.arena_rows);
    body = fmt::format("sf::run_with_arena(words.word[{}], words.word[{}], [&] {{ {} }});",
                       launch.words.size(), launch.words.size() + 1, body);
    launch.words.insert(launch.words.end(), {Word(), number(kernel.blocks)});
    launch.shared_bytes += block_header_bytes;
    launch.arena_bytes_per_block = ceil_divide(kernel.threads, warp_size) *
                                   std::int64_t{sf::arena_row_bytes} *
                                   (1 + sf::arena_slots * problem.arena_rows);
  }
  launch.source = fmt::format(
      "{}#include \"codegen/cuda/kernels/{}\"\n\n{}\nstruct Config {{\n{}}};\n\n"
      "SF_KERNEL({}, {}, {})(const __grid_constant__ sf::Words<{}> words) {{\n  {}\n}}\n",
      prelude, kernel.header, problem.source, config, launch.entry, kernel.threads,
      kernel.resident_blocks, launch.words.size(), body);
  return launch;
}

void add_arenas(Selection& selection, const Gpu& gpu) {
  // Launches run one after another, so they share it.
  constexpr std::int64_t budget = std::int64_t{1} << 30;
  const Word arena = take_scratch(selection, 0);
  Size bytes = 0;
  for (Launch& launch : selection.launches) {
    if (launch.arena_bytes_per_block == 0) continue;
    launch.blocks = clamp(budget / launch.arena_bytes_per_block, 1,
                          smaller(launch.blocks, gpu.multiprocessors));
    launch.words.end()[-2] = arena;
    bytes = larger(bytes, launch.blocks * launch.arena_bytes_per_block);
  }
  take_scratch(selection, bytes);
}

}  // namespace segfold::codegen::cuda

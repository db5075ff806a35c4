#include "codegen/cuda/planner.hpp"

#include "ir/fail.hpp"

namespace segfold::codegen::cuda {

int Planner::resident_blocks(int registers, int threads) const {
  const int resident_threads =
      std::min(gpu.threads_per_multiprocessor, gpu.registers_per_multiprocessor / registers);
  return std::max(1, resident_threads / threads);
}

int Planner::resident_blocks_with(Size shared_bytes, int registers) const {
  const Size fitting =
      gpu.shared_bytes_per_multiprocessor / (shared_bytes + sf::reserved_shared_bytes);
  return int(clamp(fitting, 1, resident_blocks(registers)).specialise());
}

Size Planner::target_blocks(int resident, Size tiles, int min_tiles) const {
  const std::int64_t blocks = std::int64_t{gpu.multiprocessors} * resident;
  const Size waves = clamp(tiles / (blocks * min_tiles), 1, tuning::max_waves);
  return scale_by_grain(smaller(tiles, blocks * waves), -options.grain);
}

Size Planner::wave(int per_multiprocessor) const {
  return scale_by_grain(std::int64_t{gpu.multiprocessors} * per_multiprocessor, -options.grain);
}

Problem Planner::problem(Along axis, int vector, int first, Size depth) const {
  const auto alignment = [&](const Access& access) {
    return vector_alignment(layout, access, axis, vector, first);
  };
  return print_problem(info, {.depth = depth, .scan_depth = depth, .alignment = alignment});
}

Launch launch_of(const Problem& problem, Kernel kernel) {
  if (kernel.blocks > max_blocks) {
    fail(
        "the {} kernel would need {} blocks, and a GPU takes {}. Split the call, or force no "
        "strategy",
        kernel.name, kernel.blocks, max_blocks);
  }
  kernel.config.emplace_back("threads", kernel.threads);
  const bool has_arena = problem.arena_rows > 0;
  const std::string prelude =
      fmt::format("#define SF_ARENA_ROWS {}\n#include \"codegen/cuda/primitives/arena.cuh\"\n",
                  problem.arena_rows);
  Launch launch = build_launch(problem, kernel, has_arena ? prelude : "");
  std::size_t words = launch.words.size();
  std::string body = fmt::format("sf::{}<sf::Problem, Config>(words.at);", kernel.name);
  if (has_arena) {
    body = fmt::format("sf::run_with_arena(words.at + {}, [&] {{ {} }});", words, body);
    words += sizeof(sf::ArenaArguments<Word>) / sizeof(Word);
    launch.shared_bytes += sizeof(sf::BlockHeader);
    launch.arena_bytes_per_block =
        ceil_divide(kernel.threads, warp_size) * sf::arena_bytes_per_warp(problem.arena_rows);
  }
  if (kernel.cluster_blocks > 1) {
    launch.source += fmt::format("#undef SF_CLUSTER\n#define SF_CLUSTER __cluster_dims__({})\n",
                                 kernel.cluster_blocks);
  }
  launch.source += fmt::format(
      "SF_KERNEL({}, {}, {})(const __grid_constant__ sf::Several<sf::u64, {}> words) {{\n  "
      "{}\n}}\n",
      launch.entry, kernel.threads, kernel.resident_blocks, words, body);
  return launch;
}

void Planner::launch(const Problem& problem, Kernel kernel) {
  Launch& launch = plan.launches.emplace_back(launch_of(problem, std::move(kernel)));
  if (info.in_place) launch.source.insert(0, "#define SF_IN_PLACE\n");
}

void Planner::add_arena() {
  const Word arena = plan.take_scratch(0);
  Size bytes = 0;
  for (Launch& launch : plan.launches) {
    if (launch.arena_bytes_per_block == 0) continue;
    const sf::ArenaArguments<Word> arguments{.address = arena, .blocks = number(launch.blocks)};
    std::ranges::copy(words_of(arguments), std::back_inserter(launch.words));
    launch.blocks = clamp(tuning::max_arena_bytes / launch.arena_bytes_per_block, 1,
                          smaller(launch.blocks, gpu.multiprocessors));
    bytes = larger(bytes, launch.blocks * launch.arena_bytes_per_block);
  }
  plan.take_scratch(bytes);
}

}  // namespace segfold::codegen::cuda

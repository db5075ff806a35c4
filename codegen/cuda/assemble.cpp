#include "codegen/cuda/assemble.hpp"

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
  launch.source = fmt::format(
      "#include \"codegen/cuda/kernels/{}\"\n\n{}\nstruct Config {{\n{}}};\n\n"
      "SF_KERNEL({}, {}, {})(const __grid_constant__ sf::Words<{}> words) {{\n"
      "  sf::{}<sf::Problem, Config>(words.word);\n}}\n",
      kernel.header, problem.source, config, launch.entry, kernel.threads, kernel.resident_blocks,
      launch.words.size(), kernel.name);
  return launch;
}

}  // namespace segfold::codegen::cuda

#include "codegen/stage_plan.hpp"

#include <fmt/format.h>

namespace segfold::codegen {

Launch build_launch(const Problem& problem, const Kernel& kernel, std::string_view prelude) {
  std::string config;
  for (const auto& [name, value] : kernel.config)
    config += fmt::format("  static constexpr int {} = {};\n", name, value);
  Launch launch{fmt::format("{}#include \"codegen/{}\"\n\n{}\nstruct Config {{\n{}}};\n\n", prelude,
                            kernel.header, problem.source, config),
                fmt::format("segfold_{}", kernel.name),
                problem.words,
                kernel.blocks,
                kernel.threads,
                kernel.shared_bytes};
  launch.words.push_back({slot::faults});
  launch.words.insert(launch.words.end(), kernel.arguments.begin(), kernel.arguments.end());
  return launch;
}

Word StagePlan::take_scratch(Size bytes) {
  constexpr int alignment = 256;
  const Size start = round_up(scratch_bytes, alignment);
  scratch_bytes = start + bytes;
  return {slot::scratch, start};
}

}  // namespace segfold::codegen

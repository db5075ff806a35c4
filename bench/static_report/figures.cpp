#include "bench/static_report/figures.hpp"

#include <algorithm>
#include <map>

#include "bench/machine_code/machine_code.hpp"
#include "codegen/cuda/planner.hpp"
#include "codegen/planner.hpp"
#include "src/backend.hpp"
#include "src/signature.hpp"
#include "src/simulator/cubin.hpp"
#include "src/toolchain.hpp"

namespace segfold::bench {
namespace {

// From the CUDA programming guide's table for compute capability 9.0.
constexpr int max_resident_blocks = 32;
constexpr int register_granularity = 8;
constexpr int reserved_shared_bytes = 1024;

struct Compiled {
  simulator::KernelFacts facts;
  MachineCode code;
};

const Compiled& compiled(const codegen::Launch& launch, const codegen::Gpu& gpu) {
  static std::map<std::string, Compiled> known;
  if (!known.contains(launch.source)) {
    const std::string cubin = runtime::compile_cubin(launch.source, gpu.architecture);
    known[launch.source] = {simulator::read_kernel_facts(cubin, launch.entry).value(),
                            read_machine_code(disassemble(cubin))};
  }
  return known[launch.source];
}

int resident_blocks(const codegen::Launch& launch, int registers, const codegen::Gpu& gpu) {
  const int block_registers =
      launch.threads * static_cast<int>(codegen::round_up(registers, register_granularity));
  return std::min({max_resident_blocks, gpu.threads_per_multiprocessor / launch.threads,
                   gpu.registers_per_multiprocessor / block_registers,
                   gpu.shared_bytes_per_multiprocessor /
                       (static_cast<int>(launch.shared_bytes.hint()) + reserved_shared_bytes)});
}

CodeFigures read_launch(const codegen::Launch& launch, const Case& item, const codegen::Gpu& gpu) {
  const auto& [facts, code] = compiled(launch, gpu);
  const int resident = resident_blocks(launch, facts.registers, gpu);
  const double waves = double(launch.blocks.hint()) / (resident * gpu.multiprocessors);
  // A block waits for all its copies at once. Loads past the end repeat others, and do not count.
  const double issued = code.copies_to_shared ? static_cast<int>(launch.shared_bytes.hint())
                                              : code.whole.bytes_in_flight * launch.threads;
  const double per_block =
      std::min(issued, double(item.read_bytes()) / double(launch.blocks.hint()));
  return {.strategy = {},
          .kernel = launch.entry,
          .registers = facts.registers,
          .local_bytes = facts.local_bytes,
          .occupancy = double(resident * launch.threads) / gpu.threads_per_multiprocessor,
          .load_bytes = code.widest_load,
          .bytes_in_flight = per_block * resident * std::min(waves, 1.0),
          .waves = waves};
}

}  // namespace

CodeFigures read_code(const Case& item, const Inputs& inputs) {
  const codegen::Gpu gpu;
  const ir::Program& program = dynamic::Access::program(item.workload().program.definition());
  const ir::Call call = runtime::Signature(program).describe(inputs.arguments(), std::nullopt);
  const codegen::Executable executable = codegen::plan(program, call, gpu, {});

  CodeFigures main;
  auto launch = executable.launches.begin();
  for (const Plan::Stage& stage : executable.plan.stages) {
    for (std::size_t kernel = 0; kernel < stage.kernels.size(); ++kernel) {
      CodeFigures figures = read_launch(*launch++, item, gpu);
      figures.strategy = name_of(stage.strategy);
      if (main.kernel.empty() || figures.bytes_in_flight > main.bytes_in_flight) main = figures;
    }
  }
  main.kernels = static_cast<int>(executable.launches.size());
  return main;
}

simulator::Traffic count_traffic(const Case& item) {
  static runtime::Backend& card =
      runtime::simulator_backend({.name = "one multiprocessor", .multiprocessors = 1});
  const dynamic::Device device{&card};
  const Inputs inputs = Data(device, {&item, 1}).take(item);
  return simulator::measure_traffic([&] {
    const auto results = item.workload().program(inputs.arguments());
    device.synchronize();
  });
}

}  // namespace segfold::bench

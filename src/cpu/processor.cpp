#include "src/cpu/processor.hpp"

#include <unistd.h>

#include <fstream>

namespace segfold::runtime::cpu {
namespace {

std::string model_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

int vector_bytes() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return 64;
  }
  if (__builtin_cpu_supports("avx2")) return 32;
#endif
  return 16;
}

}  // namespace

codegen::Cpu describe_processor() {
  codegen::Cpu cpu = {.name = model_name(), .vector_bytes = vector_bytes()};
  if (const long l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); l2_bytes > 0) cpu.l2_bytes = l2_bytes;
  return cpu;
}

std::vector<std::string> kernel_options([[maybe_unused]] int vector_bytes) {
  std::vector<std::string> options = {"-O2",
                                      "-w",
                                      "-Wno-psabi",
                                      "-fvisibility=hidden",
                                      "-falign-loops=64",
                                      "-fno-exceptions",
                                      "-fno-math-errno",
                                      "-fno-trapping-math",
                                      "-fno-strict-aliasing",
                                      "-fno-stack-protector",
                                      "-nostdlib",
                                      "-lm"};
  // Otherwise GCC leaves records of more than a few registers in memory, and copies them about.
  options.insert(options.end(), {"--param=sra-max-scalarization-size-Ospeed=16384",
                                 "--param=sra-max-propagations=1024"});
#if defined(__x86_64__)
  // Kernels are vectorised already, and only narrower ones have loops over lanes.
  if (vector_bytes > 16) options.emplace_back("-fno-tree-vectorize");
  // A narrow description of a wide processor then gets the code that a narrow one would run.
  if (vector_bytes == 64) options.emplace_back("-mprefer-vector-width=512");
  // GCC 12 tunes for Zen 4 and 5 as for Zen 3, and then copies 512-bit registers through memory.
  if (vector_bytes == 64) options.emplace_back("-mtune=icelake-server");
  if (vector_bytes == 32) options.emplace_back("-mno-avx512f");
  if (vector_bytes == 16) options.emplace_back("-mno-avx2");
#endif
  return options;
}

}  // namespace segfold::runtime::cpu

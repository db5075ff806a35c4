// The stand-in driver: modules and launches, judged by what NVRTC built.
#include <cstring>
#include <span>

#include "ir/fail.hpp"
#include "src/cuda/driver.hpp"
#include "src/once_map.hpp"
#include "src/simulator/cubin.hpp"
#include "src/simulator/system.hpp"

namespace segfold::simulator {
namespace {

constexpr unsigned max_blocks = INT_MAX;
/// Registers are handed out to whole warps, in steps of this many per thread.
constexpr int register_step = 8;

struct Function {
  const Card* card = nullptr;
  KernelFacts facts;
  const HostKernel* kernel = nullptr;
  mutable int shared_limit = 0;
};

struct Module {
  const Card* card = nullptr;
  std::string cubin;
  std::string source;
  runtime::OnceMap<std::string, Function> functions;
};

template <class... Arguments>
void require(bool condition, CUresult code, fmt::format_string<Arguments...> format,
             Arguments&&... arguments) {
  if (!condition) throw Refusal{code, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

int round_up(int value, int step) { return (value + step - 1) / step * step; }

/// Cards share these, though each has its own modules.
const HostKernel& host_kernel(const std::string& name, const std::string& source) {
  static auto& kernels = *new runtime::OnceMap<std::pair<std::string, std::string>, HostKernel>;
  return kernels.get({name, source}, [&] { return HostKernel(name, source); });
}

CUresult load_module(CUmodule* handle, const void* image) {
  return answer([&](System& system) {
    const Card& card = System::current_card();
    system.check_blocking_call();
    const auto* bytes = static_cast<const char*>(image);
    const std::size_t size = cubin_size(bytes);
    require(size != 0, CUDA_ERROR_INVALID_IMAGE, "not a cubin");
    static auto& modules = *new std::deque<Module>;
    Module& loaded = modules.emplace_back();
    loaded.card = &card;
    loaded.cubin.assign(bytes, size);
    loaded.source = bytes + size + std::strlen(bytes + size) + 1;
    *handle = reinterpret_cast<CUmodule>(&loaded);
  });
}

/// Unlocked, so that compiling blocks only those who need this kernel.
CUresult module_function(CUfunction* handle, CUmodule module_handle, const char* name) {
  return answer_unlocked([&] {
    Module& loaded = *reinterpret_cast<Module*>(module_handle);
    require(loaded.card == &System::current_card(), CUDA_ERROR_INVALID_HANDLE,
            "the module belongs to another context");
    const Function& function = loaded.functions.get(name, [&] {
      const std::optional<KernelFacts> facts = read_kernel_facts(loaded.cubin, name);
      if (!facts) throw Refusal{CUDA_ERROR_NOT_FOUND, fmt::format("no entry is named {}", name)};
      const int limit =
          std::min(cuda::default_shared_limit, loaded.card->description.shared_bytes_per_block);
      return Function{loaded.card, *facts, &host_kernel(name, loaded.source),
                      limit - facts->static_shared_bytes};
    });
    *handle = reinterpret_cast<CUfunction>(const_cast<Function*>(&function));
  });
}

CUresult set_function_attribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return answer([&](System&) {
    const Function& function = *reinterpret_cast<Function*>(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "the simulator lacks this attribute");
    const int limit = function.card->description.shared_bytes_per_block;
    require(value + function.facts.static_shared_bytes <= limit, CUDA_ERROR_INVALID_VALUE,
            "{} bytes of shared memory exceed the card's {}", value, limit);
    function.shared_limit = value;
  });
}

void check_shape(const CUlaunchConfig& config) {
  require(config.gridDimY == 1 && config.gridDimZ == 1 && config.blockDimY == 1 &&
              config.blockDimZ == 1,
          CUDA_ERROR_INVALID_VALUE, "the simulator's grids and blocks have one dimension");
  require(config.gridDimX >= 1 && config.gridDimX <= max_blocks, CUDA_ERROR_INVALID_VALUE,
          "a grid of {} blocks", config.gridDimX);
  require(config.blockDimX >= 1 && config.blockDimX <= max_block_threads, CUDA_ERROR_INVALID_VALUE,
          "a block of {} threads", config.blockDimX);
  require(config.numAttrs == 0, CUDA_ERROR_INVALID_VALUE, "the simulator has no launch attributes");
}

void check_resources(const Grid& grid, const Function& function) {
  const KernelFacts& facts = function.facts;
  require(grid.threads <= facts.max_threads, CUDA_ERROR_INVALID_VALUE,
          "{} threads exceed the kernel's launch bounds of {}", grid.threads, facts.max_threads);
  const int registers = function.card->description.registers_per_multiprocessor;
  require(round_up(facts.registers, register_step) * round_up(grid.threads, warp_size) <= registers,
          CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "{} registers for each of {} threads exceed {}",
          facts.registers, grid.threads, registers);
  require(grid.shared_bytes >= 0 && grid.shared_bytes <= function.shared_limit,
          CUDA_ERROR_INVALID_VALUE, "{} bytes of shared memory exceed the kernel's limit of {}",
          grid.shared_bytes, function.shared_limit);
}

std::vector<std::uint64_t> copy_parameters(void* const* extra, const KernelFacts& facts) {
  require(extra != nullptr && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END,
          CUDA_ERROR_INVALID_VALUE, "the simulator takes parameters as one buffer");
  const std::size_t bytes = *static_cast<const std::size_t*>(extra[3]);
  require(std::cmp_equal(bytes, facts.parameter_bytes), CUDA_ERROR_INVALID_VALUE,
          "{} bytes of parameters for a kernel that takes {}", bytes, facts.parameter_bytes);
  std::vector<std::uint64_t> words(bytes / sizeof(std::uint64_t) + 1);
  std::memcpy(words.data(), extra[1], bytes);
  return words;
}

CUresult launch(const CUlaunchConfig* config, CUfunction handle, void** /*parameters*/,
                void** extra) {
  return answer([&](System& system) {
    const Function& function = *reinterpret_cast<Function*>(handle);
    require(function.card == &System::current_card(), CUDA_ERROR_INVALID_HANDLE,
            "the kernel belongs to another context");
    check_shape(*config);
    Grid grid{.kernel = function.kernel,
              .device = function.card->ordinal,
              .blocks = static_cast<int>(config->gridDimX),
              .threads = static_cast<int>(config->blockDimX),
              .shared_bytes = static_cast<int>(config->sharedMemBytes),
              .parameters = copy_parameters(extra, function.facts)};
    check_resources(grid, function);
    system.streams.enqueue(system.stream(config->hStream), [&system, grid = std::move(grid)] {
      system.processor.run(grid);
      ++system.activity.kernels_finished;
    });
    ++system.activity.launches;
  });
}

}  // namespace

std::vector<Export> kernel_functions() {
  return {SEGFOLD_EXPORT(cuModuleLoadData, 2000, load_module),
          SEGFOLD_EXPORT(cuModuleGetFunction, 2000, module_function),
          SEGFOLD_EXPORT(cuFuncSetAttribute, 9000, set_function_attribute),
          SEGFOLD_EXPORT(cuLaunchKernelEx, 11060, launch)};
}

}  // namespace segfold::simulator

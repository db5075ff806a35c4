// The stand-in driver: modules and launches, judged by what NVRTC built.
#include <cstdio>
#include <map>
#include <memory>
#include <utility>

#include "codegen/rounding.hpp"
#include "ir/fail.hpp"
#include "src/cuda/driver.hpp"
#include "src/simulator/cubin.hpp"
#include "src/simulator/stand_in.hpp"
#include "src/simulator/system.hpp"

namespace segfold::simulator {
namespace {

constexpr unsigned max_blocks = INT_MAX;
/// Registers are handed out to whole warps, in steps of this many per thread.
constexpr int register_step = 8;

struct Function {
  std::uint64_t context_id = 0;
  std::string name;
  KernelFacts facts;
  /// Not owned, so that a launch that outlives its module fails.
  std::weak_ptr<const Image> image;
  int shared_limit = 0;
};

struct Module {
  std::uint64_t context_id = 0;
  /// Empty if it was loaded from PTX alone.
  std::string cubin;
  std::shared_ptr<const Image> image;
  std::map<std::string, Function> functions;
};

template <class... Arguments>
void require(bool condition, CUresult code, fmt::format_string<Arguments...> format,
             Arguments&&... arguments) {
  if (!condition) throw Refusal{code, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

/// A cubin runs on the later cards of its generation, with any driver of its major release. PTX
/// runs on every later card, with a driver that is no older than itself.
void check_compatibility(bool is_cubin, std::string_view ptx, int architecture, int driver) {
  int target = 0;
  std::sscanf(ptx.data() + ptx.find(".target"), ".target sm_%d", &target);
  const int release = release_of(ptx);
  if (is_cubin) {
    require(release / 1000 <= driver / 1000, CUDA_ERROR_INVALID_IMAGE,
            "the cubin is newer than the driver");
    require(target <= architecture && target / 10 == architecture / 10,
            CUDA_ERROR_NO_BINARY_FOR_GPU, "a cubin for sm_{} on sm_{}", target, architecture);
  } else {
    require(release <= driver, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            "the PTX is newer than the driver");
    require(target <= architecture, CUDA_ERROR_INVALID_PTX, "PTX for sm_{} on sm_{}", target,
            architecture);
  }
}

CUresult load_module(CUmodule* handle, const void* image) {
  return answer([&](System& system) {
    Card& card = System::current_card();
    system.check_blocking_call();
    const auto* bytes = static_cast<const char*>(image);
    const std::string_view cubin(bytes, cubin_size(bytes));
    const std::string_view text = bytes + cubin.size();
    require(text.find(".target") != std::string_view::npos, CUDA_ERROR_INVALID_IMAGE,
            "the image has no PTX");
    check_compatibility(!cubin.empty(), text, card.description.architecture, system.driver_version);
    auto loaded = std::make_shared<const Image>(Image{ptx::parse(text), text.end() + 1});
    auto module = std::make_shared<Module>(Module{card.context_id, std::string(cubin), loaded, {}});
    *handle = reinterpret_cast<CUmodule>(module.get());
    card.modules[*handle] = module;
  });
}

Module& current_module(CUmodule handle) {
  Module& loaded = *reinterpret_cast<Module*>(handle);
  require(loaded.context_id == System::current_card().context_id, CUDA_ERROR_INVALID_HANDLE,
          "the module belongs to another context");
  return loaded;
}

/// The manual does not say that this waits for the module's launches.
CUresult unload_module(CUmodule handle) {
  return answer([&](System& system) {
    system.check_blocking_call();
    current_module(handle);
    System::current_card().modules.erase(handle);
  });
}

CUresult module_function(CUfunction* handle, CUmodule module_handle, const char* name) {
  return answer([&](System&) {
    Module& loaded = current_module(module_handle);
    const auto& kernels = loaded.image->module.kernels;
    const auto kernel = kernels.find(name);
    require(kernel != kernels.end(), CUDA_ERROR_NOT_FOUND, "no entry is named {}", name);
    const KernelFacts facts = loaded.cubin.empty()
                                  ? KernelFacts{.parameter_bytes = kernel->second.parameter_bytes,
                                                .max_threads = kernel->second.max_threads}
                                  : read_kernel_facts(loaded.cubin, name).value();
    const int limit = std::min(cuda::default_shared_limit,
                               System::current_card().description.shared_bytes_per_block);
    const Function function{loaded.context_id, name, facts, loaded.image, limit};
    *handle = reinterpret_cast<CUfunction>(&loaded.functions.emplace(name, function).first->second);
  });
}

CUresult set_function_attribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return answer([&](System&) {
    Function& function = *reinterpret_cast<Function*>(handle);
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_NOT_SUPPORTED,
            "the simulator lacks this attribute");
    const int limit = System::current_card().description.shared_bytes_per_block;
    require(value <= limit, CUDA_ERROR_INVALID_VALUE,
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
  require(grid.cluster_blocks <= slots && grid.blocks % grid.cluster_blocks == 0,
          CUDA_ERROR_INVALID_CLUSTER_SIZE, "{} blocks in clusters of {}", grid.blocks,
          grid.cluster_blocks);
  const int registers = System::current_card().description.registers_per_multiprocessor;
  require(codegen::round_up(facts.registers, register_step) *
                  codegen::round_up(grid.threads, warp_size) <=
              registers,
          CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "{} registers for each of {} threads exceed {}",
          facts.registers, grid.threads, registers);
  require(grid.shared_bytes >= 0 && grid.shared_bytes <= function.shared_limit,
          CUDA_ERROR_INVALID_VALUE, "{} bytes of shared memory exceed the kernel's limit of {}",
          grid.shared_bytes, function.shared_limit);
}

std::vector<std::uint8_t> copy_parameters(void* const* extra, const KernelFacts& facts) {
  require(extra != nullptr && extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
              extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END,
          CUDA_ERROR_INVALID_VALUE, "the simulator takes parameters as one buffer");
  const std::size_t bytes = *static_cast<const std::size_t*>(extra[3]);
  require(std::cmp_equal(bytes, facts.parameter_bytes), CUDA_ERROR_INVALID_VALUE,
          "{} bytes of parameters for a kernel that takes {}", bytes, facts.parameter_bytes);
  const auto* first = static_cast<const std::uint8_t*>(extra[1]);
  return {first, first + bytes};
}

CUresult launch(const CUlaunchConfig* config, CUfunction handle, void** /*parameters*/,
                void** extra) {
  return answer([&](System& system) {
    const Function& function = *reinterpret_cast<Function*>(handle);
    require(function.context_id == System::current_card().context_id, CUDA_ERROR_INVALID_HANDLE,
            "the kernel belongs to another context");
    check_shape(*config);
    Grid grid{
        .image = nullptr,
        .name = function.name,
        .device = System::current_card().ordinal,
        .blocks = static_cast<int>(config->gridDimX),
        .cluster_blocks = function.image.lock()->module.kernels.at(function.name).cluster_blocks,
        .threads = static_cast<int>(config->blockDimX),
        .shared_bytes = static_cast<int>(config->sharedMemBytes),
        .parameters = copy_parameters(extra, function.facts)};
    check_resources(grid, function);
    system.streams.enqueue(system.stream(config->hStream), [&system, grid, image = function.image] {
      Grid running = grid;
      running.image = image.lock();
      if (!running.image) fail("the kernel {} was unloaded before it ran", grid.name);
      system.processor.run(running);
      ++system.activity.kernels_finished;
    });
    ++system.activity.launches;
  });
}

}  // namespace

int release_of(std::string_view ptx) {
  const std::size_t at = ptx.find("Cuda compilation tools");
  int major = 0;
  int minor = 0;
  if (at != std::string_view::npos)
    std::sscanf(ptx.data() + at, "Cuda compilation tools, release %d.%d", &major, &minor);
  return 1000 * major + 10 * minor;
}

std::vector<Export> kernel_functions() {
  return {SEGFOLD_EXPORT(cuModuleLoadData, 2000, load_module),
          SEGFOLD_EXPORT(cuModuleUnload, 2000, unload_module),
          SEGFOLD_EXPORT(cuModuleGetFunction, 2000, module_function),
          SEGFOLD_EXPORT(cuFuncSetAttribute, 9000, set_function_attribute),
          SEGFOLD_EXPORT(cuLaunchKernelEx, 11060, launch)};
}

}  // namespace segfold::simulator

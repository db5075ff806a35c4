// The CUDA backend: loads an executable's kernels, and enqueues them with their scratch memory.
#include "src/cuda/device.hpp"

#include <array>
#include <boost/container/small_vector.hpp>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "ir/fail.hpp"
#include "src/cuda/fault_words.hpp"
#include "src/cuda/pool.hpp"
#include "src/cuda/workspaces.hpp"
#include "src/once_map.hpp"
#include "src/toolchain.hpp"

namespace segfold::cuda {
namespace {

namespace slot = codegen::slot;

/// The oldest that the primitives and CUDA 13 support.
constexpr int oldest_architecture = 75;
/// A kernel's parameters take at most 32,764 bytes.
constexpr std::size_t max_words = 4095;
/// More words than this are rare, and go on the heap: the host's stack may be small.
constexpr std::size_t words_on_stack = 256;

codegen::Gpu describe(const Context& context) {
  const Driver& driver = context.driver;
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.check(driver.device_attribute(&value, which, context.device),
                 "Device::cuda: reading the GPU's properties");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.device_name(name.data(), name.size(), context.device),
               "Device::cuda: reading the GPU's name");
  codegen::Gpu card;
  card.name = name.data();
  card.architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  card.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  card.threads_per_multiprocessor = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  card.registers_per_multiprocessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  card.shared_bytes_per_multiprocessor =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  card.shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  card.l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  if (card.architecture < oldest_architecture) {
    fail("Device::cuda: {} is sm_{}, and segfold needs sm_{} or later. Use Device::cpu()",
         card.name, card.architecture, oldest_architecture);
  }
  return card;
}

/// A `codegen::Launch` with its function loaded.
struct Kernel {
  CUfunction function = nullptr;
  std::string action;  // for errors
  std::vector<codegen::Word> words;
  CUlaunchConfig shape{};
};

struct Call {
  std::vector<Kernel> kernels;
  WorkspaceSize workspace;
  bool may_fault = false;
};

class Device final : public runtime::Backend {
 public:
  Device(const Driver& driver, int ordinal)
      : driver_(driver),
        context_(driver, ordinal),
        target_(describe(context_)),
        pool_(context_, [this] { workspaces_.clear(); }),
        workspaces_(context_, pool_),
        faults_(context_) {}

  const codegen::Target& target() const override { return target_; }

  std::shared_ptr<void> allocate(std::size_t bytes, void* /*stream*/) override {
    return pool_.allocate(bytes);
  }

  void upload(void* device, const void* host, std::size_t bytes, void* stream) override {
    if (bytes == 0) return;
    const BlockingScope scope(context_);
    CUstream handle = outside_capture(stream, "upload");
    driver_.check(driver_.copy_to_device(device_address(device), host, bytes, handle), "upload");
    driver_.check(driver_.synchronize_stream(handle), "upload");
  }

  void download(void* host, const void* device, std::size_t bytes, void* stream) override {
    const BlockingScope scope(context_);
    CUstream handle = outside_capture(stream, "download");
    if (bytes != 0) {
      driver_.check(driver_.copy_to_host(host, device_address(device), bytes, handle), "download");
    }
    wait_and_raise(handle);
  }

  void synchronize(void* stream) override {
    const BlockingScope scope(context_);
    wait_and_raise(outside_capture(stream, "synchronize"));
  }

  std::unique_ptr<const runtime::Loaded> load(const codegen::Executable& executable) override;

  void release_idle() override {
    workspaces_.clear();
    pool_.shrink_to(0);
  }

  void run(const Call& call, CUstream stream, std::span<std::uint64_t> slots) {
    const ContextScope scope(context_);
    const bool needs_workspace = call.workspace.scratch_bytes + call.workspace.counter_bytes != 0;
    if (!needs_workspace && !call.may_fault) return launch_all(call, stream, slots);

    if (CUgraph graph = capturing_graph(stream)) {
      slots[slot::faults] = faults_.of_graphs();
      if (!needs_workspace) return launch_all(call, stream, slots);
      return launch_in(workspaces_.attach_to(graph, call.workspace), call, stream, slots);
    }
    const std::uint64_t id = stream_id(stream);
    slots[slot::faults] = faults_.of_stream(id);
    if (!needs_workspace) return launch_all(call, stream, slots);

    const std::shared_ptr<Workspace> workspace = workspaces_.of_stream(id);
    const std::lock_guard lock(workspace->mutex);
    workspaces_.reserve(*workspace, call.workspace, stream);
    launch_in(*workspace, call, stream, slots);
  }

 private:
  const codegen::Gpu& card() const { return std::get<codegen::Gpu>(target_); }

  CUgraph capturing_graph(CUstream stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = nullptr;
    driver_.check(driver_.capture_info(stream, &status, nullptr, &graph, nullptr, nullptr),
                  "using the stream");
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
      fail("the stream's graph capture was broken by an earlier call. End it and begin again");
    }
    return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
  }

  CUstream outside_capture(void* stream, const char* operation) const {
    auto* handle = static_cast<CUstream>(stream);
    if (capturing_graph(handle) != nullptr) {
      fail("{}: this waits for a stream that is capturing a graph. Do it outside the capture",
           operation);
    }
    return handle;
  }

  /// Unlike the handle, it is never reused, and it differs between threads' default streams.
  std::uint64_t stream_id(CUstream stream) const {
    unsigned long long id = 0;
    driver_.check(driver_.stream_id(stream, &id), "using the stream");
    return id;
  }

  void wait_and_raise(CUstream stream) {
    driver_.check(driver_.synchronize_stream(stream), "work on the GPU");
    faults_.raise_pending(stream_id(stream));
  }

  Kernel load_kernel(const codegen::Launch& launch) {
    if (launch.blocks > std::numeric_limits<int>::max() || launch.words.size() > max_words) {
      fail("{}: {} blocks with {} arguments are more than a GPU can launch. Split the call",
           launch.entry, launch.blocks, launch.words.size());
    }
    const std::string loading = "loading the kernel " + launch.entry;
    CUmodule module = modules_.get(launch.source, [&] {
      const std::string image = module_image(
          runtime::compile_cubin(launch.source, card().architecture, driver_.line_info),
          launch.source);
      const BlockingScope scope(context_);
      CUmodule loaded = nullptr;
      driver_.check(driver_.load_module(&loaded, image.c_str()), loading);
      return loaded;
    });

    Kernel kernel{.action = "launching the kernel " + launch.entry, .words = launch.words};
    kernel.shape.gridDimX = static_cast<unsigned>(launch.blocks);
    kernel.shape.blockDimX = static_cast<unsigned>(launch.threads);
    kernel.shape.gridDimY = kernel.shape.gridDimZ = 1;
    kernel.shape.blockDimY = kernel.shape.blockDimZ = 1;
    kernel.shape.sharedMemBytes = static_cast<unsigned>(launch.shared_bytes);

    const BlockingScope scope(context_);
    driver_.check(driver_.module_function(&kernel.function, module, launch.entry.c_str()), loading);
    if (launch.shared_bytes > default_shared_limit) {
      // The card's limit and not this launch's size, since other plans share the function.
      driver_.check(driver_.set_function_attribute(kernel.function,
                                                   CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                   card().shared_bytes_per_block),
                    loading);
    }
    return kernel;
  }

  void launch_in(const Workspace& workspace, const Call& call, CUstream stream,
                 std::span<std::uint64_t> slots) const {
    slots[slot::scratch] = device_address(workspace.scratch.get());
    slots[slot::counters] = device_address(workspace.counters.get());
    driver_.annotate(Annotation::fresh_in_stream, slots[slot::scratch],
                     call.workspace.scratch_bytes, stream);
    launch_all(call, stream, slots);
    driver_.annotate(Annotation::zero_in_stream, slots[slot::counters], workspace.counter_bytes,
                     stream);
  }

  void launch_all(const Call& call, CUstream stream, std::span<const std::uint64_t> slots) const {
    for (const Kernel& kernel : call.kernels) {
      boost::container::small_vector<std::uint64_t, words_on_stack> words;
      for (const codegen::Word& word : kernel.words)
        words.push_back(slots[word.slot] + static_cast<std::uint64_t>(word.offset));
      std::size_t bytes = words.size() * sizeof(std::uint64_t);
      std::array<void*, 5> parameters{CU_LAUNCH_PARAM_BUFFER_POINTER, words.data(),
                                      CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
      CUlaunchConfig config = kernel.shape;
      config.hStream = stream;
      driver_.check(driver_.launch(&config, kernel.function, nullptr, parameters.data()),
                    kernel.action);
    }
  }

  const Driver& driver_;
  Context context_;
  codegen::Target target_;
  Pool pool_;
  Workspaces workspaces_;
  FaultWords faults_;
  /// By source. Never unloaded, since work in flight and graphs outlive their programs.
  runtime::OnceMap<std::string, CUmodule> modules_;
};

class LoadedCall final : public runtime::Loaded {
 public:
  LoadedCall(Device& device, Call call) : device_(device), call_(std::move(call)) {}

  void run(void* stream, std::span<std::uint64_t> slots) const override {
    device_.run(call_, static_cast<CUstream>(stream), slots);
  }

 private:
  Device& device_;
  Call call_;
};

std::unique_ptr<const runtime::Loaded> Device::load(const codegen::Executable& executable) {
  Call call{.kernels = {},
            .workspace = {static_cast<std::size_t>(executable.scratch_bytes),
                          static_cast<std::size_t>(executable.counter_bytes)},
            .may_fault = executable.may_fault};
  call.kernels.resize(executable.launches.size());
  runtime::compile_in_parallel(call.kernels.size(), [&](std::size_t index) {
    call.kernels[index] = load_kernel(executable.launches[index]);
  });
  return std::make_unique<LoadedCall>(*this, std::move(call));
}

}  // namespace

runtime::Backend& open_device(const Driver& driver, int ordinal) {
  return runtime::keep(std::make_unique<Device>(driver, ordinal));
}

}  // namespace segfold::cuda

namespace segfold::runtime {

Backend& cuda_backend(int ordinal) {
  static auto& devices = *new OnceMap<int, Backend*>;
  return *devices.get(ordinal, [&] { return &cuda::open_device(cuda::system_driver(), ordinal); });
}

}  // namespace segfold::runtime

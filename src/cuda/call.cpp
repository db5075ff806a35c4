#include "src/cuda/call.hpp"

#include <array>
#include <boost/container/small_vector.hpp>
#include <limits>
#include <utility>

#include "ir/fail.hpp"
#include "src/embedder.hpp"

namespace segfold::cuda {
namespace {

namespace slot = codegen::slot;

/// A kernel's parameters take at most 32,764 bytes.
constexpr std::size_t max_words = 4095;
/// More words than this are rare, and go on the heap: the host's stack may be small.
constexpr std::size_t words_on_stack = 256;

void check_shape(const codegen::Launch& launch) {
  if (launch.blocks > std::numeric_limits<int>::max() || launch.words.size() > max_words) {
    fail("{}: {} blocks with {} arguments are more than a GPU can launch. Split the call",
         launch.entry, launch.blocks, launch.words.size());
  }
}

WorkspaceSize workspace_of(codegen::Numbers numbers) {
  return {numbers.scratch_bytes(), numbers.counter_bytes()};
}

}  // namespace

Call::Call(Resources& resources, const codegen::Executable& executable)
    : resources_(resources), may_fault_(executable.may_fault) {
  for (const codegen::Launch& launch : executable.launches) {
    check_shape(launch);
    std::vector<int> slots;
    slots.reserve(launch.words.size());
    for (const codegen::Word& word : launch.words) slots.push_back(word.slot);
    kernels_.push_back({.entry = launch.entry,
                        .action = "launching the kernel " + launch.entry,
                        .slots = std::move(slots),
                        .threads = static_cast<unsigned>(launch.threads),
                        .opts_in = launch.shared_bytes > default_shared_limit});
  }
  runtime::compile_in_parallel(kernels_.size(), [&](std::size_t index) {
    load(kernels_[index], executable.launches[index].source);
  });
}

Call::Call(Resources& resources, const Call& other)
    : resources_(resources), kernels_(other.kernels_), may_fault_(other.may_fault_) {
  runtime::compile_in_parallel(kernels_.size(), [&](std::size_t index) {
    load(kernels_[index], other.kernels_[index].module->source);
  });
}

void Call::load(Kernel& kernel, const std::string& source) const {
  const Driver& driver = resources_.context.driver;
  const std::string action = "loading the kernel " + kernel.entry;
  kernel.module = resources_.modules.load(source, action);
  const BlockingScope scope(resources_.context);
  driver.check(
      driver.module_function(&kernel.function, kernel.module->handle, kernel.entry.c_str()),
      action);
  if (kernel.opts_in) {
    // The card's limit and not this launch's size, since other plans share the function.
    driver.check(driver.set_function_attribute(kernel.function,
                                               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                               resources_.card.shared_bytes_per_block),
                 action);
  }
}

void Call::run(CUstream stream, std::span<std::uint64_t> slots, codegen::Numbers numbers) const {
  const ContextScope scope(resources_.context);
  if (CUgraph graph = resources_.captures.graph_of(stream))
    return capture(graph, stream, slots, numbers);
  // Not when loading, since only now do we know that the caller is not capturing.
  if (!is_warm_) {
    is_warm_ = true;
    resources_.modules.trim();
  }
  if (workspace_of(numbers).is_empty() && !may_fault_) return launch_all(stream, slots, numbers);

  const std::uint64_t id = resources_.context.driver.id_of(stream);
  if (may_fault_) {
    if (slots[slot::faults] == 0) slots[slot::faults] = resources_.faults.of_stream(id);
    ++runtime::calls_that_may_fault;
  }
  if (workspace_of(numbers).is_empty()) return launch_all(stream, slots, numbers);

  const std::shared_ptr<Workspace> workspace = resources_.workspaces.of_stream(id);
  const std::lock_guard lock(workspace->mutex);
  resources_.workspaces.reserve(*workspace, workspace_of(numbers), stream);
  launch_in(*workspace, stream, slots, numbers);
}

void Call::capture(CUgraph graph, CUstream stream, std::span<std::uint64_t> slots,
                   codegen::Numbers numbers) const {
  resources_.captures.give_to(graph, shared_from_this());
  slots[slot::faults] = resources_.faults.of_graphs();
  if (workspace_of(numbers).is_empty()) return launch_all(stream, slots, numbers);
  const std::shared_ptr<const Workspace> workspace =
      resources_.workspaces.for_graph(workspace_of(numbers));
  resources_.captures.give_to(graph, workspace);
  launch_in(*workspace, stream, slots, numbers);
}

void Call::launch_in(const Workspace& workspace, CUstream stream, std::span<std::uint64_t> slots,
                     codegen::Numbers numbers) const {
  const Driver& driver = resources_.context.driver;
  slots[slot::scratch] = device_address(workspace.scratch.get());
  slots[slot::counters] = device_address(workspace.counters.get());
  driver.annotate(Annotation::fresh_in_stream, slots[slot::scratch], numbers.scratch_bytes(),
                  stream);
  launch_all(stream, slots, numbers);
  driver.annotate(Annotation::zero_in_stream, slots[slot::counters], workspace.counter_bytes,
                  stream);
}

void Call::launch_all(CUstream stream, std::span<const std::uint64_t> slots,
                      codegen::Numbers numbers) const {
  const Driver& driver = resources_.context.driver;
  for (const Kernel& kernel : kernels_) {
    boost::container::small_vector<std::uint64_t, words_on_stack> words;
    const auto [blocks, shared_bytes, offsets] = numbers.next_launch(kernel.slots.size());
    for (const int slot : kernel.slots)
      words.push_back(slots[slot] + static_cast<std::uint64_t>(offsets[words.size()]));
    std::size_t bytes = words.size() * sizeof(std::uint64_t);
    std::array<void*, 5> parameters{CU_LAUNCH_PARAM_BUFFER_POINTER, words.data(),
                                    CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config{};
    config.gridDimX = static_cast<unsigned>(blocks);
    config.blockDimX = kernel.threads;
    config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
    config.sharedMemBytes = static_cast<unsigned>(shared_bytes);
    config.hStream = stream;
    driver.check(driver.launch(&config, kernel.function, nullptr, parameters.data()),
                 kernel.action);
  }
}

}  // namespace segfold::cuda

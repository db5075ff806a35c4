// The CPU device. Every call has finished when it returns, so streams mean nothing here.
#include "src/cpu/backend.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "ir/deeper.hpp"
#include "ir/float_mode.hpp"
#include "src/cpu/memory.hpp"
#include "src/cpu/processor.hpp"
#include "src/cpu/threads.hpp"
#include "src/kernel_table.hpp"
#include "src/once_map.hpp"
#include "src/per_thread.hpp"
#include "src/toolchain.hpp"

namespace segfold::runtime {
namespace cpu {
namespace {

using Entry = void (*)(const std::uint64_t* words, std::int64_t task, void* workspace);

struct Patch {
  std::size_t word;
  int slot;
};

struct Kernel {
  std::shared_ptr<void> entry;
  /// The kernel's words, before a call adds its slots to a few of them.
  std::vector<std::uint64_t> offsets;
  std::vector<Patch> patches;
  std::int64_t tasks;
  std::size_t workspace_bytes;
};

/// A warm call allocates nothing.
struct ThreadMemory {
  Arena words;
  Arena scratch;
  Arena workspace;
  Arena stack;
};

/// Larger scratch is borrowed for one call, so that idle threads do not hold on to it.
constexpr std::size_t most_kept_scratch_bytes = 2 << 20;

/// A kernel's frame grows with its state, and can exceed a small stack. Switching to a large one
/// takes under a microsecond, where a thread would take many.
template <class Work>
[[gnu::noinline]] void on_spare_stack(const Work& work, Arena& stack) {
  constexpr std::size_t stack_bytes = 1 << 20;
  thread_local const Work* current = nullptr;
  current = &work;
  ucontext_t caller;
  ucontext_t spare;
  getcontext(&spare);
  spare.uc_stack.ss_sp = stack.reserve(stack_bytes);
  spare.uc_stack.ss_size = stack_bytes;
  spare.uc_link = &caller;
  makecontext(
      &spare, +[] { (*current)(); }, 0);
  swapcontext(&caller, &spare);
}

inline void run_tasks(const Kernel& kernel, const std::uint64_t* words, std::int64_t begin,
                      std::int64_t end, ThreadMemory& memory) {
  void* workspace = memory.workspace.reserve(kernel.workspace_bytes);
  const ir::DefaultFloatMode mode;
  const auto entry = reinterpret_cast<Entry>(kernel.entry.get());
  const auto run = [=] {
    for (std::int64_t task = begin; task < end; ++task) entry(words, task, workspace);
  };
  ir::has_stack_room() ? run() : on_spare_stack(run, memory.stack);
}

void launch(const Kernel& kernel, std::span<const std::uint64_t> slots, ThreadMemory& memory) {
  const std::size_t bytes = kernel.offsets.size() * sizeof(std::uint64_t);
  auto* words = static_cast<std::uint64_t*>(memory.words.reserve(bytes));
  std::memcpy(words, kernel.offsets.data(), bytes);
  for (const Patch& patch : kernel.patches)
    words[patch.word] = kernel.offsets[patch.word] + slots[patch.slot];
  if (kernel.tasks == 1) return run_tasks(kernel, words, 0, 1, memory);
  parallel_for(kernel.tasks, [&kernel, words](std::int64_t begin, std::int64_t end) {
    run_tasks(kernel, words, begin, end, per_thread<ThreadMemory>());
  });
}

class LoadedKernels final : public Loaded {
 public:
  LoadedKernels(std::vector<Kernel> kernels, std::size_t scratch_bytes)
      : kernels_(std::move(kernels)), scratch_bytes_(scratch_bytes) {}

  void run(void* /*stream*/, std::span<std::uint64_t> slots) const override {
    ThreadMemory& memory = per_thread<ThreadMemory>();
    std::shared_ptr<void> borrowed;
    if (scratch_bytes_ > most_kept_scratch_bytes) borrowed = allocate(scratch_bytes_);
    void* scratch = borrowed ? borrowed.get() : memory.scratch.reserve(scratch_bytes_);
    std::array<std::uint32_t, 2> faults{};
    slots[codegen::slot::scratch] = reinterpret_cast<std::uintptr_t>(scratch);
    slots[codegen::slot::faults] = reinterpret_cast<std::uintptr_t>(faults.data());

    for (const Kernel& kernel : kernels_) launch(kernel, slots, memory);
    if ((faults[0] | faults[1]) != 0) raise_faults(faults[0], faults[1]);
  }

 private:
  std::vector<Kernel> kernels_;
  std::size_t scratch_bytes_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const codegen::Cpu& cpu)
      : target_(cpu), options_(kernel_options(cpu.vector_bytes)) {}

  const codegen::Target& target() const override { return target_; }

  std::shared_ptr<void> allocate(std::size_t bytes, void* /*stream*/) override {
    return cpu::allocate(bytes);
  }
  void upload(void* device, const void* host, std::size_t bytes, void* /*stream*/) override {
    if (bytes != 0) std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, std::size_t bytes, void* stream) override {
    upload(host, device, bytes, stream);
  }
  void synchronize(void* /*stream*/) override {}

  std::unique_ptr<const Loaded> load(const codegen::Executable& executable) override {
    std::vector<Kernel> kernels;
    kernels.reserve(executable.launches.size());
    for (const codegen::Launch& launch : executable.launches) {
      Kernel& kernel = kernels.emplace_back();
      kernel.entry = entries_.get(digest({launch.source, launch.entry}), [&] {
        return compile_and_load(launch.source, options_, launch.entry);
      });
      kernel.tasks = launch.blocks;
      kernel.workspace_bytes = launch.shared_bytes;
      for (const codegen::Word& word : launch.words) {
        if (word.slot != codegen::slot::zero)
          kernel.patches.push_back({kernel.offsets.size(), word.slot});
        kernel.offsets.push_back(word.offset);
      }
    }
    return std::make_unique<LoadedKernels>(std::move(kernels), executable.scratch_bytes);
  }

  void unload_unused(void* /*stream*/) override {}  // they go at once

  void release_idle() override {
    entries_.forget_recent();
    per_thread<ThreadMemory>() = {};
    free_idle_blocks();
  }

 private:
  codegen::Target target_;
  std::vector<std::string> options_;
  KernelTable<void> entries_;
};

}  // namespace

Backend& backend_up_to(int vector_bytes) {
  static auto& backends = *new OnceMap<int, Backend*>;
  codegen::Cpu cpu = describe_processor();
  cpu.vector_bytes = std::min(cpu.vector_bytes, vector_bytes);
  return *backends.get(cpu.vector_bytes, [&] { return &keep(std::make_unique<CpuBackend>(cpu)); });
}

}  // namespace cpu

Backend& cpu_backend() {
  static Backend& backend = cpu::backend_up_to(64);
  return backend;
}

}  // namespace segfold::runtime

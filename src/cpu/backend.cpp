// The CPU device. Every call has finished when it returns, so streams mean nothing here.
#include "src/cpu/backend.hpp"

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/float_mode.hpp"
#include "ir/stack_room.hpp"
#include "src/cache/file.hpp"
#include "src/cpu/memory.hpp"
#include "src/cpu/processor.hpp"
#include "src/cpu/threads.hpp"
#include "src/fault_records.hpp"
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
  std::size_t words;
  /// The few words to which a call adds a slot.
  std::vector<Patch> patches;
};

/// A warm call allocates nothing.
struct ThreadMemory {
  Arena words;
  Arena scratch;
  Arena counters;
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

inline void run_tasks(const Kernel& kernel, const std::uint64_t* words, std::size_t workspace_bytes,
                      std::int64_t begin, std::int64_t end, ThreadMemory& memory) {
  void* workspace = memory.workspace.reserve(workspace_bytes);
  const ir::DefaultFloatMode mode;
  const auto entry = reinterpret_cast<Entry>(kernel.entry.get());
  const auto run = [=] {
    for (std::int64_t task = begin; task < end; ++task) entry(words, task, workspace);
  };
  ir::has_stack_room() ? run() : on_spare_stack(run, memory.stack);
}

void launch(const Kernel& kernel, std::span<const std::uint64_t> slots,
            const codegen::Numbers::OfLaunch& numbers, ThreadMemory& memory) {
  const std::size_t bytes = numbers.offsets.size_bytes();
  auto* words = static_cast<std::uint64_t*>(memory.words.reserve(bytes));
  std::memcpy(words, numbers.offsets.data(), bytes);
  for (const Patch& patch : kernel.patches)
    words[patch.word] = numbers.offsets[patch.word] + slots[patch.slot];
  const std::size_t workspace_bytes = numbers.shared_bytes;
  if (numbers.blocks == 1) return run_tasks(kernel, words, workspace_bytes, 0, 1, memory);
  const auto run_range = [&](std::int64_t begin, std::int64_t end) {
    run_tasks(kernel, words, workspace_bytes, begin, end, per_thread<ThreadMemory>());
  };
  parallel_for(numbers.blocks, std::cref(run_range));
}

class LoadedKernels final : public Loaded {
 public:
  LoadedKernels(const codegen::Executable& executable, std::vector<Kernel> kernels)
      : Loaded(executable), kernels_(std::move(kernels)) {}

  void run(void* /*stream*/, std::span<std::uint64_t> slots,
           codegen::Numbers numbers) const override {
    const std::size_t scratch_bytes = numbers.scratch_bytes();
    ThreadMemory& memory = per_thread<ThreadMemory>();
    std::shared_ptr<void> borrowed;
    if (scratch_bytes > most_kept_scratch_bytes) borrowed = allocate(scratch_bytes);
    void* scratch = borrowed ? borrowed.get() : memory.scratch.reserve(scratch_bytes);
    FaultRecords faults;
    slots[codegen::slot::scratch] = reinterpret_cast<std::uintptr_t>(scratch);
    slots[codegen::slot::faults] = reinterpret_cast<std::uintptr_t>(&faults);

    const std::size_t counter_bytes = numbers.counter_bytes();
    for (const Kernel& kernel : kernels_) {
      if (counter_bytes > 0) {
        void* counters = std::memset(memory.counters.reserve(counter_bytes), 0, counter_bytes);
        slots[codegen::slot::counters] = reinterpret_cast<std::uintptr_t>(counters);
      }
      launch(kernel, slots, numbers.next_launch(kernel.words), memory);
    }
    raise(faults.take());
  }

 private:
  std::vector<Kernel> kernels_;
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
      kernel.words = launch.words.size();
      for (std::size_t word = 0; word < kernel.words; ++word) {
        const int slot = launch.words[word].slot;
        if (slot != codegen::slot::zero) kernel.patches.push_back({word, slot});
      }
    }
    return std::make_unique<LoadedKernels>(executable, std::move(kernels));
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

int allowed_vector_bytes() {
  const std::int64_t bytes = environment_number("SEGFOLD_VECTOR_BYTES", 64);
  if (bytes != 16 && bytes != 32 && bytes != 64)
    fail("SEGFOLD_VECTOR_BYTES is {}: set it to 16, 32 or 64", bytes);
  return static_cast<int>(bytes);
}

}  // namespace

Backend& backend_up_to(int vector_bytes) {
  static auto& backends = *new OnceMap<int, Backend*>;
  codegen::Cpu cpu = describe_processor();
  cpu.vector_bytes = std::min(cpu.vector_bytes, vector_bytes);
  return *backends.get(cpu.vector_bytes, [&] { return &keep(std::make_unique<CpuBackend>(cpu)); });
}

}  // namespace cpu

Backend& cpu_backend() {
  static Backend& backend = cpu::backend_up_to(cpu::allowed_vector_bytes());
  return backend;
}

}  // namespace segfold::runtime

#include "src/simulator/system.hpp"

#include <new>
#include <tuple>

#include "ir/fail.hpp"
#include "src/backend.hpp"
#include "src/cuda/device.hpp"
#include "src/once_map.hpp"
#include "src/simulator/stand_in.hpp"

namespace segfold::simulator {
namespace {

/// Not a string, since a driver call may come after this thread's destructors have run.
thread_local std::array<char, 4096> last_reason;

CUresult remember(CUresult code, std::string_view reason) {
  last_reason[reason.copy(last_reason.data(), last_reason.size() - 1)] = '\0';
  return code;
}

CUresult error_string(CUresult /*error*/, const char** text) {
  *text = last_reason.data();
  return CUDA_SUCCESS;
}

CUresult initialize(unsigned /*flags*/) {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  system.initialized = true;
  return CUDA_SUCCESS;
}

CUresult driver_version(int* version) {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  *version = system.driver_version;
  return CUDA_SUCCESS;
}

std::vector<Export> all_functions() {
  std::vector<Export> all = {SEGFOLD_EXPORT(cuGetErrorString, 6000, error_string),
                             SEGFOLD_EXPORT(cuInit, 2000, initialize),
                             SEGFOLD_EXPORT(cuDriverGetVersion, 2020, driver_version)};
  for (const auto& part :
       {device_functions(), memory_functions(), stream_functions(), kernel_functions()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

void require_zero(GlobalMemory& memory, CUdeviceptr address, std::size_t bytes) {
  const std::vector<std::uint8_t> zeros(bytes);
  std::vector<std::uint8_t> found(bytes);
  memory.copy_out(found.data(), address, bytes);
  if (found == zeros) return;
  memory.copy_in(address, zeros.data(), bytes);  // so that only the guilty call fails
  fail("a call left its counters other than zero");
}

void annotate(cuda::Annotation annotation, CUdeviceptr address, std::size_t bytes,
              CUstream stream) {
  if (address == 0) return;
  const CUresult result = answer([&](System& system) {
    if (annotation == cuda::Annotation::fresh) return system.memory.renew(address, bytes);
    system.streams.enqueue(system.stream(stream), [=, &memory = system.memory] {
      if (annotation == cuda::Annotation::fresh_in_stream) return memory.renew(address, bytes);
      require_zero(memory, address, bytes);
    });
  });
  driver().check(result, "using GPU memory");
}

}  // namespace

System& the_system() {
  static System& system = *new System;
  return system;
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

Card& System::card(CUdevice device) {
  if (device < 0 || device >= std::ssize(cards)) {
    throw Refusal{CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"};
  }
  return cards[device];
}

Card& System::current_card() {
  const ThreadState& thread = this_thread();
  if (thread.context_count == 0) throw Refusal{CUDA_ERROR_INVALID_CONTEXT, "no current context"};
  Card& card = *reinterpret_cast<Card*>(thread.contexts[thread.context_count - 1]);
  if (card.context_id == 0) throw Refusal{CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was reset"};
  return card;
}

std::shared_ptr<Stream> System::stream(CUstream handle) {
  std::shared_ptr<Stream> found = streams.find(handle, current_card().ordinal);
  if (found->device != current_card().ordinal) {
    throw Refusal{CUDA_ERROR_INVALID_HANDLE, "the stream belongs to another GPU"};
  }
  return found;
}

void System::check_blocking_call() { streams.check_blocking_call(this_thread().capture_mode); }

CUresult answer_unlocked(const std::function<void()>& body) {
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return remember(refusal.code, refusal.reason);
  } catch (const std::bad_alloc&) {
    return remember(CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const Error& error) {
    return remember(CUDA_ERROR_INVALID_VALUE, error.what());
  }
}

CUresult answer(const std::function<void(System&)>& body) {
  return answer_unlocked([&] {
    System& system = the_system();
    const std::lock_guard lock(system.mutex);
    if (!system.initialized) throw Refusal{CUDA_ERROR_NOT_INITIALIZED, "cuInit was not called"};
    body(system);
  });
}

CUresult resolve(const char* symbol, void** function, int version, cuuint64_t /*flags*/,
                 CUdriverProcAddressQueryResult* status) {
  *function = nullptr;
  int newest = 0;
  driver_version(&newest);
  if (version > newest) return CUDA_ERROR_INVALID_VALUE;
  for (const Export& known : all_functions()) {
    if (known.symbol == symbol && known.since <= version && version < known.until) {
      *function = known.function;
    }
  }
  if (status != nullptr) {
    *status =
        *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

const cuda::Driver& driver() {
  static const cuda::Driver stand_in = [] {
    cuda::Driver resolved(resolve);
    resolved.annotate = annotate;
    resolved.line_info = runtime::LineInfo::included;
    return resolved;
  }();
  return stand_in;
}

int add_device(const codegen::Gpu& card, std::size_t memory_bytes) {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  const auto ordinal = static_cast<int>(system.cards.size());
  system.cards.push_back({ordinal, card, memory_bytes});
  return ordinal;
}

int pose_as_driver(int version) {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  return std::exchange(system.driver_version, version);
}

void seed_schedule(std::uint64_t seed) {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  system.streams.drain();
  system.processor.schedule.seed(seed);
}

void forbid(const void* address, std::size_t bytes) {
  if (bytes == 0) return;
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  system.memory.forbid(reinterpret_cast<std::uint64_t>(address), bytes);
}

Traffic measure_traffic(const std::function<void()>& work) {
  const auto swap_counter = [](std::optional<TrafficCounter> next) {
    System& system = the_system();
    const std::lock_guard lock(system.mutex);
    system.streams.drain();
    return std::exchange(system.processor.traffic, std::move(next));
  };
  swap_counter(TrafficCounter());
  try {
    work();
  } catch (...) {
    swap_counter(std::nullopt);
    throw;
  }
  return swap_counter(std::nullopt).value().total();
}

Activity activity() {
  System& system = the_system();
  const std::lock_guard lock(system.mutex);
  return system.activity;
}

}  // namespace segfold::simulator

namespace segfold::runtime {

Backend& simulator_backend(const codegen::Gpu& card) {
  const auto key =
      std::tuple(card.name, card.architecture, card.multiprocessors,
                 card.threads_per_multiprocessor, card.registers_per_multiprocessor,
                 card.shared_bytes_per_multiprocessor, card.shared_bytes_per_block, card.l2_bytes);
  static auto& backends = *new OnceMap<std::remove_const_t<decltype(key)>, Backend*>;
  return *backends.get(key, [&] {
    codegen::Gpu labelled = card;
    labelled.name += simulated_suffix;
    return &cuda::open_device(simulator::driver(), simulator::add_device(labelled));
  });
}

}  // namespace segfold::runtime

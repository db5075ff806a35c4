// The stand-in driver: allocations and copies.
#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "src/simulator/system.hpp"

namespace segfold::simulator {
namespace {

CUresult allocate(CUdeviceptr* address, std::size_t bytes) {
  return answer([&](System& system) {
    Card& card = System::current_card();
    system.check_blocking_call();
    if (bytes == 0) throw Refusal{CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes"};
    if (bytes > card.memory_bytes - card.allocated_bytes) throw std::bad_alloc();
    *address = system.memory.allocate(bytes, card.ordinal);
    card.allocations.insert(*address);
    card.allocated_bytes += bytes;
    system.activity.bytes_allocated += static_cast<std::int64_t>(bytes);
    ++system.activity.allocations;
  });
}

void free_allocation(System& system, Card& card, CUdeviceptr address) {
  if (card.allocations.erase(address) == 0) {
    throw Refusal{CUDA_ERROR_INVALID_VALUE, "not an allocation of this context"};
  }
  const std::size_t bytes = system.memory.release(address);
  card.allocated_bytes -= bytes;
  system.activity.bytes_allocated -= static_cast<std::int64_t>(bytes);
}

/// A real driver may wait for the GPU first, so it counts as a wait. It need not, so this does not.
CUresult release(CUdeviceptr address) {
  return answer([&](System& system) {
    system.check_blocking_call();
    free_allocation(system, System::current_card(), address);
    ++system.activity.waits;
  });
}

CUresult allocate_host(void** host, std::size_t bytes, unsigned /*flags*/) {
  return answer([&](System& system) {
    Card& card = System::current_card();
    system.check_blocking_call();
    // Pages of its own, so that touching it after a reset crashes.
    *host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*host == MAP_FAILED) throw std::bad_alloc();
    std::fill_n(static_cast<char*>(*host), bytes, -1);  // as dirty as it may be
    card.mapped[*host] = {system.memory.allocate(bytes, card.ordinal, *host), bytes};
    ++system.activity.allocations;
  });
}

CUresult mapped_address(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  return answer([&](System&) {
    const auto& mapped = System::current_card().mapped;
    const auto found = mapped.find(host);
    if (found == mapped.end()) throw Refusal{CUDA_ERROR_INVALID_VALUE, "not mapped memory"};
    *address = found->second.address;
  });
}

/// It reads the host's memory as late as it runs.
CUresult copy_to_device(CUdeviceptr address, const void* host, std::size_t bytes, CUstream stream) {
  return answer([&](System& system) {
    system.memory.check_range(address, bytes);
    system.streams.enqueue(system.stream(stream),
                           [=, &system] { system.memory.copy_in(address, host, bytes); });
  });
}

CUresult fill(CUdeviceptr address, unsigned char value, std::size_t bytes, CUstream stream) {
  return answer([&](System& system) {
    system.memory.check_range(address, bytes);
    system.streams.enqueue(system.stream(stream), [=, &system] {
      system.memory.copy_in(address, std::vector(bytes, value).data(), bytes);
    });
  });
}

CUresult copy_to_host(void* host, CUdeviceptr address, std::size_t bytes, CUstream stream) {
  return answer([&](System& system) {
    system.memory.check_range(address, bytes);
    system.streams.enqueue(system.stream(stream),
                           [=, &system] { system.memory.copy_out(host, address, bytes); });
  });
}

}  // namespace

void free_all_memory(System& system, Card& card) {
  while (!card.allocations.empty()) free_allocation(system, card, *card.allocations.begin());
  for (const auto& [host, mapped] : std::exchange(card.mapped, {})) {
    system.memory.release(mapped.address);
    munmap(host, mapped.bytes);
  }
}

std::vector<Export> memory_functions() {
  return {SEGFOLD_EXPORT(cuMemAlloc, 3020, allocate),
          SEGFOLD_EXPORT(cuMemFree, 3020, release),
          SEGFOLD_EXPORT(cuMemHostAlloc, 2020, allocate_host),
          SEGFOLD_EXPORT(cuMemHostGetDevicePointer, 3020, mapped_address),
          SEGFOLD_EXPORT(cuMemcpyHtoDAsync, 3020, copy_to_device),
          SEGFOLD_EXPORT(cuMemsetD8Async, 3020, fill),
          SEGFOLD_EXPORT(cuMemcpyDtoHAsync, 3020, copy_to_host)};
}

}  // namespace segfold::simulator

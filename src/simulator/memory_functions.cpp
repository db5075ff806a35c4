// The stand-in driver: allocations and copies.
#include <algorithm>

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
    card.allocated_bytes += bytes;
    system.activity.bytes_allocated += static_cast<std::int64_t>(bytes);
    ++system.activity.allocations;
  });
}

CUresult release(CUdeviceptr address) {
  return answer([&](System& system) {
    Card& card = System::current_card();
    system.check_blocking_call();
    system.streams.drain();
    const std::size_t bytes = system.memory.release(address);
    card.allocated_bytes -= bytes;
    system.activity.bytes_allocated -= static_cast<std::int64_t>(bytes);
    ++system.activity.waits;
  });
}

CUresult allocate_host(void** host, std::size_t bytes, unsigned /*flags*/) {
  return answer([&](System& system) {
    const int device = System::current_card().ordinal;
    system.check_blocking_call();
    *host = ::operator new(bytes);
    std::fill_n(static_cast<char*>(*host), bytes, -1);  // as dirty as it may be
    system.mapped[*host] = system.memory.allocate(bytes, device, *host);
    ++system.activity.allocations;
  });
}

CUresult mapped_address(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  return answer([&](System& system) {
    const auto found = system.mapped.find(host);
    if (found == system.mapped.end()) throw Refusal{CUDA_ERROR_INVALID_VALUE, "not mapped memory"};
    *address = found->second;
  });
}

void enqueue_copy_in(System& system, CUdeviceptr address, std::vector<unsigned char> bytes,
                     CUstream stream) {
  system.memory.check_range(address, bytes.size());
  system.streams.enqueue(system.stream(stream), [&system, address, bytes = std::move(bytes)] {
    system.memory.copy_in(address, bytes.data(), bytes.size());
  });
}

CUresult copy_to_device(CUdeviceptr address, const void* host, std::size_t bytes, CUstream stream) {
  return answer([&](System& system) {
    const auto* first = static_cast<const unsigned char*>(host);
    enqueue_copy_in(system, address, {first, first + bytes}, stream);
  });
}

CUresult fill(CUdeviceptr address, unsigned char value, std::size_t bytes, CUstream stream) {
  return answer([&](System& system) {
    enqueue_copy_in(system, address, std::vector<unsigned char>(bytes, value), stream);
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

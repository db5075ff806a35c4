#include "src/simulator/global_memory.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "ir/fail.hpp"

namespace segfold::simulator {
namespace {

// Each allocation is in the middle of its own terabyte, above every host address. It is aligned to
// 256 bytes and no more.
constexpr int region_bits = 40;
constexpr std::uint64_t first_region = std::uint64_t{1} << 17;
constexpr std::uint64_t start_in_region = (std::uint64_t{1} << (region_bits - 1)) + 256;
/// A freed address stays invalid until this many others have been freed.
constexpr std::size_t quarantined_regions = 1024;

constexpr std::uint8_t written = 1;
constexpr std::uint8_t forbidden = 2;
constexpr std::uint8_t poison = 0xcd;

std::size_t index_of(std::uint64_t address) { return (address >> region_bits) - first_region; }

std::uint64_t start_of(std::size_t index) {
  return ((first_region + index) << region_bits) + start_in_region;
}

}  // namespace

template <class T>
GlobalMemory::Zeroed<T> GlobalMemory::zeroed(std::size_t count) {
  Zeroed<T> memory(static_cast<T*>(std::calloc(std::max<std::size_t>(count, 1), sizeof(T))));
  if (!memory) throw std::bad_alloc();
  return memory;
}

std::uint64_t GlobalMemory::allocate(std::size_t bytes, int device, void* host) {
  Allocation allocation;
  allocation.device = device;
  allocation.capacity = allocation.size = bytes;
  allocation.states = zeroed<std::uint8_t>(bytes);
  if (host != nullptr) {
    allocation.data = static_cast<std::uint8_t*>(host);
    std::fill_n(allocation.states.get(), bytes, written);
  } else {
    allocation.owned = zeroed<std::uint8_t>(bytes);
    allocation.data = allocation.owned.get();
  }
  std::size_t index = allocations_.size();
  if (free_indices_.size() > quarantined_regions) {
    index = free_indices_.front();
    free_indices_.pop_front();
  } else {
    allocations_.emplace_back();
  }
  allocations_[index] = std::move(allocation);
  return start_of(index);
}

std::size_t GlobalMemory::release(std::uint64_t address) {
  const Range range = find(address, 0, "a free");
  if (range.offset != 0) fail("a free of an address inside an allocation");
  const std::size_t bytes = range.allocation.capacity;
  range.allocation = {};
  free_indices_.push_back(index_of(address));
  return bytes;
}

void GlobalMemory::renew(std::uint64_t address, std::size_t bytes) {
  Allocation& allocation = find(address, 0, "reuse").allocation;
  if (bytes > allocation.capacity) fail("{} bytes in a block of {}", bytes, allocation.capacity);
  allocation.states = zeroed<std::uint8_t>(bytes);
  allocation.size = bytes;
}

void GlobalMemory::forbid(std::uint64_t address, std::size_t bytes) {
  std::uint8_t* states = find(address, bytes, "forbidding").states();
  for (std::size_t i = 0; i < bytes; ++i) states[i] |= forbidden;
}

void GlobalMemory::copy_in(std::uint64_t address, const void* host, std::size_t bytes) {
  const Range range = find(address, bytes, "a copy");
  std::memcpy(range.data(), host, bytes);
  std::uint8_t* states = range.states();
  for (std::size_t i = 0; i < bytes; ++i) states[i] |= written;
}

void GlobalMemory::copy_out(void* host, std::uint64_t address, std::size_t bytes) {
  const Range range = find(address, bytes, "a copy");
  std::transform(
      range.data(), range.data() + bytes, range.states(), static_cast<std::uint8_t*>(host),
      [](std::uint8_t byte, std::uint8_t state) { return (state & written) != 0 ? byte : poison; });
}

void GlobalMemory::start_launch(int device, const Ordering& ordering) {
  device_ = device;
  ordering_ = &ordering;
}

const void* GlobalMemory::read(std::uint64_t address, int bytes, int thread, bool read_only) {
  const Range range = check_access(address, bytes, "a load", true);
  const Access access{*ordering_, "a load", thread, range.offset, false};
  for (History& history : range.histories(bytes)) {
    if (read_only &&
        (ordering_->in_launch(history.stores.last) || ordering_->in_launch(history.atomics.last))) {
      fail("a read-only load at offset {} of memory that this launch wrote: use load_coherent",
           range.offset);
    }
    access.read(history);
  }
  return range.data();
}

void* GlobalMemory::write(std::uint64_t address, const void* value, int bytes, int thread) {
  const Range range = check_access(address, bytes, "a store", false);
  const Access access{*ordering_, "a store", thread, range.offset, false};
  access.write(range.histories(bytes), range.data(), value, bytes);
  std::fill_n(range.states(), bytes, written);
  return range.data();
}

void* GlobalMemory::update(std::uint64_t address, int bytes, int thread) {
  const Range range = check_access(address, bytes, "an atomic", true);
  const Access access{*ordering_, "an atomic", thread, range.offset, false};
  for (History& history : range.histories(bytes)) access.update(history);
  return range.data();
}

GlobalMemory::Range GlobalMemory::find(std::uint64_t address, std::size_t bytes,
                                       const char* access) {
  const std::size_t index = index_of(address);
  if (index >= allocations_.size() || allocations_[index].device < 0) {
    fail("{} out of bounds: {:#x} is not in device memory, or was freed", access, address);
  }
  Allocation& allocation = allocations_[index];
  const std::size_t offset = address - start_of(index);
  if (offset > allocation.size || bytes > allocation.size - offset) {
    fail("{} out of bounds: {} bytes at offset {} of an allocation of {}", access, bytes,
         static_cast<std::int64_t>(offset), allocation.size);
  }
  return {allocation, offset};
}

GlobalMemory::Range GlobalMemory::check_access(std::uint64_t address, int bytes, const char* access,
                                               bool reads) {
  const Range range = find(address, bytes, access);
  if (range.allocation.device != device_) fail("{} in the memory of another GPU", access);
  if ((address & (bytes - 1)) != 0) {
    fail("{} is misaligned: {} bytes at offset {}", access, bytes, range.offset);
  }
  const std::uint8_t* states = range.states();
  for (int i = 0; i < bytes; ++i) {
    if (states[i] == written) continue;
    if ((states[i] & forbidden) != 0) {
      fail("{} out of bounds: the byte at offset {} is forbidden", access, range.offset + i);
    }
    if (reads) {
      fail("{} of unwritten global memory: offset {} of an allocation of {}", access,
           range.offset + i, range.allocation.size);
    }
  }
  return range;
}

}  // namespace segfold::simulator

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

void GlobalMemory::end_launch() {
  for (Allocation* allocation : written_) allocation->writes.reset();
  written_.clear();
  earlier_atomics_.clear();
}

const void* GlobalMemory::read(std::uint64_t address, int bytes, int thread, bool read_only) {
  const Range range = check_access(address, bytes, "a load", true);
  if (!range.allocation.writes) return range.data();
  const Event* writes = writes_of(range);
  Event checked;
  for (int i = 0; i < bytes; ++i) {
    if (writes[i] == checked) continue;
    checked = writes[i];
    if (read_only && ordering_->in_launch(checked)) {
      fail("a read-only load at offset {} of memory that this launch wrote: use load_coherent",
           range.offset);
    }
    require_all_seen({range.allocation, range.offset + i}, thread, "a load");
  }
  return range.data();
}

void* GlobalMemory::write(std::uint64_t address, const void* value, int bytes, int thread) {
  const Range range = check_access(address, bytes, "a store", false);
  Event* writes = writes_of(range);
  for (int i = 0; i < bytes; ++i) {
    // Stores of the same value may race: that is how a fault is flagged.
    if (writes[i] != Event() && range.data()[i] != static_cast<const std::uint8_t*>(value)[i]) {
      require_all_seen({range.allocation, range.offset + i}, thread, "a store");
    }
  }
  std::fill_n(writes, bytes, ordering_->now(thread));
  std::fill_n(range.states(), bytes, written);
  return range.data();
}

void* GlobalMemory::update(std::uint64_t address, int bytes, int thread) {
  const Range range = check_access(address, bytes, "an atomic", true);
  Event* writes = writes_of(range);
  for (int i = 0; i < bytes; ++i) {
    if (writes[i].kind() != Event::atomic) require_seen(writes[i], thread, range, "an atomic");
  }
  if (writes->kind() == Event::atomic && !ordering_->in_block(*writes)) {
    earlier_atomics_[range.data()] = *writes;
  }
  std::fill_n(writes, bytes, ordering_->now(thread, Event::atomic));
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

Event* GlobalMemory::writes_of(Range range) {
  Allocation& allocation = range.allocation;
  if (!allocation.writes) {
    allocation.writes = zeroed<Event>(allocation.size);
    written_.push_back(&allocation);
  }
  return allocation.writes.get() + range.offset;
}

void GlobalMemory::require_all_seen(Range byte, int thread, const char* access) {
  const Event last = *writes_of(byte);
  require_seen(last, thread, byte, access);
  if (last.kind() != Event::atomic) return;
  const auto earlier = earlier_atomics_.find(byte.data());
  if (earlier != earlier_atomics_.end()) require_seen(earlier->second, thread, byte, access);
}

void GlobalMemory::require_seen(Event write, int thread, Range range, const char* access) const {
  if (ordering_->sees(write, thread)) return;
  if (ordering_->in_block(write)) {
    fail("{} at offset {} races with a write by thread {}: a barrier is missing", access,
         range.offset, write.thread());
  }
  fail(
      "{} at offset {} races with a write by thread {} of another block: a fence is missing, "
      "before the writer's atomic or after this block's",
      access, range.offset, write.thread());
}

}  // namespace segfold::simulator

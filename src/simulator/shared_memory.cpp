#include "src/simulator/shared_memory.hpp"

#include <cstring>

#include "ir/fail.hpp"

namespace segfold::simulator {

std::span<History> SharedMemory::check(const Access& access, int bytes, bool reads) {
  if (access.offset + bytes > data_.size()) {
    fail("{} out of bounds: {} bytes at offset {} of {} bytes of shared memory", access.name, bytes,
         static_cast<std::int32_t>(access.offset), data_.size());
  }
  if ((access.offset & (bytes - 1)) != 0) {
    fail("{} is misaligned: {} bytes at offset {} of shared memory", access.name, bytes,
         access.offset);
  }
  const std::span<History> histories = shadow_.histories(access.offset, bytes);
  for (const History& history : histories) {
    const bool is_written = ordering_.in_block_of(history.stores.last, access.thread);
    if (reads && !is_written) {
      fail("{} of unwritten shared memory at offset {} (or a barrier is missing)", access.name,
           access.offset + (&history - histories.data()) * bytes / histories.size());
    }
    if (is_written && history.stores.last.kind() == Event::copy_in_flight) {
      fail("{} at offset {} of shared memory comes before thread {} has waited for its copy there",
           access.name, access.offset, history.stores.last.thread() % max_block_threads);
    }
  }
  return histories;
}

const void* SharedMemory::read(std::uint32_t offset, int bytes, int thread) {
  const Access access{ordering_, "a load", thread, offset, true};
  for (History& history : check(access, bytes, true)) access.read(history);
  return &data_[offset];
}

void* SharedMemory::write(std::uint32_t offset, const void* value, int bytes, int thread) {
  const Access access{ordering_, "a store", thread, offset, true};
  access.write(check(access, bytes, false), data_.data() + offset, value, bytes);
  return &data_[offset];
}

void* SharedMemory::update(std::uint32_t offset, int bytes, int thread) {
  const Access access{ordering_, "an atomic", thread, offset, true};
  for (History& history : check(access, bytes, true)) access.update(history);
  return &data_[offset];
}

void SharedMemory::land_copy(std::uint32_t offset, const void* value, int bytes, int thread) {
  for (History& history : shadow_.histories(offset, bytes))
    history.stores.last = ordering_.now(thread);
  std::memcpy(&data_[offset], value, bytes);
}

}  // namespace segfold::simulator

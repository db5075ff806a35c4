#include "src/simulator/shared_memory.hpp"

#include <cstring>

#include "ir/fail.hpp"

namespace segfold::simulator {

void SharedMemory::start_launch(int bytes) {
  size_ = bytes;
  if (data_.size() < size_) {
    data_.resize(size_);
    histories_.resize(size_);
  }
}

/// `check` tests a byte's history and brings it up to date. Neighbours mostly have the same one.
template <class Check>
void* SharedMemory::access(std::uint64_t offset, int bytes, const char* name, Check check) {
  if (offset + bytes > size_) {
    fail("{} out of bounds: {} bytes at offset {} of {} bytes of shared memory", name, bytes,
         static_cast<std::int32_t>(offset), size_);
  }
  if ((offset & (bytes - 1)) != 0) {
    fail("{} is misaligned: {} bytes at offset {} of shared memory", name, bytes, offset);
  }
  History* histories = histories_.data() + offset;
  for (int i = 0; i < bytes;) {
    const History before = histories[i];
    History after = before;
    check(after, offset + i);
    for (; i < bytes && histories[i] == before; ++i) histories[i] = after;
  }
  return data_.data() + offset;
}

const void* SharedMemory::read(std::uint64_t offset, int bytes, int thread) {
  return access(offset, bytes, "a load", [&](History& history, std::uint64_t at) {
    require_written(history.write, at, "a load");
    require_ordered(history.write, thread, at, "a load", "write");
    if (history.read.thread() != thread) history.other_read = history.read;
    history.read = ordering_.now(thread);
  });
}

void* SharedMemory::write(std::uint64_t offset, const void* value, int bytes, int thread) {
  return access(offset, bytes, "a store", [&](History& history, std::uint64_t at) {
    const bool repeats = value != nullptr && history.write.kind() == Event::plain &&
                         std::memcmp(&data_[offset], value, bytes) == 0;
    if (!repeats) require_ordered(history.write, thread, at, "a store", "write");
    require_unread(history, thread, at, "a store");
    history = {ordering_.now(thread, value != nullptr ? Event::plain : Event::copy_in_flight),
               Event(), Event()};
  });
}

void* SharedMemory::update(std::uint64_t offset, int bytes, int thread) {
  return access(offset, bytes, "an atomic", [&](History& history, std::uint64_t at) {
    require_written(history.write, at, "an atomic");
    if (history.write.kind() != Event::atomic) {
      require_ordered(history.write, thread, at, "an atomic", "write");
    }
    require_unread(history, thread, at, "an atomic");
    history.write = ordering_.now(thread, Event::atomic);
  });
}

void SharedMemory::land_copy(std::uint64_t offset, const void* value, int bytes, int thread) {
  void* target = access(offset, bytes, "a copy", [&](History& history, std::uint64_t) {
    history.write = ordering_.now(thread);
  });
  std::memcpy(target, value, bytes);
}

void SharedMemory::require_written(Event write, std::uint64_t offset, const char* name) const {
  if (!ordering_.in_block(write)) {
    fail("{} of unwritten shared memory at offset {} (or a barrier is missing)", name, offset);
  }
}

void SharedMemory::require_ordered(Event earlier, int thread, std::uint64_t offset,
                                   const char* name, const char* earlier_name) const {
  if (earlier.kind() == Event::copy_in_flight && ordering_.in_block(earlier)) {
    fail("{} at offset {} of shared memory comes before thread {} has waited for its copy there",
         name, offset, earlier.thread());
  }
  if (!ordering_.precedes(earlier, thread)) {
    fail("{} at offset {} of shared memory races with a {} by thread {}: a barrier is missing",
         name, offset, earlier_name, earlier.thread());
  }
}

void SharedMemory::require_unread(const History& history, int thread, std::uint64_t offset,
                                  const char* name) const {
  require_ordered(history.read, thread, offset, name, "read");
  require_ordered(history.other_read, thread, offset, name, "read");
}

}  // namespace segfold::simulator

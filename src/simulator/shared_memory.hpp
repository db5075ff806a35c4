// A block's shared memory, with who last wrote and read every byte.
#pragma once

#include <cstdint>
#include <vector>

#include "src/simulator/ordering.hpp"

namespace segfold::simulator {

/// Accesses throw if they break a rule.
class SharedMemory {
 public:
  explicit SharedMemory(const Ordering& ordering) : ordering_(ordering) {}

  void start_launch(int bytes);
  const void* read(std::uint64_t offset, int bytes, int thread);
  /// A `value` that equals what is there may race with other writes. It is null for a copy.
  void* write(std::uint64_t offset, const void* value, int bytes, int thread);
  void* update(std::uint64_t offset, int bytes, int thread);
  /// Ends the copy that `write` began.
  void land_copy(std::uint64_t offset, const void* value, int bytes, int thread);

 private:
  struct History {
    Event write;
    /// The latest reads by two different threads, so that one is not the next writer's own.
    Event read;
    Event other_read;

    bool operator==(const History&) const = default;
  };

  template <class Check>
  void* access(std::uint64_t offset, int bytes, const char* name, Check check);
  void require_written(Event write, std::uint64_t offset, const char* name) const;
  void require_ordered(Event earlier, int thread, std::uint64_t offset, const char* name,
                       const char* earlier_name) const;
  void require_unread(const History& history, int thread, std::uint64_t offset,
                      const char* name) const;

  const Ordering& ordering_;
  std::uint64_t size_ = 0;
  std::vector<std::uint8_t> data_;
  std::vector<History> histories_;
};

}  // namespace segfold::simulator

// The shared memory of the blocks in one slot.
#pragma once

#include <cstdint>
#include <vector>

#include "src/simulator/races.hpp"

namespace segfold::simulator {

/// Accesses throw if they break a rule, and otherwise say where their bytes are.
class SharedMemory {
 public:
  explicit SharedMemory(const Ordering& ordering) : ordering_(ordering) {}

  void start_block(int bytes) { data_.resize(bytes); }
  const void* read(std::uint32_t offset, int bytes, int thread);
  /// `value` is null for the start of an asynchronous copy.
  void* write(std::uint32_t offset, const void* value, int bytes, int thread);
  void* update(std::uint32_t offset, int bytes, int thread);
  /// Ends the copy that `write` began.
  void land_copy(std::uint32_t offset, const void* value, int bytes, int thread);

 private:
  /// Its histories, once the checks other than for races have passed.
  std::span<History> check(const Access& access, int bytes, bool reads);

  const Ordering& ordering_;
  std::vector<std::uint8_t> data_;
  Shadow shadow_;
};

}  // namespace segfold::simulator

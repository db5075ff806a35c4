#pragma once

#include <cstddef>
#include <memory>

namespace segfold::runtime::cpu {

/// Uninitialised, and aligned to 256 bytes. Throws an `Error` when memory runs out.
std::shared_ptr<void> allocate(std::size_t bytes);

/// Frees the large blocks that `allocate` keeps for reuse.
void free_idle_blocks();

/// Memory that one thread uses again and again. It only grows, and loses its contents when it does.
class Arena {
 public:
  void* reserve(std::size_t bytes) {
    if (bytes > bytes_) {
      memory_ = allocate(bytes);
      bytes_ = bytes;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t bytes_ = 0;
};

}  // namespace segfold::runtime::cpu

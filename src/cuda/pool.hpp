// Device memory, reused only when no stream can still be using it.
//
// A released block may be in use by any kernel on any stream, the caller's own included. Tracking
// that would cost an event per call, on streams that the caller may destroy at any time. So
// released blocks wait in a queue. When it is full its oldest goes to cuMemFree, which waits for
// the whole device, and that makes all the others safe to hand out again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "src/cuda/driver.hpp"

namespace segfold::cuda {

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

class Pool {
 public:
  /// Whether the last owner of a block may call the driver.
  enum class Release { may_wait, without_driver };

  /// `on_shortage` is the owner's chance to release memory before an allocation fails.
  Pool(const Context& context, std::function<void()> on_shortage);

  /// No earlier work on any stream touches the memory.
  std::shared_ptr<void> allocate(std::size_t bytes, Release release = Release::may_wait);

  /// Frees released blocks until no more than this many are left.
  void shrink_to(std::size_t block_limit);

 private:
  struct Block {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    std::uint64_t released_at = 0;
  };

  Block reuse(std::size_t bytes);
  Block create(std::size_t bytes);
  void retire(Block block);

  const Context& context_;
  std::function<void()> on_shortage_;
  std::size_t total_bytes_ = 0;
  std::size_t byte_limit_ = 0;

  std::mutex mutex_;  // never held across a driver call, since the driver's threads release blocks
  std::deque<Block> released_;
  std::size_t released_bytes_ = 0;
  std::uint64_t releases_ = 0;
  std::uint64_t idle_until_ = 0;  // blocks released up to this count are unused
};

}  // namespace segfold::cuda

// Device memory, reused only when no stream can still be using it.
//
// A released block may be in use by any kernel on any stream, the caller's own included. Tracking
// that would cost an event per call, on streams that the caller may destroy at any time. So
// released blocks wait in a queue. When it is full we wait for the whole GPU, which makes them all
// safe to free or to hand out again. During a graph capture we cannot wait, and the queue grows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "src/cuda/captures.hpp"

namespace segfold::cuda {

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

class Pool {
 public:
  /// A graph releases a block after its last launch has ended, and may not call the driver.
  enum class Owner { host, graph };

  /// `on_shortage` is the owner's chance to release memory before an allocation fails.
  Pool(const Context& context, Captures& captures, std::function<void()> on_shortage);

  /// No earlier work on any stream touches the memory.
  std::shared_ptr<void> allocate(std::size_t bytes, Owner owner = Owner::host);

  /// Frees the released blocks that are past the limits, and waits for the GPU if it must.
  void trim();
  /// Frees released blocks until at most this many are left, and they are within the limit on
  /// bytes. False if it could not wait for the GPU.
  bool shrink_to(std::size_t block_limit);

 private:
  struct Block {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    std::uint64_t released_at = 0;
  };

  Block reuse(std::size_t bytes);
  Block create(std::size_t bytes);
  void retire(Block block, Owner owner);
  bool wait_until_idle();

  const Context& context_;
  Captures& captures_;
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

#include "src/cpu/memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <new>
#include <vector>

#include "ir/fail.hpp"

namespace segfold::runtime::cpu {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t huge_page_bytes = 2 << 20;
/// The results and temporaries of a few large calls. Fresh pages cost more than a reduction does.
constexpr std::size_t most_idle_blocks = 8;
constexpr std::size_t most_idle_bytes = std::size_t{1} << 30;

[[noreturn]] void fail_to_allocate(std::size_t bytes) {
  fail("out of memory: cannot allocate {} bytes on the CPU; free buffers or use smaller arrays",
       bytes);
}

/// Blocks of huge pages, of which the latest to be released are kept for reuse.
class Pool {
 public:
  static Pool& instance() {
    static Pool& pool = *new Pool;  // buffers may outlive every static object
    return pool;
  }

  void* acquire(std::size_t bytes) {
    if (void* memory = take_idle(bytes)) return memory;
    void* memory = std::aligned_alloc(huge_page_bytes, bytes);
    if (memory == nullptr) {
      trim(0);
      memory = std::aligned_alloc(huge_page_bytes, bytes);
    }
    if (memory == nullptr) return nullptr;
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }

  void release(void* memory, std::size_t bytes) {
    {
      const std::lock_guard lock(mutex_);
      idle_.push_back({memory, bytes});
      idle_bytes_ += bytes;
    }
    trim(most_idle_bytes);
  }

  void trim(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    while (idle_bytes_ > bytes || idle_.size() > most_idle_blocks) {
      std::free(idle_.front().memory);
      idle_bytes_ -= idle_.front().bytes;
      idle_.erase(idle_.begin());
    }
  }

 private:
  struct Block {
    void* memory;
    std::size_t bytes;
  };

  Pool() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  void* take_idle(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto block = std::ranges::find(idle_, bytes, &Block::bytes);
    if (block == idle_.end()) return nullptr;
    void* memory = block->memory;
    idle_.erase(block);
    idle_bytes_ -= bytes;
    return memory;
  }

  std::mutex mutex_;
  std::vector<Block> idle_;  // oldest first
  std::size_t idle_bytes_ = 0;
};

/// One allocation holds the memory and its reference count.
std::shared_ptr<void> allocate_small(std::size_t bytes) try {
  std::size_t room = bytes + alignment;
  auto owner = std::make_shared_for_overwrite<std::byte[]>(room);
  void* memory = owner.get();
  return {std::move(owner), std::align(alignment, bytes, memory, room)};
} catch (const std::bad_alloc&) {
  fail_to_allocate(bytes);
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes) {
  if (bytes < huge_page_bytes) return allocate_small(bytes);
  if (bytes > std::numeric_limits<std::size_t>::max() / 4) fail_to_allocate(bytes);
  const std::size_t rounded = (bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes;
  void* memory = Pool::instance().acquire(rounded);
  if (memory == nullptr) fail_to_allocate(bytes);
  return {memory, [rounded](void* block) { Pool::instance().release(block, rounded); }};
}

void free_idle_blocks() { Pool::instance().trim(0); }

}  // namespace segfold::runtime::cpu

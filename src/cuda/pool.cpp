#include "src/cuda/pool.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/fail.hpp"

namespace segfold::cuda {
namespace {

/// A loop of calls that return buffers waits for the device once in this many.
constexpr std::size_t max_released_blocks = 128;
/// We are a guest, so we hold back at most this fraction of the card: 2.5 GiB of an H100.
constexpr std::size_t released_fraction = 32;
/// Sizes are rounded up to this many steps per doubling, so that near sizes share blocks.
constexpr std::size_t sizes_per_doubling = 8;
constexpr std::size_t smallest_step = 256;

std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max(smallest_step, std::bit_floor(bytes) / sizes_per_doubling);
  return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

Pool::Pool(const Context& context, Captures& captures, std::function<void()> on_shortage)
    : context_(context), captures_(captures), on_shortage_(std::move(on_shortage)) {
  context.driver.check(context.driver.device_memory(&total_bytes_, context.device),
                       "Device::cuda: reading the memory size");
  byte_limit_ = total_bytes_ / released_fraction;
}

std::shared_ptr<void> Pool::allocate(std::size_t bytes, Owner owner) {
  const std::size_t capacity = bytes > byte_limit_ ? bytes : size_class(bytes);
  Block block = reuse(capacity);
  if (block.address == 0) block = create(capacity);
  if (block.address == 0) {
    const bool held_back = bytes <= total_bytes_ && !shrink_to(0);
    fail("allocate: out of GPU memory for {} bytes (the card has {} in all). {}", bytes,
         total_bytes_,
         held_back ? "Released buffers cannot be reused while a graph is being captured: "
                     "allocate before the capture"
                   : "Release other buffers, or work on less data at a time");
  }
  context_.driver.annotate(Annotation::fresh, block.address, bytes, nullptr);
  return {reinterpret_cast<void*>(block.address), [this, block, owner](void*) {
            retire(block, owner);
            // The number of blocks is left to a later call, which knows the caller's stream.
            if (owner == Owner::host) shrink_to(SIZE_MAX);
          }};
}

Pool::Block Pool::reuse(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(released_, bytes, &Block::bytes);
  if (found == released_.end() || found->released_at > idle_until_) return {};
  const Block block = *found;
  released_.erase(found);
  released_bytes_ -= bytes;
  return block;
}

Pool::Block Pool::create(std::size_t bytes) {
  if (bytes > total_bytes_) return {};
  trim();
  const BlockingScope scope(context_);
  Block block{.bytes = bytes};
  CUresult result = context_.driver.allocate(&block.address, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    on_shortage_();
    shrink_to(0);
    result = context_.driver.allocate(&block.address, bytes);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return {};
  context_.driver.check(result, "allocating GPU memory");
  return block;
}

void Pool::retire(Block block, Owner owner) {
  const std::lock_guard lock(mutex_);
  block.released_at = owner == Owner::host ? ++releases_ : 0;
  released_bytes_ += block.bytes;
  // An idle block can go at once. One that could never stay must not push the others out.
  const bool goes_first = owner == Owner::graph || block.bytes > byte_limit_;
  released_.insert(goes_first ? released_.begin() : released_.end(), block);
}

bool Pool::wait_until_idle() {
  std::unique_lock lock(mutex_);
  const std::uint64_t releases = releases_;
  lock.unlock();
  if (!tidy_up(context_, [&] { return captures_.try_synchronize(); })) return false;
  lock.lock();
  idle_until_ = std::max(idle_until_, releases);
  return true;
}

void Pool::trim() { shrink_to(max_released_blocks); }

bool Pool::shrink_to(std::size_t block_limit) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (released_.size() <= block_limit && released_bytes_ <= byte_limit_) return true;
    const Block oldest = released_.front();
    if (oldest.released_at > idle_until_) {
      lock.unlock();
      if (!wait_until_idle()) return false;
      continue;
    }
    released_.pop_front();
    released_bytes_ -= oldest.bytes;
    lock.unlock();
    tidy_up(context_, [&] { return context_.driver.release(oldest.address) == CUDA_SUCCESS; });
  }
}

}  // namespace segfold::cuda

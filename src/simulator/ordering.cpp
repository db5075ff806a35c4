#include "src/simulator/ordering.hpp"

#include <algorithm>

namespace segfold::simulator {

void Ordering::start_launch() {
  launch_start_ = ++clock_;
  published_.clear();
}

void Ordering::start_block() {
  block_start_ = barrier_ = ++clock_;
  fences_.clear();
  observed_.clear();
  acquired_.clear();
}

void Ordering::warp_barrier(int warp, std::uint32_t mask) {
  ++clock_;
  if (mask == ~0U) {
    warp_barriers_[warp] = clock_;
    return;
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    if ((mask >> lane & 1) == 0) continue;
    for (int other = 0; other < warp_size; ++other) {
      if ((mask >> other & 1) != 0) lane_barriers_[warp * warp_size + lane][other] = clock_;
    }
  }
}

void Ordering::fence(int thread) {
  ++clock_;
  fences_.push_back({now(thread), block_start_, barrier_, warp_barriers_[thread / warp_size]});
  for (const Contact& atomic : observed_) {
    if (precedes(atomic.event, thread))
      acquired_.push_back({now(thread), atomic.address, atomic.made});
  }
}

void Ordering::global_atomic(int thread, std::uint64_t address) {
  if (published_.contains(address)) observed_.push_back({now(thread), address, clock_});
  for (Fence fence : fences_) {
    fence.published = ++clock_;
    if (precedes(fence.event, thread)) published_[address].emplace(fence.event.time(), fence);
  }
}

bool Ordering::acquired(Event write, int thread) const {
  return std::ranges::any_of(acquired_, [&](const Contact& fence) {
    return precedes(fence.event, thread) && published(write, fence);
  });
}

bool Ordering::published(Event write, const Contact& contact) const {
  const auto& fences = published_.at(contact.address);
  for (auto later = fences.upper_bound(write.time()); later != fences.end(); ++later) {
    const Fence& fence = later->second;
    if (fence.block_start > write.time()) break;
    if (fence.published > contact.made) continue;
    const bool same_warp = write.thread() / warp_size == fence.event.thread() / warp_size;
    if (write.thread() == fence.event.thread() || write.time() < fence.barrier ||
        (same_warp && write.time() < fence.warp_barrier)) {
      return true;
    }
  }
  return false;
}

}  // namespace segfold::simulator

#include "src/simulator/ordering.hpp"

#include <algorithm>

namespace segfold::simulator {

void Ordering::start_launch() {
  launch_start_ = ++clock_;
  published_.clear();
}

void Ordering::start_block(int slot) {
  blocks_[slot] = {};
  blocks_[slot].start = blocks_[slot].barrier = ++clock_;
}

void Ordering::warp_barrier(int first_thread, Mask mask) {
  ++clock_;
  if (mask == all_lanes) {
    warp_barriers_[first_thread / warp_size] = clock_;
    return;
  }
  for_lanes(mask, [&](int lane) {
    for_lanes(mask, [&](int other) { lane_barriers_[first_thread + lane][other] = clock_; });
  });
}

void Ordering::fence(int thread) {
  Block& block = blocks_[slot_of(thread)];
  ++clock_;
  block.fences.push_back(
      {now(thread), block.start, block.barrier, warp_barriers_[thread / warp_size]});
  for (const Contact& atomic : block.observed) {
    if (precedes(atomic.event, thread)) {
      block.acquired.push_back({now(thread), atomic.address, atomic.made});
    }
  }
}

void Ordering::observe(int thread, std::uint64_t address) {
  Block& block = blocks_[slot_of(thread)];
  if (const auto word = published_.find(address); word != published_.end()) {
    // A thread that polls has nothing new to note.
    const bool is_known = std::ranges::any_of(block.observed, [&](const Contact& earlier) {
      return earlier.event.thread() == thread && earlier.address == address &&
             earlier.made >= word->second.latest;
    });
    if (!is_known) block.observed.push_back({now(thread), address, clock_});
  }
}

void Ordering::publish(int thread, std::uint64_t address) {
  for (Fence fence : blocks_[slot_of(thread)].fences) {
    if (!precedes(fence.event, thread)) continue;
    Publications& word = published_[address];
    fence.published = ++clock_;
    if (word.fences.try_emplace({slot_of(thread), fence.event.time()}, fence).second) {
      word.latest = clock_;
    }
  }
}

bool Ordering::acquired(Event event, int thread) const {
  return std::ranges::any_of(blocks_[slot_of(thread)].acquired, [&](const Contact& fence) {
    return precedes(fence.event, thread) && published(event, fence);
  });
}

bool Ordering::published(Event event, const Contact& contact) const {
  const int slot = slot_of(event.thread());
  const auto& fences = published_.at(contact.address).fences;
  for (auto later = fences.upper_bound({slot, event.time()}); later != fences.end(); ++later) {
    const Fence& fence = later->second;
    if (later->first.first != slot || fence.block_start > event.time()) break;
    if (fence.published > contact.made) continue;
    const bool same_warp = event.thread() / warp_size == fence.event.thread() / warp_size;
    if (event.thread() == fence.event.thread() || event.time() < fence.barrier ||
        (same_warp && event.time() < fence.warp_barrier)) {
      return true;
    }
  }
  return false;
}

}  // namespace segfold::simulator

#include "src/simulator/block.hpp"

#include <algorithm>

#include "ir/fail.hpp"

namespace segfold::simulator {
namespace {

/// A turn has 16 to 4,096 instructions: short ones interleave finely, and long ones run ahead.
constexpr int shortest_turn = 16;
constexpr int turn_doublings = 8;

}  // namespace

void Block::start(int index) {
  const Grid& grid = *machine_.grid;
  index_ = index;
  barrier_ = {};
  shared_.start_block(grid.shared_bytes);
  machine_.ordering.start_block(slot_);
  const int first_instruction = grid.image->module.kernels.at(grid.name).start;
  for (int warp = 0; warp * warp_size < grid.threads; ++warp) {
    if (warp == std::ssize(warps_)) {
      warps_.emplace_back(machine_, shared_, barrier_,
                          slot_ * max_block_threads + warp * warp_size);
    }
    warps_[warp].start(index, first_instruction);
    resident_.push_back(&warps_[warp]);
  }
  runnable_ = resident_;
}

void Block::advance() {
  const std::size_t chosen = machine_.schedule() % runnable_.size();
  runnable_[chosen]->run(shortest_turn << machine_.schedule() % (turn_doublings + 1));
  if (!runnable_[chosen]->can_run()) runnable_.erase(runnable_.begin() + chosen);
  if (!runnable_.empty()) return;

  const int threads = machine_.grid->threads;
  if (barrier_.arrived == threads) {
    const ptx::Kind kind = machine_.grid->image->module.code[barrier_.instruction].kind;
    if (kind == ptx::Kind::block_barrier) release_barrier();
    return;
  }
  for (Warp* warp : resident_) warp->require_no_waiting_collective();
  if (barrier_.arrived > 0) {
    for (Warp* warp : resident_) warp->blame_barrier();
    fail("a divergent barrier: {} of {} threads have ended without reaching it",
         threads - barrier_.arrived, threads);
  }
  if (machine_.traffic) machine_.traffic->end_block(slot_);
  vacate();
}

void Block::release_barrier() {
  machine_.ordering.block_barrier(slot_);
  for (Warp* warp : resident_) warp->leave_barrier();
  barrier_ = {};
  runnable_ = resident_;
}

bool Block::spins() const { return std::ranges::any_of(resident_, &Warp::spins); }

bool Block::has_signalled() const { return std::ranges::any_of(resident_, &Warp::has_signalled); }

}  // namespace segfold::simulator

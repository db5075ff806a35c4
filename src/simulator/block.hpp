// One slot for a resident block: its warps, shared memory and barrier.
#pragma once

#include <deque>

#include "src/simulator/warp.hpp"

namespace segfold::simulator {

class Block {
 public:
  Block(Machine& machine, int slot) : machine_(machine), slot_(slot), shared_(machine.ordering) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(int index);
  /// Gives one warp a turn. Both the warp and the length of its turn are drawn.
  void advance();
  void release_barrier();
  void vacate() { resident_.clear(); }

  int index() const { return index_; }
  bool is_resident() const { return !resident_.empty(); }
  bool waits_for_cluster() const { return is_resident() && runnable_.empty(); }
  bool spins() const;
  bool has_signalled() const;

 private:
  Machine& machine_;
  const int slot_;
  SharedMemory shared_;
  Barrier barrier_;
  /// Kept from block to block, for their memory.
  std::deque<Warp> warps_;
  std::vector<Warp*> resident_;
  std::vector<Warp*> runnable_;
  int index_ = 0;
};

}  // namespace segfold::simulator

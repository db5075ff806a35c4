// Executes PTX for 32 lanes at once. Where they diverge, those that are furthest behind in the code
// go first, so that they meet the others again.
#pragma once

#include <optional>
#include <vector>

#include "src/simulator/collectives.hpp"
#include "src/simulator/load_store.hpp"

namespace segfold::simulator {

/// A block's barrier, as its warps fill it.
struct Barrier {
  int arrived = 0;
  int instruction = 0;
  bool flag = false;
};

class Warp {
 public:
  Warp(Machine& machine, SharedMemory& shared, Barrier& barrier, int first_thread)
      : machine_(machine),
        barrier_(barrier),
        first_thread_(first_thread),
        memory_(machine, shared, first_thread),
        collectives_(machine, first_thread) {}

  void start(int block, int first_instruction);
  /// Until about `instructions` have run, or every lane waits or has ended.
  void run(int instructions);
  /// Lets the lanes go on from the full barrier.
  void leave_barrier();

  bool can_run() const { return (live_ & ~blocked()) != 0; }
  /// Whether it seems to wait for memory to change.
  bool spins() const { return memory_.polls() > 0; }
  bool has_signalled() const { return memory_.has_signalled(); }

  /// For a deadlock. Throws if a lane waits for others of its warp.
  void require_no_waiting_collective();
  /// Makes the lanes that wait at the barrier, if any, the ones to blame.
  void blame_barrier();

 private:
  /// Lanes that are at the same place. Those that wait are already past the instruction.
  struct Path {
    int next;
    /// Of calls.
    int depth;
    Mask lanes;
  };

  Mask blocked() const { return at_barrier_ | collectives_.waiting(); }
  void add(Path path);
  /// Removes the lanes that go next from the paths.
  Path take_path();
  /// Runs a path until it splits, waits or meets another. Returns the instructions executed.
  int follow(Path path, int instructions);
  void compute(const ptx::Instruction& instruction, Mask lanes) const;
  /// Adds the paths that `active` lanes take at a control instruction.
  void transfer(const ptx::Instruction& instruction, Path active);
  void arrive_at_barrier(const ptx::Instruction& instruction, Mask lanes);
  void blame(Mask lanes);

  Machine& machine_;
  Barrier& barrier_;
  const int first_thread_;
  LoadStoreUnit memory_;
  Collectives collectives_;

  std::vector<Lanes> register_file_;
  ptx::Registers registers_;
  std::vector<Path> paths_;
  Mask live_ = 0;
  Mask at_barrier_ = 0;
  std::int64_t executed_ = 0;
};

}  // namespace segfold::simulator

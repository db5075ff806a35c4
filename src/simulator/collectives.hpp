// Shuffles, votes and barriers among the lanes of one warp. As on a card, the lanes of a mask may
// come at different times, and from different instructions of the same kind.
#pragma once

#include <array>

#include "src/simulator/machine.hpp"

namespace segfold::simulator {

class Collectives {
 public:
  Collectives(Machine& machine, int first_thread)
      : machine_(machine), first_thread_(first_thread) {}

  void start_block() { waiting_ = 0; }
  /// Completes every exchange that has waited only for `lanes`.
  void arrive(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);

  Mask waiting() const { return waiting_; }
  /// The mask that a waiting lane gave.
  Mask mask_of(int lane) const { return masks_[lane]; }

 private:
  void complete(Mask mask, ptx::Collective kind, const ptx::Registers& registers);
  void shuffle(Mask mask, ptx::Collective kind, const ptx::Registers& registers);

  Machine& machine_;
  const int first_thread_;
  Mask waiting_ = 0;
  std::array<const ptx::Instruction*, warp_size> instructions_{};
  std::array<Mask, warp_size> masks_{};
  Lanes values_{};
};

}  // namespace segfold::simulator

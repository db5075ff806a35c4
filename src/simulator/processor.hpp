// Runs a grid. A few blocks are resident at once, and they start and take turns in a drawn order.
#pragma once

#include <deque>

#include "src/simulator/block.hpp"

namespace segfold::simulator {

class Processor : public Machine {
 public:
  explicit Processor(GlobalMemory& memory);

  /// Throws an `Error` that names the block, thread and line where the kernel broke a rule.
  void run(const Grid& launched);

 private:
  void run_blocks();
  void run_clusters();

  std::deque<Block> blocks_;
};

}  // namespace segfold::simulator

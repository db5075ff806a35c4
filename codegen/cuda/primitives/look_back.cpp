#include "codegen/cuda/primitives/look_back.hpp"

namespace segfold::codegen::cuda {

int cached_length(const Planner& planner, int columns) {
  const int bytes = columns * std::max(planner.budget.input_bytes, 4);
  return std::max(tuning::cached_bytes / bytes, 1);
}

Size most_partitions(const Planner& planner, Size trees) {
  return larger(1, tuning::max_look_back_bytes / (2 * planner.budget.scan_bytes) / trees);
}

sf::LookBackArguments<Word> plan_look_back(Planner& planner, Size trees, Size partitions,
                                           int lanes) {
  if (!planner.info.total.scans || partitions <= 1) return {.partitions = number(1)};
  // The levels of a tree shrink geometrically, by 3 bits or more, and each is rounded up.
  const Size nodes =
      partitions + partitions / (sf::look_back_radix(lanes) - 1) + bit_width(partitions) / 3 + 1;
  const Size node_bytes = round_up(trees * nodes * 2 * planner.budget.scan_bytes, vector_bytes);
  const Size bytes = sf::ticket_bytes + node_bytes;
  return {.address = planner.plan.take_scratch(bytes),
          .bytes = number(bytes),
          .partitions = number(partitions),
          .nodes = number(nodes)};
}

}  // namespace segfold::codegen::cuda

// Plans look_back.cuh.
#pragma once

#include "codegen/cuda/planner.hpp"

namespace segfold::codegen::cuda {

/// The length of a thread's share of a partition, in elements of `columns` adjacent segments, at
/// which a scan's second read of it hits the cache.
int cached_length(const Planner& planner, int columns = 1);

/// The most partitions for each of `trees`, so that large states do not fill the memory.
Size most_partitions(const Planner& planner, Size trees);

/// The most combines that a look-back adds to an element's summation depth.
inline Size look_back_depth(Size partitions) { return 2 * bit_width(partitions) + 6; }

/// For groups of `lanes` that look back. It takes no memory if the stage does not scan.
sf::LookBackArguments<Word> plan_look_back(Planner& planner, Size trees, Size partitions,
                                           int lanes);

/// Launches the kernel with these arguments, and first to clear their `look_back` if need be.
template <class Arguments>
void launch_after_clearing(Planner& planner, const Problem& problem, Kernel kernel,
                           Arguments arguments) {
  kernel.arguments = words_of(arguments);
  if (const Size bytes = arguments.look_back.bytes.offset; bytes > 0) {
    kernel.shared_bytes = larger(kernel.shared_bytes, sf::ticket_bytes);
    Kernel clearing = kernel;
    arguments.look_back.clears = number(1);
    clearing.arguments = words_of(arguments);
    clearing.blocks = ceil_divide(bytes, kernel.threads * vector_bytes);
    planner.launch(problem, clearing);
  }
  planner.launch(problem, kernel);
}

}  // namespace segfold::codegen::cuda

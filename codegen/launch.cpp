#include "codegen/launch.hpp"

namespace segfold::codegen {

std::vector<Size> numbers_of(const Executable& executable) {
  std::vector<Size> numbers{executable.scratch_bytes, executable.counter_bytes};
  for (const Launch& launch : executable.launches) {
    numbers.insert(numbers.end(), {launch.blocks, launch.shared_bytes});
    for (const Word& word : launch.words) numbers.push_back(word.offset);
  }
  return numbers;
}

Plan::Kernel summarise(const Launch& launch) {
  return {launch.entry, launch.blocks.hint(), launch.threads,
          static_cast<int>(launch.shared_bytes.hint())};
}

}  // namespace segfold::codegen

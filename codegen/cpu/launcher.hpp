// Turns a kernel template and a problem into a `Launch`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "codegen/rounding.hpp"
#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cpu {

/// A call of `sf::<name><Problem, lanes, parameters...>(const Task<Problem>&)`.
struct KernelCall {
  /// The function, and its file in codegen/cpu/kernels.
  std::string name;
  /// 1, or `lanes_of` the processor.
  int lanes = 1;
  /// Compiled in.
  std::vector<std::int64_t> parameters = {};
  /// What `Task::arguments` reads.
  std::vector<Word> arguments = {};
  Size tasks = 1;
  Size workspace_bytes = 0;
  /// The kernel calls `Task::map` in one place only, so even a costly map is inlined.
  bool maps_once = false;
  /// The kernel can map two registers of elements at a time.
  bool pairs = false;
  /// Each line of the inputs is used once, soon after it is prefetched, and none would stay cached.
  bool is_non_temporal = false;
};

Launch make_launch(const StageInfo& info, const Problem& problem, const Cpu& cpu,
                   const KernelCall& call);

/// `WritePolicy::cached_bits`, for so many bytes written.
Size cached_bits(Real bytes, const Cpu& cpu);

/// A struct of sizes as kernel arguments.
template <class Sizes>
std::vector<Word> sizes_as_words(const Sizes& sizes) {
  std::vector<Word> words;
  for (const Size value : std::bit_cast<std::array<Size, sizeof(Sizes) / sizeof(Size)>>(sizes)) {
    words.push_back(number(value));
  }
  return words;
}

/// Every type has this many lanes: see kernels/value.hpp.
inline int lanes_of(const Cpu& cpu) { return cpu.vector_bytes / 4; }

/// At least the size of a record of `lanes` lanes whose members take `bytes` bytes in memory.
/// Narrow members are widened to 4 bytes, and padding may follow each.
inline Size record_bytes(Size bytes, int lanes) { return (4 * bytes + 8) * lanes; }

}  // namespace segfold::codegen::cpu

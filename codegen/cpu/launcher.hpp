// Turns a kernel template and a problem into a `Launch`.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include "codegen/rounding.hpp"
#include "codegen/work.hpp"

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
  std::int64_t tasks = 1;
  std::int64_t workspace_bytes = 0;
  /// The kernel calls `Task::map` in one place only, so even a costly map is inlined.
  bool maps_once = false;
  /// The kernel can map two registers of elements at a time.
  bool pairs = false;
  /// Each line of the inputs is used once, soon after it is prefetched, and none would stay cached.
  bool streams = false;
};

Launch make_launch(const Work& work, const Problem& problem, const Cpu& cpu,
                   const KernelCall& call);

/// `WritePolicy::cached_bits`, for so many bytes written.
std::int64_t cached_bits(double bytes, const Cpu& cpu);

/// A number as a kernel argument.
inline Word number(std::int64_t value) { return {slot::zero, value}; }

/// A struct of 64-bit numbers as kernel arguments.
template <class Numbers>
std::vector<Word> words_of(const Numbers& numbers) {
  std::vector<Word> words;
  for (const std::int64_t value :
       std::bit_cast<std::array<std::int64_t, sizeof(Numbers) / 8>>(numbers)) {
    words.push_back(number(value));
  }
  return words;
}

/// Every type has this many lanes: see kernels/value.hpp.
inline int lanes_of(const Cpu& cpu) { return cpu.vector_bytes / 4; }

/// At least the size of a record of `lanes` lanes whose members take `bytes` bytes in memory.
/// Narrow members are widened to 4 bytes, and padding may follow each.
inline std::int64_t record_bytes(std::int64_t bytes, int lanes) { return (4 * bytes + 8) * lanes; }

}  // namespace segfold::codegen::cpu

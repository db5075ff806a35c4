// Turns a problem and a kernel template into a launch.
#pragma once

#include <array>
#include <bit>
#include <string_view>
#include <utility>

#include "codegen/rounding.hpp"
#include "codegen/work.hpp"

namespace segfold::codegen::cuda {

inline constexpr int warp_size = 32;
inline constexpr std::int64_t max_blocks = (std::int64_t{1} << 31) - 1;
/// The widest load or store.
inline constexpr int vector_bytes = 16;

/// A kernel is `template <class Problem, class Config> SF_DEVICE void name(const u64* words)`.
struct Kernel {
  /// In codegen/cuda/kernels/.
  std::string_view header;
  std::string_view name;
  /// The `static constexpr int` members of `Config`, besides `threads`.
  std::vector<std::pair<std::string_view, int>> config;
  /// What `Thread::arguments` returns.
  std::vector<Word> arguments;
  Size blocks = 1;
  int threads = 0;
  /// Per multiprocessor. It caps the registers of a thread.
  int resident_blocks = 1;
  Size shared_bytes = 0;
};

Launch assemble(const Problem& problem, const Kernel& kernel);

/// `BlockHeader` of kernels/primitives.cuh.
inline constexpr int block_header_bytes = 16;

/// Gives the launches that need an arena their scratch memory, and a grid that it is enough for.
void add_arenas(Selection& selection, const Gpu& gpu);

constexpr Word number(Size value) { return {slot::zero, value}; }

/// The members of a struct of `Word`s. Kernels see the same struct template over `i64`.
template <class Arguments>
std::vector<Word> words_of(const Arguments& arguments) {
  const auto words = std::bit_cast<std::array<Word, sizeof(Arguments) / sizeof(Word)>>(arguments);
  return {words.begin(), words.end()};
}

/// `record_bytes` of kernels/records.cuh, for a phase's state.
inline int state_record_bytes(const PhaseFacts& phase) { return (phase.state_bytes + 3) / 4 * 4; }

}  // namespace segfold::codegen::cuda

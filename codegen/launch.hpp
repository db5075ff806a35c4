// What selection hands to a device: plain data, with addresses left as slots.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "segfold/plan.hpp"

namespace segfold::codegen {

/// Indices into the table of addresses and scalars that a call fills.
namespace slot {
/// Arrays passed between stages. The planner moves them into `scratch`, so no device sees this.
inline constexpr int temporaries = -1;
inline constexpr int zero = 0;
/// Uninitialised memory of this call alone, aligned to 256 bytes.
inline constexpr int scratch = 1;
/// Like `scratch`, but zero when a launch starts. The launch must leave it zero. CUDA only.
inline constexpr int counters = 2;
/// Two 32-bit words that kernels set to 1: an index, then a key, was out of range. The second
/// also takes the other values of ir/faults.hpp.
inline constexpr int faults = 3;
/// An array's address, or that of offsets, or 0 for a scalar passed by value.
constexpr int argument(int index) { return 4 + 2 * index; }
/// The bits of a scalar passed by value.
constexpr int scalar(int index) { return 5 + 2 * index; }
constexpr int result(int argument_count, int index) { return argument(argument_count) + index; }
}  // namespace slot

/// One 64-bit kernel argument: `slots[slot] + offset`.
struct Word {
  int slot = slot::zero;
  std::int64_t offset = 0;
};

/// A CUDA kernel is `extern "C" __global__ void entry(Words)`, where `Words` holds `u64[n]`.
/// A CPU kernel is `extern "C" void entry(const u64* words, i64 task, void* workspace)`.
struct Launch {
  /// May `#include "..."` embedded headers: see `self_contained`.
  std::string source;
  std::string entry;
  std::vector<Word> words;
  /// A one-dimensional grid, or CPU tasks. Never 0.
  std::int64_t blocks = 1;
  /// Threads in a block, or SIMD lanes.
  int threads = 1;
  /// Dynamic shared memory, or the bytes of uninitialised, 64-byte aligned workspace of a task.
  int shared_bytes = 0;
  /// See cuda/kernels/arena.cuh.
  std::int64_t arena_bytes_per_block = 0;
};

/// Launches run in order, each after the one before has ended.
struct Executable {
  std::vector<Launch> launches;
  std::int64_t scratch_bytes = 0;
  std::int64_t counter_bytes = 0;
  bool may_fault = false;
  Plan plan;
};

}  // namespace segfold::codegen

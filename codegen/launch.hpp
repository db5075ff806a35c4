// What selection hands to a device: plain data, with addresses left as slots and numbers as sizes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/rounding.hpp"
#include "segfold/plan.hpp"

namespace segfold::codegen {

/// Indices into the table of addresses and scalars that a call fills.
namespace slot {
/// Arrays passed between stages. The planner moves them into `scratch`, so no device sees this.
inline constexpr int temporaries = -1;
inline constexpr int zero = 0;
/// Uninitialised memory of this call alone, aligned to 256 bytes.
inline constexpr int scratch = 1;
/// Like `scratch`, but zero when a launch starts. On CUDA the launch must leave it zero.
inline constexpr int counters = 2;
/// Two of `sf::FaultRecord`.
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
  Size offset = 0;
};

/// A CUDA kernel is `extern "C" __global__ void entry(Words)`, where `Words` holds `u64[n]`.
/// A CPU kernel is `extern "C" void entry(const u64* words, i64 task, void* workspace)`.
struct Launch {
  /// May `#include "..."` embedded headers: see `self_contained`.
  std::string source;
  std::string entry;
  std::vector<Word> words;
  /// A one-dimensional grid, or CPU tasks. Never 0.
  Size blocks = 1;
  /// Threads in a block, or SIMD lanes.
  int threads = 1;
  /// Dynamic shared memory, or the bytes of uninitialised, 64-byte aligned workspace of a task.
  Size shared_bytes = 0;
  /// See cuda/primitives/arena.cuh.
  std::int64_t arena_bytes_per_block = 0;
  /// See `StageInfo::in_place`.
  bool in_place = false;
};

Plan::Kernel summarise(const Launch& launch);

/// Launches run in order, each after the one before has ended.
struct Executable {
  std::vector<Launch> launches;
  Size scratch_bytes = 0;
  Size counter_bytes = 0;
  bool may_fault = false;
  /// Of the call that was planned.
  Plan plan;
  /// Of all these sizes. Once it is gone, they can only be asked for their hints.
  std::shared_ptr<ir::Tape> tape;
};

/// The numbers of an executable, which are all that differs between the calls of a size class: its
/// scratch and counter bytes, then for each launch its blocks, its shared bytes and its words'
/// offsets.
std::vector<Size> numbers_of(const Executable& executable);

/// Reads one call's values of those.
class Numbers {
 public:
  struct OfLaunch {
    std::int64_t blocks;
    std::int64_t shared_bytes;
    std::span<const std::int64_t> offsets;
  };

  explicit Numbers(const std::int64_t* values) : values_(values), next_(values + 2) {}

  std::size_t scratch_bytes() const { return values_[0]; }
  std::size_t counter_bytes() const { return values_[1]; }
  OfLaunch next_launch(std::size_t words) {
    const std::int64_t* launch = next_;
    next_ += 2 + words;
    return {launch[0], launch[1], {launch + 2, words}};
  }

 private:
  const std::int64_t* values_;
  const std::int64_t* next_;
};

}  // namespace segfold::codegen

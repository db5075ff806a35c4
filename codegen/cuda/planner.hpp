// What every strategy's planner is given, and the plan that it adds its launches to.
#pragma once

#include "codegen/cuda/vectors.hpp"
#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cuda {

inline constexpr std::int64_t max_blocks = (std::int64_t{1} << 31) - 1;

struct Planner {
  const StageInfo& info;
  const Gpu& gpu;
  const Options& options;
  const Layout& layout = info.layout;
  const Budget budget{info};
  StagePlan plan = {};

  /// Per multiprocessor, as registers allow.
  int resident_blocks(int registers, int threads = block_threads) const;
  /// The same, as this much shared memory allows too.
  int resident_blocks_with(Size shared_bytes, int registers) const;
  /// The blocks, in whole waves, to share out this many tiles of a whole block. Another wave is
  /// added once each block has `min_tiles`.
  Size target_blocks(int resident, Size tiles, int min_tiles) const;
  /// One wave of `per_multiprocessor`, scaled against the grain.
  Size wave(int per_multiprocessor) const;

  /// For a kernel whose vectors are those of `vector_alignment`.
  Problem problem(Along axis, int vector, int first = 0, Size depth = ir::unbounded_depth) const;
  void launch(const Problem& problem, Kernel kernel);
  /// After the last launch. They run one after another, so those that need an arena share it.
  void add_arena();
};

/// A kernel is `template <class Problem, class Config> SF_DEVICE void name(const u64* words)`.
/// `Config` gains `threads`.
Launch launch_of(const Problem& problem, Kernel kernel);

/// `total / count`, to the nearest, and at least 1.
inline Size share_of(Size total, Size count) { return larger(1, (total + count / 2) / count); }

/// `amount` times 2^grain, and at least 1.
inline Size scale_by_grain(Size amount, int grain) {
  return larger(1, grain < 0 ? amount / (1 << -grain) : amount * (1 << grain));
}

/// "1 block", "2 blocks"
inline std::string counted(Size count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count.hint() == 1 ? "" : "s");
}

}  // namespace segfold::codegen::cuda

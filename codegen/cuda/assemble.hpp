// Turns a problem and a kernel template into a launch.
#pragma once

#include "codegen/rounding.hpp"
#include "codegen/stage_plan.hpp"

namespace segfold::codegen::cuda {

inline constexpr int warp_size = 32;
inline constexpr std::int64_t max_blocks = (std::int64_t{1} << 31) - 1;
/// The widest load or store.
inline constexpr int vector_bytes = 16;

/// A kernel is `template <class Problem, class Config> SF_DEVICE void name(const u64* words)`.
Launch assemble(const Problem& problem, const Kernel& kernel);

/// `BlockHeader` of kernels/primitives.cuh.
inline constexpr int block_header_bytes = 16;

/// Gives the launches that need an arena their scratch memory, and a grid that it is enough for.
void add_arenas(StagePlan& stage_plan, const Gpu& gpu);

/// `record_bytes` of kernels/records.cuh, for a phase's state.
inline int state_record_bytes(const PhaseInfo& phase) { return (phase.state.bytes() + 3) / 4 * 4; }

}  // namespace segfold::codegen::cuda

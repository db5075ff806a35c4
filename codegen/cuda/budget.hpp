// What a stage asks of one thread, and how many blocks keep a card busy with it.
#pragma once

#include <algorithm>

#include "codegen/cuda/assemble.hpp"

namespace segfold::codegen::cuda {

inline constexpr int block_threads = 256;
/// Loads in flight per thread. With the 1,024 threads that 64 registers allow, that is twice the
/// 32 KiB per multiprocessor that an H100's bandwidth and latency ask for.
inline constexpr int bytes_in_flight = 64;
inline constexpr int base_registers = 64;
/// `max_chunk` of common/kernels/problem.hpp.
inline constexpr int max_chunk = 128;

/// Each is the largest over the phases, except that `element_cost` is their sum.
struct Demand {
  bool ordered = false;
  int state_bytes = 0;
  int local_bytes = 0;
  int item_bytes = 0;
  /// Of the per-element inputs, for one element.
  int input_bytes = 0;
  /// Of the per-segment inputs.
  int segment_bytes = 0;
  Size element_cost = 0;
  Size combine_cost = 0;
  /// A segment has several runs, so addresses take a division.
  bool has_runs = false;
  /// Arithmetic takes longer than the memory traffic.
  bool compute_bound = false;
  /// The most elements that a loop body may be unrolled over.
  int unrolled_elements = 1;
};

Demand demand_of(const StageInfo& info);

inline bool is_memory(const Access& access) { return access.role != Access::Role::induction; }
inline bool moves_elements(const Access& access) { return access.per_element && is_memory(access); }

/// How many adjacent records along an axis give every access whole 16-byte accesses, within what a
/// thread can hold and unroll. A power of two.
int widest_vector(const Layout& layout, const Demand& demand, Along axis);

/// The largest power of two, up to 16, that divides the address of each of an access's vectors, if
/// every walk along `axis` starts with one.
int vector_alignment(const Access& access, Along axis, int vector);

/// 64, 80, 128 or 256: the cap for a thread that holds this many accumulators besides its loads.
int register_cap(const Demand& demand, int accumulators);

/// The vectors that a thread loads together: more where fewer threads are resident.
int loop_unroll(const Demand& demand, int vector, int registers);

int resident_blocks(const Gpu& gpu, int threads, int registers);

/// The blocks, in whole waves, to share out this many steps, each of which is one batch of loads by
/// a whole block. Another wave is added once each block has `min_steps`.
Size target_blocks(const Gpu& gpu, const Options& options, int resident, Size steps, int min_steps);

/// How many of those blocks go to each of `pieces` equal pieces of work: the nearest, and at
/// least 1.
inline Size share_of(Size blocks, Size pieces) { return larger(1, (blocks + pieces / 2) / pieces); }

/// `amount` times 2^grain, and at least 1.
Size scale_by_grain(Size amount, int grain);

}  // namespace segfold::codegen::cuda

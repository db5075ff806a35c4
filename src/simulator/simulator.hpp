// Controls of the simulator, for tests and reports. They apply to all its cards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace segfold::simulator {

/// Restarts the sequence that orders blocks and threads. Each launch draws a new order from it.
void seed_schedule(std::uint64_t seed);

/// From now on, a kernel that touches these bytes of an allocation fails. Copies still may.
void forbid(const void* address, std::size_t bytes);

/// What kernels did, with the accesses that a warp's lanes make together taken as one request.
struct Traffic {
  /// PTX instructions, each counted once for the lanes that execute it together.
  std::int64_t warp_instructions = 0;
  /// The most of them that one warp of one launch has executed.
  std::int64_t busiest_warp = 0;
  /// Distinct bytes read plus distinct bytes written, in each launch.
  std::int64_t bytes_needed = 0;
  /// The 32-byte sectors that hold them, for reading and for writing.
  std::int64_t sectors_needed = 0;
  /// Each request counts its own, except that L1 serves a block's cached loads. Relaxed loads,
  /// which poll, are left out.
  std::int64_t sectors_touched = 0;
  /// Passes through the banks of shared memory, and how many of them conflicts caused.
  std::int64_t shared_passes = 0;
  std::int64_t bank_conflicts = 0;
};

/// The traffic of the kernels that `work` launches.
Traffic measure_traffic(const std::function<void()>& work);

/// What the stand-in driver has been asked to do so far.
struct Activity {
  std::int64_t allocations = 0;
  /// Calls that block the host: synchronising and freeing.
  std::int64_t waits = 0;
  std::int64_t launches = 0;
  std::int64_t kernels_finished = 0;
  std::int64_t bytes_allocated = 0;  // and not yet freed
};

Activity activity();

}  // namespace segfold::simulator

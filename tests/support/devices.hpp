// Where a test runs, and under which strategies.
#pragma once

#include <functional>
#include <iosfwd>
#include <vector>

#include "segfold/device.hpp"
#include "segfold/plan.hpp"

namespace segfold::test {

/// The simulator as a card with two multiprocessors, so that little data fills it.
Device tiny_card();

/// The CPU, the tiny card if CUDA is built, and a real GPU if there is one. `SEGFOLD_DEVICE`
/// narrows that to one, which must then exist.
const std::vector<Device>& devices();

/// The same, and the CPU as if its registers had at most each of these sizes.
std::vector<Device> devices_and_cpus_up_to(const std::vector<int>& vector_bytes);

/// For tests of lowering, which all devices share, with many kernels: a quick run takes only the
/// last of them.
std::vector<Device> devices_for_lowering();

/// A real GPU if there is one, and otherwise the tiny card.
Device gpu();

/// This processor, running the code of one whose registers have at most so many bytes.
Device cpu_up_to(int vector_bytes);

bool is_simulated(const Device& device);

/// For sizes on the edges of a device's registers, warps, tiles, tasks or blocks.
template <class T>
T by_device(const Device& device, T on_cpu, T on_gpu) {
  return device.is_cpu() ? on_cpu : on_gpu;
}

/// The smallest tiles.
inline constexpr Options finest = {.grain = -2};

/// Under these, little data makes many tasks or blocks. The tiny card needs no help.
inline Options many_tasks(const Device& device) { return by_device(device, finest, {}); }

/// Runs `work` several times: on other numbers of threads, or with blocks in other orders.
void under_several_schedules(const Device& device, const std::function<void()>& work);

/// The selector's own choice, then each strategy for regular segments.
inline constexpr Strategy strategies[] = {Strategy::automatic, Strategy::large_segment,
                                          Strategy::small_segment, Strategy::many_segment};

/// Whether `strategy` can be forced on segments of this length.
bool accepts(Strategy strategy, std::int64_t segment_length);

/// Whether `SEGFOLD_TEST_LONG` asks for the wider, slower coverage.
bool runs_long();

}  // namespace segfold::test

namespace segfold {

// For `CAPTURE`.
std::ostream& operator<<(std::ostream& out, const Device& device);
std::ostream& operator<<(std::ostream& out, Strategy strategy);

}  // namespace segfold

// Where a test runs, and under which strategies.
#pragma once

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

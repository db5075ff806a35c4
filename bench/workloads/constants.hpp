// What the programs of the scan and filter families share with their peers.
#pragma once

namespace segfold::workloads {

/// An exponential moving average goes from y to `decay * y + gain * x`.
inline constexpr float decay = 0.9f;
inline constexpr float gain = 0.1f;

/// Filters and masks keep the elements of a greater magnitude.
inline constexpr float threshold = 0.5f;

}  // namespace segfold::workloads

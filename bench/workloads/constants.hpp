// What the programs of the scan, filter and forms families share with their peers.
#pragma once

namespace segfold::workloads {

/// An exponential moving average goes from y to `decay * y + gain * x`.
inline constexpr float decay = 0.9f;
inline constexpr float gain = 0.1f;

/// Filters and masks keep the elements of a greater magnitude.
inline constexpr float threshold = 0.5f;

inline constexpr int window = 5;
inline constexpr int histogram_bins = 8;

}  // namespace segfold::workloads

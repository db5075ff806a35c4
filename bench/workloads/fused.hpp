// Programs that fuse maps, or several reductions, into one pass.
#pragma once

#include <array>

#include "bench/workloads/pixel.hpp"
#include "segfold/segfold.hpp"

BOOST_HANA_ADAPT_STRUCT(segfold::workloads::Pixel, result, error, jacobian);

namespace segfold::workloads {

inline auto row_dot() {
  return jit([](Array<float, 2> a, Array<float, 2> b) { return segmented_reduce(a * b, add); });
}

inline auto row_statistics() {
  return jit([](Array<float, 2> rows) {
    return map(rows, [](auto row) { return tuple(min(row), max(row), mean(row), variance(row)); });
  });
}

/// The sums from which KFusion finds the camera's next pose.
inline auto kfusion() {
  return jit([](Array<Pixel, 2> window) {
    const auto terms = map(flatten(window), [](Scalar<Pixel> pixel) {
      const auto result = get<"result">(pixel);
      // Rejected pixels hold stale values, NaN among them, so a mask would not do.
      const auto if_accepted = [&](Scalar<float> x) { return select(result >= 1, x, 0); };
      const auto error = if_accepted(get<"error">(pixel));
      auto jacobian = get<"jacobian">(pixel);
      for (auto& entry : jacobian) entry = if_accepted(entry);

      std::array<Scalar<float>, tracking_sums> sums;
      auto next = sums.begin();
      *next++ = error * error;
      for (const auto& entry : jacobian) *next++ = error * entry;
      for (int i = 0; i < 6; ++i) {
        for (int j = i; j < 6; ++j) *next++ = jacobian[i] * jacobian[j];
      }
      for (const auto& counted :
           {result >= 1, result == -4, result == -5, result > -4 && result < 1}) {
        *next++ = cast<float>(counted);
      }
      return sums;
    });
    return stack(reduce(terms, add));
  });
}

inline auto nearest_centre() {
  return jit([](Array<float, 2> points, Array<float, 2> centres) {
    return map(points, [&](auto point) {
      return argmin(
          map(centres, [&](auto centre) { return sum((point - centre) * (point - centre)); }));
    });
  });
}

/// The largest change at an interior point between two steps of the heat equation.
inline auto heat_convergence() {
  return jit([](Array<double, 2> before, Array<double, 2> after) {
    const auto change = abs(before - after);
    const auto interior =
        slice(slice(change, 1, length(change, 0) - 1), 1, length(change, 1) - 1, 1);
    return max(interior, axes(0, 1));
  });
}

inline Array<float, 1> softmax(Array<float, 1> row) {
  const auto weights = exp(row - max(row));
  return weights / sum(weights);
}

inline auto row_softmax() {
  return jit([](Array<float, 2> rows) { return map(rows, softmax); });
}

inline auto rms_norm() {
  return jit([](Array<float, 2> rows, Array<float, 1> gains) {
    return map(rows, [&](auto row) {
      const auto mean_square = sum(row * row) / cast<float>(length(row));
      return row * (1 / sqrt(mean_square + 1e-6)) * gains;
    });
  });
}

}  // namespace segfold::workloads

// Reductions along chosen axes.
#pragma once

#include "segfold/segfold.hpp"

namespace segfold::workloads {

/// For example `along<float, 3>(axes(0, 2), add)`.
template <class T, int Rank, std::size_t Count, class Op>
auto along(Axes<Count> over, Op op) {
  return jit([=](Array<T, Rank> array) { return reduce(array, over, op); });
}

/// The forward layer of Rodinia's Backprop. Row 0 of `weights` holds the biases.
inline auto backprop() {
  return jit([](Array<float, 2> weights, Array<float, 1> x) {
    const auto terms = map(slice(weights, 1, length(weights)), x,
                           [](auto row, auto input) { return row * input; });
    return 1 / (1 + exp(-(weights[0] + reduce(terms, add))));
  });
}

}  // namespace segfold::workloads

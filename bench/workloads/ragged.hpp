// Reductions over ragged segments, and by unsorted keys.
#pragma once

#include <cstdint>

#include "bench/workloads/fused.hpp"
#include "bench/workloads/published.hpp"
#include "segfold/segfold.hpp"

namespace segfold::workloads {

/// At rank 2 the elements are vectors.
template <int Rank = 1>
auto ragged_sum() {
  return jit([](Segments rows, Array<float, Rank> x) { return segmented_reduce(x, rows, add); });
}

inline auto ragged_argmax() {
  return jit([](Segments rows, Array<float, 1> x) { return segmented_reduce(x, rows, argmax); });
}

inline auto ragged_mss() {
  return jit(
      [](Segments rows, Array<int, 1> x) { return map(split(x, rows), maximum_segment_sum); });
}

inline auto ragged_softmax() {
  return jit([](Segments rows, Array<float, 1> x) { return concat(map(split(x, rows), softmax)); });
}

/// A sparse matrix in compressed rows, times a vector.
inline auto spmv() {
  return jit([](Segments rows, Array<float, 1> values, Array<int, 1> columns, Array<float, 1> x) {
    return segmented_reduce(values * x[columns], rows, add);
  });
}

inline auto key_counts() {
  return jit([](Array<int, 1> keys, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, 1, bins, add);
  });
}

/// `order` is nothing, or `any_order`.
auto keyed_sum(auto... order) {
  return jit([=](Array<int, 1> keys, Array<float, 1> values, Scalar<std::int64_t> bins) {
    return reduce_by_index(keys, values, bins, add, order...);
  });
}

}  // namespace segfold::workloads

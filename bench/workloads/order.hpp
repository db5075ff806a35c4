// Sorts, selections and groups.
#pragma once

#include <cmath>

#include "bench/workloads/series.hpp"

namespace segfold::workloads {

inline Series sorted(const Series& x) { return sort(x); }
inline Scalar<float> middle(const Series& x) { return median(x); }

/// The `k` greatest, and -∞ in the places that a short series leaves.
inline Series padded_top(const Series& x, std::int64_t k) {
  const Series top = get<0>(top_k(x, k));
  return map(iota(k),
             [&](auto place) { return select(place < length(top), top[place], -INFINITY); });
}

inline auto ragged_top(std::int64_t k) {
  return jit([=](Segments rows, const Series& x) {
    return map(split(x, rows), [&](const Series& row) { return padded_top(row, k); });
  });
}

inline auto row_top(std::int64_t k) {
  return jit([=](Array<float, 2> rows) { return get<0>(top_k(rows, k, axes(1))); });
}

/// A sum of each row, into the operands of `row_top`.
inline auto row_sums_as_top(std::int64_t k) {
  return jit([=](Array<float, 2> rows) { return broadcast(sum(rows, axes(1)), k, 1); });
}

inline auto group_sums() {
  return jit([](Array<std::int64_t, 1> keys, const Series& x) {
    const auto [ids, groups] = group_by(keys, x);
    return tuple(ids, map(groups, sum));
  });
}

}  // namespace segfold::workloads

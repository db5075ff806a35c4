// Scans and filters. Most are functions of one series, which `on_flat`, `on_rows` and `on_ragged`
// turn into programs.
#pragma once

#include <cstdint>

#include "bench/workloads/constants.hpp"
#include "segfold/segfold.hpp"

namespace segfold::workloads {

using Series = Array<float, 1>;
template <int Rank>
using OfSeries = Array<float, Rank> (*)(const Series&);

template <int Rank>
auto on_flat(OfSeries<Rank> function) {
  return jit([=](const Series& x) { return function(x); });
}

template <int Rank>
auto on_rows(OfSeries<Rank> function) {
  return jit([=](Array<float, 2> rows) { return map(rows, function); });
}

template <int Rank>
auto on_ragged(OfSeries<Rank> function) {
  return jit([=](Segments rows, const Series& x) {
    const auto results = map(split(x, rows), function);
    if constexpr (Rank == 0) {
      return results;
    } else {
      return concat(results);
    }
  });
}

inline Series running_sum(const Series& x) { return scan(x, add); }
inline Series running_max(const Series& x) { return scan(x, max); }

inline auto column_running_sum() {
  return jit([](Array<float, 2> rows) { return scan(rows, add); });
}

/// The operator composes the maps y -> factor * y + offset, and does not commute.
inline Series ema(const Series& x) {
  const auto compose = monoid(tuple(1, 0), [](auto a, auto b) {
    auto [a_factor, a_offset] = a;
    auto [b_factor, b_offset] = b;
    return tuple(a_factor * b_factor, fma(a_offset, b_factor, b_offset));
  });
  return get<1>(scan(tuple(decay, gain * x), compose));
}

/// The deepest fall from an earlier peak.
inline Scalar<float> drawdown(const Series& x) { return reduce(scan(x, max) - x, max, 0); }

inline Array<bool, 1> is_kept(const Series& x) { return abs(x) > threshold; }
inline Series kept(const Series& x) { return x[is_kept(x)]; }

inline auto flat_filter() {
  return jit([](const Series& x) {
    const Series values = kept(x);
    return tuple(values, length(values));
  });
}

inline auto ragged_filter() {
  return jit([](Segments rows, const Series& x) { return ragged(map(split(x, rows), kept)); });
}

inline Scalar<float> plain_sum(const Series& x) { return sum(x); }
inline Scalar<float> plain_mean(const Series& x) { return mean(x); }
inline Scalar<float> masked_sum(const Series& x) { return sum(kept(x)); }
inline Scalar<float> masked_mean(const Series& x) { return mean(kept(x)); }

inline auto masked_keyed_sum() {
  return jit([](Array<int, 1> keys, const Series& x, Scalar<std::int64_t> bins) {
    const auto mask = is_kept(x);
    return reduce_by_index(keys[mask], x[mask], bins, add);
  });
}

}  // namespace segfold::workloads

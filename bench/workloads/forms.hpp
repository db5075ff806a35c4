// Jobs that are written once for a row, and run on ragged rows and on those of a regular array.
#pragma once

#include "bench/workloads/fused.hpp"
#include "bench/workloads/series.hpp"

namespace segfold::workloads {

using Vectors = Array<float, 2>;

/// How a job cuts its arrays into rows.
struct Form {
  Segments segments;
  bool is_ragged;

  template <class T>
  Array<T, 2> rows(const Array<T, 1>& xs) const {
    return is_ragged ? split(xs, segments) : reshape(xs, length(segments), -1);
  }
  Array<float, 3> rows(const Vectors& xs) const {
    return is_ragged ? split(xs, segments) : reshape(xs, length(segments), -1, length(xs, 1));
  }
};

inline Series tail(const Series& x) { return slice(x, minimum(length(x), 1), length(x)); }
inline Scalar<float> tail_sum(const Series& x) { return sum(tail(x)); }

inline Scalar<float> variation(const Series& x) {
  return sum(abs(tail(x) - slice(x, 0, maximum(length(x) - 1, 0))));
}

inline Series layer_norm(const Series& x) { return (x - mean(x)) / sqrt(variance(x) + 0.01f); }

/// Each value that is not kept becomes the last one that was, or 0.
inline Series forward_fill(const Series& x) {
  const auto latest = monoid(0.f, [](auto a, auto b) { return select(b != 0, b, a); });
  return scan(select(is_kept(x), x, 0), latest);
}

inline Series moving_average(const Series& x) {
  return map(iota(length(x)),
             [&](auto i) { return mean(slice(x, maximum(i + 1 - window, 0), i + 1)); });
}

inline Array<int, 1> histogram(const Series& x) {
  return reduce_by_index(cast<int>((x + 1) * (histogram_bins / 2)), 1, histogram_bins, add);
}

/// The middle element is the right class.
inline Scalar<float> cross_entropy(const Series& x) {
  return select(length(x) > 0, logsumexp(x) - x[length(x) / 2], 0);
}

inline Series attend(const Vectors& keys, const Vectors& values, const Series& query) {
  const Series weights = softmax(map(keys, [&](auto key) { return sum(key * query); }));
  return reduce(map(weights, values, [](auto weight, auto value) { return weight * value; }), add);
}

}  // namespace segfold::workloads

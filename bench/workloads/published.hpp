// The four operators of Larsen and Henriksen, "Strategies for Regular Segmented Reductions on
// GPU" (FHPC 2017). Each function traces a program that gives one result per row.
#pragma once

#include <cstdint>

#include "segfold/segfold.hpp"

namespace segfold::workloads {

inline auto row_sum() {
  return jit([](Array<int, 2> rows) { return segmented_reduce(rows, add); });
}

/// Ties go to the lower index.
template <class T = int>
auto row_argmax() {
  return jit([](Array<T, 2> rows) { return segmented_reduce(rows, argmax); });
}

/// The largest sum of consecutive elements, or 0. The operator does not commute.
inline Scalar<int> maximum_segment_sum(Array<int, 1> row) {
  const auto best_run = monoid(tuple(0, 0, 0, 0), [](auto a, auto b) {
    auto [a_best, a_head, a_tail, a_sum] = a;
    auto [b_best, b_head, b_tail, b_sum] = b;
    return tuple(maximum(maximum(a_best, b_best), a_tail + b_head), maximum(a_head, a_sum + b_head),
                 maximum(b_tail, a_tail + b_sum), a_sum + b_sum);
  });
  const auto gain = maximum(row, 0);
  return get<0>(reduce(tuple(gain, gain, gain, row), best_run));
}

inline auto row_mss() {
  return jit([](Array<int, 2> rows) { return map(rows, maximum_segment_sum); });
}

/// Abramowitz and Stegun, 26.2.17. segfold rounds each operation as it is written, so `fma` and
/// reciprocals are spelt out here, where a compiler with fast math would bring them in itself.
inline Scalar<double> normal_cdf(Scalar<double> x) {
  const auto t = 1 / fma(abs(x), 0.2316419, 1.0);
  auto series = fma(t, 1.330274429, -1.821255978);
  for (const double term : {1.781477937, -0.356563782, 0.319381530}) series = fma(series, t, term);
  const auto tail = 0.3989422804014327 * t * series * exp(-0.5 * x * x);
  return select(x < 0, tail, 1 - tail);
}

/// A call on even days and, by put-call parity, a put on odd ones.
inline Scalar<double> option_value(Scalar<double> rate, Scalar<double> volatility,
                                   Scalar<std::int64_t> day, Scalar<std::int64_t> days) {
  constexpr double strike = 65;
  const auto price = fma(cast<double>(day + 1), 4 / cast<double>(days), 58.0);
  const auto years = cast<double>(day + 1) * (1.0 / 365);
  const auto spread = volatility * sqrt(years);
  const auto d1 =
      fma(years, rate + 0.5 * volatility * volatility, log(price * (1 / strike))) / spread;
  const auto discounted = strike * exp(-rate * years);
  const auto call = price * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
  return select((day & 1) == 0, call, call - price + discounted);
}

/// For each rate and volatility, the sum of the option's values over `days` days.
inline auto black_scholes() {
  return jit([](Array<double, 1> rates, Array<double, 1> volatilities, Scalar<std::int64_t> days) {
    return map(rates, volatilities, [&](auto rate, auto volatility) {
      return sum(
          map(iota(days), [&](auto day) { return option_value(rate, volatility, day, days); }));
    });
  });
}

}  // namespace segfold::workloads

// One term of the Black-Scholes sum, for the peers in C++ and CUDA.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define SEGFOLD_PEER_INLINE __host__ __device__ inline
#else
#define SEGFOLD_PEER_INLINE inline
#endif

namespace segfold::bench {

/// Abramowitz and Stegun, 26.2.17.
SEGFOLD_PEER_INLINE double normal_cdf(double x) {
  const double t = 1 / (1 + 0.2316419 * std::abs(x));
  const double series =
      t *
      (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
  const double tail = 0.3989422804014327 * std::exp(-0.5 * x * x) * series;
  return x < 0 ? tail : 1 - tail;
}

SEGFOLD_PEER_INLINE double option_value(double rate, double volatility, int day, int days) {
  constexpr double strike = 65;
  const double price = 58 + 4 * (day + 1.0) / days;
  const double years = (day + 1.0) / 365;
  const double spread = volatility * std::sqrt(years);
  const double d1 =
      (std::log(price / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
  const double discounted = strike * std::exp(-rate * years);
  const double call = price * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
  return day % 2 == 0 ? call : call - price + discounted;
}

}  // namespace segfold::bench

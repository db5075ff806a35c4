// Built with -ffast-math, without which `exp`, `log`, `sqrt` and float `max` do not vectorise.
#include <cmath>
#include <limits>

#include "bench/peers/openmp/loops.hpp"
#include "bench/peers/option_value.hpp"

namespace segfold::bench::openmp {
namespace {

template <class Simd, class Term>
auto max_over(Simd /*simd*/, Index begin, Index end, Term term) {
  auto most = std::numeric_limits<decltype(term(0))>::lowest();
  if constexpr (Simd::value) {
#pragma omp simd reduction(max : most)
    for (Index i = begin; i < end; ++i) most = std::fmax(most, term(i));
  } else {
    for (Index i = begin; i < end; ++i) most = std::fmax(most, term(i));
  }
  return most;
}

/// `body(simd, row, begin, end)`, in every variant.
template <class Body>
Variants each_row(const Call& call, Body body) {
  return each_schedule_and_simd(call, [=, rows = rows_of(call)](Schedule schedule, auto simd) {
    for_rows(rows, schedule,
             [=](Index row, Index begin, Index end) { body(simd, row, begin, end); });
  });
}

}  // namespace

Variants black_scholes(const Call& call) {
  const auto term = [rates = call.input<double>(0), volatilities = call.input<double>(1),
                     days = static_cast<int>(call.item.length)](Index row, Index i) {
    return option_value(rates[row], volatilities[row], static_cast<int>(i - row * days), days);
  };
  return row_sums(call, term,
                  [out = call.output<double>()](Index row, double sum) { out[row] = sum; });
}

Variants statistics(const Call& call) {
  return each_row(
      call, [x = call.input<float>(), lows = call.output<float>(0), highs = call.output<float>(1),
             means = call.output<float>(2),
             variances = call.output<float>(3)](auto simd, Index row, Index begin, Index end) {
        // One pass: the squares are taken about the first element, which keeps them from
        // cancelling.
        const float origin = x[begin];
        float low = origin, high = origin, sum = 0, squares = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum, squares) if (simd : simd.value)
        for (Index i = begin; i < end; ++i) {
          low = std::fmin(low, x[i]);
          high = std::fmax(high, x[i]);
          sum += x[i] - origin;
          squares += (x[i] - origin) * (x[i] - origin);
        }
        const float shift = sum / (end - begin);
        lows[row] = low;
        highs[row] = high;
        means[row] = origin + shift;
        variances[row] = squares / (end - begin) - shift * shift;
      });
}

Variants nearest_centre(const Call& call) {
  const auto* points = call.input<float>(0);
  const auto* centres = call.input<float>(1);
  const Index centre_count = call.item.inputs[1].extents[0];
  return each_row(call,
                  [=, out = call.output<Index>()](auto simd, Index row, Index begin, Index end) {
                    float nearest = std::numeric_limits<float>::max();
                    Index best = 0;
                    for (Index c = 0; c < centre_count; ++c) {
                      const float* centre = centres + c * (end - begin);
                      const float distance = sum_over(simd, 0, end - begin, [=](Index i) {
                        return (points[begin + i] - centre[i]) * (points[begin + i] - centre[i]);
                      });
                      best = distance < nearest ? c : best;
                      nearest = std::fmin(distance, nearest);
                    }
                    out[row] = best;
                  });
}

Variants heat(const Call& call) {
  const Index height = call.item.inputs[0].extents[0];
  const Index width = call.item.inputs[0].extents[1];
  const auto fold = [=, before = call.input<double>(0), after = call.input<double>(1)](
                        Index, Index begin, Index end) {
    double most = 0;
    for (Index y = begin + 1; y < end + 1; ++y) {
      most = std::fmax(most, max_over(std::true_type{}, y * width + 1, (y + 1) * width - 1,
                                      [=](Index i) { return std::abs(before[i] - after[i]); }));
    }
    return most;
  };
  return each_schedule(call, [=, out = call.output<double>()](Schedule schedule) {
    reduce_rows(
        {1, height - 2}, schedule, fold, [](double a, double b) { return std::fmax(a, b); },
        [=](Index, double most) { *out = most; });
  });
}

Variants softmax(const Call& call) {
  constexpr Index block = 1 << 14;  // a float sum of many more terms is too far off
  return each_row(call, [x = call.input<float>(), y = call.output<float>()](
                            auto simd, Index, Index begin, Index end) {
    const float most = max_over(simd, begin, end, [=](Index i) { return x[i]; });
    float sum = 0;
    for (Index first = begin; first < end; first += block) {
      sum += sum_over(simd, first, first + block < end ? first + block : end,
                      [=](Index i) { return y[i] = std::exp(x[i] - most); });
    }
    const float scale = 1 / sum;
    for (Index i = begin; i < end; ++i) y[i] *= scale;
  });
}

Variants rms_norm(const Call& call) {
  return each_row(call, [x = call.input<float>(0), gains = call.input<float>(1),
                         y = call.output<float>()](auto simd, Index, Index begin, Index end) {
    const float squares = sum_over(simd, begin, end, [=](Index i) { return x[i] * x[i]; });
    const float scale = 1 / std::sqrt(squares / (end - begin) + 1e-6f);
#pragma omp simd
    for (Index i = begin; i < end; ++i) y[i] = x[i] * scale * gains[i - begin];
  });
}

}  // namespace segfold::bench::openmp

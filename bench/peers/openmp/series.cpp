// Scans, filters and masked reductions.
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include "bench/peers/openmp/loops.hpp"

namespace segfold::bench::openmp {
namespace {

constexpr float largest = std::numeric_limits<float>::max();

/// Inside an `ordered` loop, GCC leaves a `simd` loop scalar after the first tile.
template <class Body, class... Arguments>
[[gnu::noinline, gnu::flatten]] auto out_of_line(Body body, const Arguments&... arguments) {
  return body(arguments...);
}

/// Threads take tiles in turn. Each folds its tile, waits for `carry`, passes on
/// `combine(carry, fold, length)`, and then writes with `emit(begin, end, carry)`.
template <class State, class Fold, class Combine, class Emit>
State in_tiles(Index count, Index tile, State carry, Fold fold, Combine combine, Emit emit) {
  const Index tiles = (count + tile - 1) / tile;
  // In GCC a plain `ordered` block holds up the next tile until this one has been written.
#pragma omp parallel for ordered(1) schedule(static, 1)
  for (Index i = 0; i < tiles; ++i) {
    const Index begin = i * tile;
    const Index end = std::min(begin + tile, count);
    const State own = out_of_line(fold, begin, end);
#pragma omp ordered depend(sink : i - 1)
    const State before = std::exchange(carry, combine(carry, own, end - begin));
#pragma omp ordered depend(source)
    out_of_line(emit, begin, end, before);
  }
  return carry;
}

/// `run(tile)` for items of `width` elements. Small tiles are read again from the cache, and the
/// largest make two passes over memory.
template <class Run>
Variants each_tile(Index count, Index width, Run run, const std::string& suffix = {}) {
  const auto variant = [&](const std::string& name, Index tile) {
    return Variant{name + suffix, [=] { run(std::max<Index>(tile, 1)); }};
  };
  return {variant("tiles of 64 KiB", (1 << 14) / width),
          variant("tiles of 512 KiB", (1 << 17) / width),
          variant("two passes", (count + thread_count() - 1) / thread_count())};
}

/// `emit(begin, end, carry)` scans a run. Rows start from `identity`, and one row is cut in tiles.
template <class Fold, class Combine, class Emit>
Variants scan_rows(const Call& call, float identity, Fold fold, Combine combine, Emit emit,
                   const std::string& suffix = {}) {
  const Rows rows = rows_of(call);
  if (rows.count == 1 && rows.offsets == nullptr) {
    const auto run = [=](Index tile) {
      in_tiles(rows.length, tile, identity, fold, combine, emit);
    };
    return each_tile(rows.length, 1, run, suffix);
  }
  const auto whole = [=](Index, Index begin, Index end) { emit(begin, end, identity); };
  return each_schedule(
      call, [=](Schedule schedule) { for_rows(rows, schedule, whole); }, suffix);
}

// Not lambdas: GCC would load the captured pointers for each element, and gather through them.

inline void simd_running_sum(const float* x, Index count, float sum, float* out) {
#pragma omp simd reduction(inscan, + : sum)
  for (Index i = 0; i < count; ++i) {
    sum += x[i];
#pragma omp scan inclusive(sum)
    out[i] = sum;
  }
}

inline void simd_running_max(const float* x, Index count, float peak, float* out) {
#pragma omp simd reduction(inscan, max : peak)
  for (Index i = 0; i < count; ++i) {
    peak = x[i] > peak ? x[i] : peak;
#pragma omp scan inclusive(peak)
    out[i] = peak;
  }
}

/// The tiles are runs of rows, and the carry is a row.
Variants running_sum_of_columns(const Call& call) {
  using Row = std::vector<float>;
  const Index width = call.item.segments;
  const auto* x = call.input<float>();
  const auto fold = [=](Index begin, Index end) {
    Row sums(width);
    for (Index row = begin; row < end; ++row) {
#pragma omp simd
      for (Index c = 0; c < width; ++c) sums[c] += x[row * width + c];
    }
    return sums;
  };
  const auto combine = [=](Row sums, const Row& more, Index) {
    for (Index c = 0; c < width; ++c) sums[c] += more[c];
    return sums;
  };
  const auto emit = [=, out = call.output<float>()](Index begin, Index end, Row sums) {
    for (Index row = begin; row < end; ++row) {
#pragma omp simd
      for (Index c = 0; c < width; ++c) out[row * width + c] = sums[c] += x[row * width + c];
    }
  };
  return each_tile(call.item.length, width, [=, rows = call.item.length](Index tile) {
    in_tiles(rows, tile, Row(width), fold, combine, emit);
  });
}

/// Writes the kept elements of a run from `out` on, and nothing else. Gives their end.
inline float* compress(const float* x, Index count, float* out) {
#ifdef __AVX512F__
  for (Index i = 0; i < count; i += 16) {
    const __mmask16 inside = (1u << std::min<Index>(count - i, 16)) - 1;
    const __m512 values = _mm512_maskz_loadu_ps(inside, x + i);
    const __mmask16 mask =
        _mm512_cmp_ps_mask(_mm512_abs_ps(values), _mm512_set1_ps(workloads::threshold), _CMP_GT_OQ);
    // Compressing straight to memory is microcoded on some processors.
    const int kept = std::popcount(mask);
    _mm512_mask_storeu_ps(out, (1u << kept) - 1, _mm512_maskz_compress_ps(mask, values));
    out += kept;
    __builtin_prefetch(out + 512, 1);
  }
#else
  while (count > 0 && !is_kept(x[count - 1])) --count;  // so that no store lands past the end
  for (Index i = 0; i < count; ++i) {
    *out = x[i];
    out += is_kept(x[i]);
  }
#endif
  return out;
}

}  // namespace

Variants running_sum(const Call& call) {
  if (call.item.along_columns()) return running_sum_of_columns(call);
  const auto* x = call.input<float>();
  auto* out = call.output<float>();
  const auto fold = [=](Index begin, Index end) {
    return sum_over(std::true_type{}, begin, end, [=](Index i) { return x[i]; });
  };
  const auto combine = [](float a, float b, Index) { return a + b; };
  const auto plain = [=](Index begin, Index end, float sum) {
    for (Index i = begin; i < end; ++i) out[i] = sum += x[i];
  };
  const auto simd = [=](Index begin, Index end, float sum) {
    simd_running_sum(x + begin, end - begin, sum, out + begin);
  };
  Variants variants = scan_rows(call, 0, fold, combine, plain);
  std::ranges::move(scan_rows(call, 0, fold, combine, simd, " simd"), std::back_inserter(variants));
  return variants;
}

Variants running_max(const Call& call) {
  const auto* x = call.input<float>();
  const auto fold = [=](Index begin, Index end) {
    float peak = -largest;
#pragma omp simd reduction(max : peak)
    for (Index i = begin; i < end; ++i) peak = x[i] > peak ? x[i] : peak;
    return peak;
  };
  const auto emit = [=, out = call.output<float>()](Index begin, Index end, float peak) {
    simd_running_max(x + begin, end - begin, peak, out + begin);
  };
  return scan_rows(
      call, -largest, fold, [](float a, float b, Index) { return std::max(a, b); }, emit);
}

Variants ema(const Call& call) {
  using workloads::decay, workloads::gain;
  const auto* x = call.input<float>();
  // Horner's rule over many lanes, so that the first pass does not wait for each step.
  const auto fold = [=](Index begin, Index end) {
    constexpr int lanes = 64;
    const auto stride_decay = static_cast<float>(std::pow(decay, lanes));
    float sums[lanes] = {};
    for (; begin + lanes <= end; begin += lanes) {
#pragma omp simd
      for (int j = 0; j < lanes; ++j) sums[j] = sums[j] * stride_decay + x[begin + j];
    }
    float sum = 0;
    for (const float lane : sums) sum = sum * decay + lane;
    for (; begin < end; ++begin) sum = sum * decay + x[begin];
    return gain * sum;
  };
  const auto combine = [](float a, float b, Index length) {
    return a * std::pow(decay, static_cast<float>(length)) + b;
  };
  const auto emit = [=, out = call.output<float>()](Index begin, Index end, float average) {
    for (Index i = begin; i < end; ++i) {
#ifdef FP_FAST_FMAF  // the compiler might fuse the other product, and lengthen the chain
      out[i] = average = std::fma(average, decay, gain * x[i]);
#else
      out[i] = average = average * decay + gain * x[i];
#endif
    }
  };
  return scan_rows(call, 0, fold, combine, emit);
}

/// The tiles are runs of elements, or of ragged rows.
Variants filter(const Call& call) {
  const auto* x = call.input<float>();
  auto* out = call.output<float>(0);
  auto* ends = call.output<Index>(1);
  const auto count = [=](Index begin, Index end) -> Index {
    return sum_over(std::true_type{}, begin, end, [=](Index i) { return int{is_kept(x[i])}; });
  };
  const auto combine = [](Index a, Index b, Index) { return a + b; };
  const Rows rows = rows_of(call);
  if (rows.offsets == nullptr) {
    const auto emit = [=](Index begin, Index end, Index before) {
      compress(x + begin, end - begin, out + before);
    };
    return each_tile(rows.length, 1, [=](Index tile) {
      *ends = in_tiles(rows.length, tile, Index{0}, count, combine, emit);
    });
  }
  const std::int32_t* offsets = rows.offsets;
  const auto fold = [=](Index first, Index last) { return count(offsets[first], offsets[last]); };
  const auto emit = [=](Index first, Index last, Index before) {
    float* next = out + before;
    for (Index row = first; row < last; ++row) {
      ends[row] = next - out;
      next = compress(x + offsets[row], offsets[row + 1] - offsets[row], next);
    }
  };
  return each_tile(rows.count, rows.length, [=](Index tile) {
    ends[rows.count] = in_tiles(rows.count, tile, Index{0}, fold, combine, emit);
  });
}

Variants masked_sum(const Call& call) {
  return row_sums(
      call, [x = call.input<float>()](Index, Index i) { return if_kept(x[i]); },
      [out = call.output<float>()](Index row, float sum) { out[row] = sum; });
}

Variants masked_mean(const Call& call) {
  struct Total {
    float sum;
    int count;
  };
  const auto fold = [x = call.input<float>()](Index, Index begin, Index end) {
    float sum = 0;
    int count = 0;
#pragma omp simd reduction(+ : sum, count)
    for (Index i = begin; i < end; ++i) {
      sum += if_kept(x[i]);
      count += is_kept(x[i]);
    }
    return Total{sum, count};
  };
  const auto combine = [](Total a, Total b) { return Total{a.sum + b.sum, a.count + b.count}; };
  const auto store = [out = call.output<float>()](Index row, Total total) {
    out[row] = total.sum / total.count;
  };
  return each_schedule(call, [=, rows = rows_of(call)](Schedule schedule) {
    reduce_rows(rows, schedule, fold, combine, store);
  });
}

}  // namespace segfold::bench::openmp

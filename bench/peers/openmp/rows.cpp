// Reductions of contiguous rows, regular or ragged.
#include <limits>

#include "bench/peers/openmp/loops.hpp"
#include "bench/suite/element_types.hpp"

namespace segfold::bench::openmp {
namespace {

template <class T>
auto store_to(T* out) {
  return [=](Index row, auto value) { out[row] = narrow<T>(value); };
}

template <class T, class Accumulator = T, class Result = T>
Variants sum_of(const Call& call) {
  const auto term = [x = call.input<T>()](Index, Index i) -> Accumulator { return widen(x[i]); };
  return row_sums(call, term, store_to(call.output<Result>()));
}

template <class T>
Variants argmax_of(const Call& call) {
  using Value = decltype(widen(T{}));
  struct Best {
    Value value;
    Index position;
  };
  const auto fold = [x = call.input<T>()](Index, Index begin, Index end) {
    Best best{std::numeric_limits<Value>::lowest(), begin < end ? begin : begin - 1};
    for (Index i = begin; i < end; ++i) {
      if (widen(x[i]) > best.value) best = {widen(x[i]), i};
    }
    return best;
  };
  const auto combine = [](Best a, Best b) { return b.value > a.value ? b : a; };
  const Rows rows = rows_of(call);
  const auto store = [rows, out = call.output<Index>()](Index row, Best best) {
    out[row] = best.position - (rows.offsets != nullptr ? rows.offsets[row] : row * rows.length);
  };
  return each_schedule(
      call, [=](Schedule schedule) { reduce_rows(rows, schedule, fold, combine, store); });
}

/// Two passes, the second of them from the cache.
template <class T, class Real, class Result>
Variants variance_of(const Call& call) {
  const T* x = call.input<T>();
  const auto store = store_to(call.output<Result>());
  return each_schedule_and_simd(call, [=, rows = rows_of(call)](Schedule schedule, auto simd) {
    const Real share = Real{1} / rows.length;
    for_rows(rows, schedule, [=](Index row, Index begin, Index end) {
      const Real mean = sum_over(simd, begin, end, [=](Index i) { return +widen(x[i]); }) * share;
      const auto square = [=](Index i) { return (widen(x[i]) - mean) * (widen(x[i]) - mean); };
      store(row, sum_over(simd, begin, end, square) * share);
    });
  });
}

}  // namespace

Variants sum_rows(const Call& call) {
  switch (call.type()) {
    case Type::u8: return sum_of<std::uint8_t, std::uint32_t, std::uint64_t>(call);
    case Type::i32: return sum_of<int>(call);
    case Type::f16: return sum_of<Half, float>(call);
    case Type::f32: return sum_of<float>(call);
    default: return sum_of<double>(call);
  }
}

Variants argmax(const Call& call) {
  switch (call.type()) {
    case Type::u8: return argmax_of<std::uint8_t>(call);
    case Type::i32: return argmax_of<int>(call);
    case Type::f16: return argmax_of<Half>(call);
    case Type::f32: return argmax_of<float>(call);
    default: return argmax_of<double>(call);
  }
}

Variants variance(const Call& call) {
  switch (call.type()) {
    case Type::u8: return variance_of<std::uint8_t, float, double>(call);
    case Type::f16: return variance_of<Half, float, Half>(call);
    case Type::f32: return variance_of<float, float, float>(call);
    default: return variance_of<double, double, double>(call);
  }
}

/// Kadane's loop. The compiler drops `head` and `sum` where a thread has a whole row.
Variants mss(const Call& call) {
  struct Run {
    int best = 0, head = 0, tail = 0, sum = 0;
  };
  const auto fold = [x = call.input<int>()](Index, Index begin, Index end) {
    Run run;
    for (Index i = begin; i < end; ++i) {
      run.sum += x[i];
      run.head = std::max(run.head, run.sum);
      run.tail = std::max(run.tail + x[i], 0);
      run.best = std::max(run.best, run.tail);
    }
    return run;
  };
  const auto combine = [](Run a, Run b) {
    return Run{std::max({a.best, b.best, a.tail + b.head}), std::max(a.head, a.sum + b.head),
               std::max(b.tail, a.tail + b.sum), a.sum + b.sum};
  };
  const auto store = [out = call.output<int>()](Index row, Run run) { out[row] = run.best; };
  return each_schedule(call, [=, rows = rows_of(call)](Schedule schedule) {
    reduce_rows(rows, schedule, fold, combine, store);
  });
}

/// The compiler drops `low` where a thread has a whole row.
Variants drawdown(const Call& call) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  struct Run {
    float peak = -infinity, low = infinity, fall = 0;
  };
  const auto fold = [x = call.input<float>()](Index, Index begin, Index end) {
    Run run;
    for (Index i = begin; i < end; ++i) {
      run.peak = std::max(run.peak, x[i]);
      run.low = std::min(run.low, x[i]);
      run.fall = std::max(run.fall, run.peak - x[i]);
    }
    return run;
  };
  const auto combine = [](Run a, Run b) {
    return Run{std::max(a.peak, b.peak), std::min(a.low, b.low),
               std::max({a.fall, b.fall, a.peak - b.low})};
  };
  const auto store = [out = call.output<float>()](Index row, Run run) { out[row] = run.fall; };
  return each_schedule(call, [=, rows = rows_of(call)](Schedule schedule) {
    reduce_rows(rows, schedule, fold, combine, store);
  });
}

Variants dot(const Call& call) {
  const auto* x = call.input<float>(0);
  const auto* y = call.input<float>(1);
  return row_sums(
      call, [=](Index, Index i) { return x[i] * y[i]; }, store_to(call.output<float>()));
}

Variants spmv(const Call& call) {
  const auto* values = call.input<float>(0);
  const auto* columns = call.input<int>(1);
  const auto* x = call.input<float>(2);
  return row_sums(
      call, [=](Index, Index i) { return values[i] * x[columns[i]]; },
      store_to(call.output<float>()));
}

}  // namespace segfold::bench::openmp

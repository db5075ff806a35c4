// The cases that CUB, Thrust and the scan all run, written over any of their algorithms. An
// algorithm has `static Variants reduce(rows, elements, op, identity, store)`.
#pragma once

#include <cuda_fp16.h>

#include <cuda/cmath>
#include <cuda/functional>
#include <cuda/iterator>
#include <cuda/std/functional>
#include <cuda/std/limits>

#include "bench/peers/cuda/support.cuh"
#include "bench/peers/option_value.hpp"

#define SEGFOLD_LAMBDA [=] __host__ __device__

namespace segfold::bench {

using Plus = cuda::std::plus<>;
using Divisor = cuda::fast_mod_div<unsigned>;

/// Runs of a flat array. The suite has fewer than 2^31 elements.
struct Rows {
  int count = 0;
  int length = 0;
  int elements = 0;
  const int* offsets = nullptr;

  __host__ __device__ int begin(int row) const { return offsets ? offsets[row] : row * length; }
};

inline Rows rows_of(const Call& call) {
  const Case& item = call.item;
  const auto elements = call.offsets ? item.inputs[0].extents[0] : item.segments * item.length;
  return {static_cast<int>(item.segments), static_cast<int>(item.length),
          static_cast<int>(elements), call.offsets};
}

struct RowOf {
  const int* owners;
  Divisor length;

  __host__ __device__ int operator()(unsigned i) const { return owners ? owners[i] : i / length; }
};

/// An iterator over `element(0)`, `element(1)`, ...
template <class Element>
auto computed(Element element) {
  return cuda::make_transform_iterator(cuda::counting_iterator<int>(0), element);
}

template <class T>
struct StoreTo {
  T* out;

  template <class Value>
  __host__ __device__ void operator()(int row, Value value) const {
    out[row] = static_cast<T>(value);
  }
};

/// Runs a CUB call, `call(temporary, bytes)`, with its temporary storage allocated beforehand.
template <class CubCall>
std::function<void()> with_storage(CubCall call) {
  std::size_t needed = 0;
  check(call(nullptr, needed));
  return [=, storage = device_array<char>(needed)] {
    std::size_t bytes = needed;
    check(call(storage.get(), bytes));
  };
}

template <class T>
struct Best {
  T value;
  int position;
};

struct Better {
  template <class T>
  __host__ __device__ Best<T> operator()(const Best<T>& a, const Best<T>& b) const {
    return b.value > a.value || (b.value == a.value && b.position < a.position) ? b : a;
  }
};

struct alignas(16) Run {
  int best, head, tail, sum;
};

struct JoinRuns {
  __host__ __device__ Run operator()(const Run& a, const Run& b) const {
    return {max(max(a.best, b.best), a.tail + b.head), max(a.head, a.sum + b.head),
            max(b.tail, a.tail + b.sum), a.sum + b.sum};
  }
};

/// Raw pointers, which are all that CUB vectorises.
template <class Algorithm, class T, class Accumulator = T, class Result = T>
Variants sum_of(const Call& call) {
  return Algorithm::reduce(rows_of(call), call.input<T>(), Plus(), Accumulator{},
                           StoreTo<Result>{call.output<Result>()});
}

template <class Algorithm, class T, class Wide = T>
Variants argmax_of(const Call& call) {
  constexpr int nowhere = cuda::std::numeric_limits<int>::max();
  const Rows rows = rows_of(call);
  const T* x = call.input<T>();
  auto* out = call.output<std::int64_t>();
  return Algorithm::reduce(
      rows, computed(SEGFOLD_LAMBDA(int i) {
        return Best<Wide>{static_cast<Wide>(x[i]), i};
      }),
      Better(), Best<Wide>{cuda::std::numeric_limits<Wide>::lowest(), nowhere},
      SEGFOLD_LAMBDA(int row, Best<Wide> best) {
        out[row] = best.position == nowhere ? -1 : best.position - rows.begin(row);
      });
}

template <class Algorithm>
Variants mss_of(const Call& call) {
  const int* x = call.input<int>();
  int* out = call.output<int>();
  const auto run_of = SEGFOLD_LAMBDA(int i) {
    const int gain = max(x[i], 0);
    return Run{gain, gain, gain, x[i]};
  };
  return Algorithm::reduce(
      rows_of(call), computed(run_of), JoinRuns(), Run{},
      SEGFOLD_LAMBDA(int row, Run run) { out[row] = run.best; });
}

template <class Algorithm>
Variants black_scholes_of(const Call& call) {
  const auto* rates = call.input<double>(0);
  const auto* volatilities = call.input<double>(1);
  const Rows rows = rows_of(call);
  const Divisor days(rows.length);
  const auto value = SEGFOLD_LAMBDA(unsigned i) {
    const int row = i / days;
    return option_value(rates[row], volatilities[row], i - row * rows.length, rows.length);
  };
  return Algorithm::reduce(rows, computed(value), Plus(), 0.0,
                           StoreTo<double>{call.output<double>()});
}

/// A dot product of each row, or a sparse matrix times a vector.
template <class Algorithm, bool Gathers>
Variants products_of(const Call& call) {
  const auto* x = call.input<float>(0);
  const auto* y = call.input<float>(Gathers ? 2 : 1);
  const auto* columns = call.input<int>(1);
  return Algorithm::reduce(
      rows_of(call), computed(SEGFOLD_LAMBDA(int i) { return x[i] * y[Gathers ? columns[i] : i]; }),
      Plus(), 0.0f, StoreTo<float>{call.output<float>()});
}

/// The cases over contiguous rows of 32-bit elements whose operator commutes.
template <class Algorithm>
Variants commutative_case(const Call& call) {
  const bool integers = call.type() == Type::i32;
  const Operator op = call.item.op;
  if (op == Operator::black_scholes) return black_scholes_of<Algorithm>(call);
  if (!integers && call.type() != Type::f32) return {};
  if (op == Operator::sum && (call.offsets || nest_of(call.item).rows == 1)) {
    return integers ? sum_of<Algorithm, int>(call) : sum_of<Algorithm, float>(call);
  }
  if (op == Operator::argmax) {
    return integers ? argmax_of<Algorithm, int>(call) : argmax_of<Algorithm, float>(call);
  }
  if (op == Operator::dot) return products_of<Algorithm, false>(call);
  if (op == Operator::spmv) return products_of<Algorithm, true>(call);
  return {};
}

/// The segment of each element, worked out before the timing as segfold's `Segments` are.
std::shared_ptr<int> owners_of(const Rows& rows);

}  // namespace segfold::bench

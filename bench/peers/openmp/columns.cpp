// Reductions whose accumulator is an array: columns, several sums at once, and bins.
#include <array>
#include <cmath>
#include <memory>

#include "bench/peers/openmp/loops.hpp"
#include "bench/workloads/pixel.hpp"

namespace segfold::bench::openmp {
namespace {

constexpr Index tile_columns = 2048;  // accumulators that stay in the first-level cache
constexpr Index wide_enough = 256;    // columns over which a vector loop's set-up is negligible

template <class T>
T fold_run(std::plus<> /*op*/, const T* x, Index count) {
  return sum_over(std::true_type{}, 0, count, [=](Index i) { return x[i]; });
}

template <class T>
T fold_run(std::multiplies<> /*op*/, const T* x, Index count) {
  T product = 1;
#pragma omp simd reduction(* : product)
  for (Index i = 0; i < count; ++i) product *= x[i];
  return product;
}

/// Reduces `rows` rows of `width` runs of `inner` elements, `pitch` elements apart, into `out`.
template <class T, class Op>
[[gnu::noinline]] void fold_tile(Op op, const T* x, Index rows, Index pitch, Index width,
                                 Index inner, T* __restrict out) {
  // Several narrow rows are taken as one wide one.
  const Index group = inner == 1 && pitch == width && width < wide_enough ? 64 : 1;
  Index done = 1;
  if (group > 1 && rows >= 16 * group) {
    std::vector<T> wide(group * width);
    fold_tile(op, x, rows / group, group * width, group * width, 1, wide.data());
    fold_tile(op, wide.data(), group, width, width, 1, out);
    done = rows / group * group;
  } else if (inner == 1) {
    std::copy_n(x, width, out);
  } else {
    for (Index c = 0; c < width; ++c) out[c] = fold_run(op, x + c * inner, inner);
  }
  for (Index r = done; r < rows; ++r) {
    const T* row = x + r * pitch;
    if (inner == 1) {
      for (Index c = 0; c < width; ++c) out[c] = op(out[c], row[c]);
    } else {
      for (Index c = 0; c < width; ++c) out[c] = op(out[c], fold_run(op, row + c * inner, inner));
    }
  }
}

template <class T, class Op>
void fold_nest(Op op, Nest nest, Schedule schedule, const T* x, T* out) {
  if (nest.rows == 1) {
    const auto fold = [=](Index, Index begin, Index end) {
      return fold_run(op, x + begin, end - begin);
    };
    reduce_rows({nest.columns, nest.inner}, schedule, fold, op,
                [=](Index row, T value) { out[row] = value; });
    return;
  }
  const Index pitch = nest.columns * nest.inner;
  const Index results = nest.outer * nest.columns;
  // Threads take whole rows into private results if those are small, and otherwise tiles.
  const Index pieces = nest.columns <= 8 * tile_columns && nest.rows >= 16 * thread_count()
                           ? pieces_for(nest.outer, schedule)
                           : 1;
  if (pieces > 1) {
    std::vector<T> partials(pieces * results);
    parallel_for(pieces * nest.outer, schedule, [=, partial = partials.data()](Index task) {
      const Index piece = task / nest.outer;
      const Index first = piece * nest.rows / pieces;
      std::vector<T> local(nest.columns);  // not in a cache line that another thread writes
      fold_tile(op, x + (task % nest.outer * nest.rows + first) * pitch,
                (piece + 1) * nest.rows / pieces - first, pitch, nest.columns, nest.inner,
                local.data());
      std::copy(local.begin(), local.end(), partial + task * nest.columns);
    });
    fold_tile(op, partials.data(), pieces, results, results, 1, out);
    return;
  }
  const Index tiles = (nest.columns + tile_columns - 1) / tile_columns;
  parallel_for(nest.outer * tiles, schedule, [=](Index task) {
    const Index outer = tiles == 1 ? task : task / tiles;
    const Index first = (task - outer * tiles) * tile_columns;
    fold_tile(op, x + outer * nest.rows * pitch + first * nest.inner, nest.rows, pitch,
              std::min(tile_columns, nest.columns - first), nest.inner,
              out + outer * nest.columns + first);
  });
}

template <class T>
Variants nest_of_type(const Call& call) {
  const auto with = [&](auto op) {
    return each_schedule(
        call, [op, nest = nest_of(call.item), x = call.input<T>(), out = call.output<T>()](
                  Schedule schedule) { fold_nest(op, nest, schedule, x, out); });
  };
  return call.item.op == Operator::sum ? with(std::plus()) : with(std::multiplies());
}

template <std::size_t Width>
std::array<float, Width> plus(std::array<float, Width> a, const std::array<float, Width>& b) {
  for (std::size_t j = 0; j < Width; ++j) a[j] += b[j];
  return a;
}

using TrackingSums = std::array<float, workloads::tracking_sums>;

TrackingSums track_row(const workloads::Pixel* row, Index width) {
  TrackingSums sums{};
  for (Index x = 0; x < width; ++x) {
    const workloads::Pixel& pixel = row[x];
    if (pixel.result < 1) {
      sums[29] += pixel.result == -4;
      sums[30] += pixel.result == -5;
      sums[31] += pixel.result > -4;
      continue;
    }
    sums[0] += pixel.error * pixel.error;
    int next = 7;
#pragma GCC unroll 6
    for (int i = 0; i < 6; ++i) {
      sums[1 + i] += pixel.error * pixel.jacobian[i];
#pragma GCC unroll 6
      for (int j = i; j < 6; ++j) sums[next++] += pixel.jacobian[i] * pixel.jacobian[j];
    }
    sums[28] += 1;
  }
  return sums;
}

/// Each thread has `Copies` sets of bins, so that equal keys in a row do not wait for each other.
template <int Copies, class T, class Value>
Variant private_bins(const int* keys, Index count, Value value, T* out, Index bins, Index threads) {
  const Index stride = bins + 16;  // a cache line between two threads' bins
  const auto memory = std::make_shared<std::vector<T>>(threads * Copies * stride);
  const Schedule schedule = threads == 1 ? Schedule::serial : Schedule::fixed;
  const auto run = [=] {
    T* all = memory->data();
    parallel_for(threads, schedule, [=](Index thread) {
      T* own = all + thread * Copies * stride;
      std::fill_n(own, Copies * stride, T{});
      Index i = thread * count / threads;
      const Index end = (thread + 1) * count / threads;
      for (; i + Copies <= end; i += Copies) {
        for (int copy = 0; copy < Copies; ++copy) {
          own[copy * stride + keys[i + copy]] += value(i + copy);
        }
      }
      for (; i < end; ++i) own[keys[i]] += value(i);
    });
    parallel_for((bins + tile_columns - 1) / tile_columns, schedule, [=](Index tile) {
      const Index first = tile * tile_columns;
      fold_tile(std::plus(), all + first, threads * Copies, stride,
                std::min(tile_columns, bins - first), 1, out + first);
    });
  };
  return {std::to_string(threads) + "x" + std::to_string(Copies) + " private bins", run};
}

template <class T, class Value>
Variants bins_of(const Call& call, Value value) {
  const auto* keys = call.input<int>();
  const Index count = call.item.inputs[0].size();
  const Index bins = call.item.segments;
  T* out = call.output<T>();
  Variants variants = {private_bins<1>(keys, count, value, out, bins, thread_count()),
                       private_bins<4>(keys, count, value, out, bins, thread_count())};
  // Sharing one set of bins can only win where private ones rival the input in size.
  if (bins * thread_count() * 4 > count) {
    const auto run = [=] {
      parallel_for(bins, Schedule::fixed, [=](Index bin) { out[bin] = 0; });
      parallel_for(count, Schedule::fixed, [=](Index i) {
#pragma omp atomic
        out[keys[i]] += value(i);
      });
    };
    variants.push_back({"atomic", run, std::is_integral_v<T>});
  }
  return variants;
}

}  // namespace

Variants reduce_nest(const Call& call) {
  return call.type() == Type::i32   ? nest_of_type<int>(call)
         : call.type() == Type::f32 ? nest_of_type<float>(call)
                                    : nest_of_type<double>(call);
}

Variants backprop(const Call& call) {
  constexpr int width = 16;
  using Sums = std::array<float, width>;
  const auto* weights = call.input<float>(0);
  const auto fold = [=, x = call.input<float>(1)](Index, Index begin, Index end) {
    Sums sums{};
    for (Index i = begin; i < end; ++i) {
#pragma omp simd
      for (int j = 0; j < width; ++j) sums[j] += weights[(i + 1) * width + j] * x[i];
    }
    return sums;
  };
  const auto store = [=, out = call.output<float>()](Index, const Sums& sums) {
    for (int j = 0; j < width; ++j) out[j] = 1 / (1 + std::exp(-(weights[j] + sums[j])));
  };
  return each_schedule(call, [=, length = call.item.length](Schedule schedule) {
    reduce_rows({1, length}, schedule, fold, plus<width>, store);
  });
}

Variants kfusion(const Call& call) {
  const Operand& image = call.item.inputs[0];
  const auto fold = [pixels = call.input<workloads::Pixel>(), width = image.extents[1],
                     pitch = image.pitch](Index, Index begin, Index end) {
    TrackingSums sums{};
    for (Index y = begin; y < end; ++y) sums = plus(sums, track_row(pixels + y * pitch, width));
    return sums;
  };
  const auto store = [out = call.output<float>()](Index, const TrackingSums& sums) {
    std::copy(sums.begin(), sums.end(), out);
  };
  return each_schedule(call, [=, height = image.extents[0]](Schedule schedule) {
    reduce_rows({1, height}, schedule, fold, plus<workloads::tracking_sums>, store);
  });
}

Variants vector_sum(const Call& call) {
  constexpr int width = 48;
  const auto body = [=, x = call.input<float>(), out = call.output<float>()](Index row, Index begin,
                                                                             Index end) {
    std::array<float, width> sums{};
    for (Index i = begin; i < end; ++i) {
#pragma omp simd
      for (int j = 0; j < width; ++j) sums[j] += x[i * width + j];
    }
    std::copy(sums.begin(), sums.end(), out + row * width);
  };
  return each_schedule(
      call, [=, rows = rows_of(call)](Schedule schedule) { for_rows(rows, schedule, body); });
}

Variants keyed(const Call& call) {
  if (call.item.op == Operator::count) return bins_of<int>(call, [](Index) { return 1; });
  const auto* x = call.input<float>(1);
  if (call.item.op == Operator::keyed_sum)
    return bins_of<float>(call, [=](Index i) { return x[i]; });
  return bins_of<float>(call, [=](Index i) { return if_kept(x[i]); });
}

}  // namespace segfold::bench::openmp

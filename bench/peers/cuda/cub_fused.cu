// CUB with maps fused through iterators, and several sums in one struct.
#include "bench/peers/cuda/cub.cuh"
#include "bench/workloads/pixel.hpp"

namespace segfold::bench {
namespace {

constexpr float infinity = cuda::std::numeric_limits<float>::infinity();

template <class T, int Count>
struct Sums {
  T at[Count];

  __host__ __device__ Sums operator+(Sums other) const {
    for (int i = 0; i < Count; ++i) other.at[i] += at[i];
    return other;
  }
};

/// Squares are taken about the row's first element, which keeps them from cancelling.
template <class T, class Real, class Result>
Variants variance(const Call& call) {
  using Moments = Sums<Real, 2>;
  const Rows rows = rows_of(call);
  const Divisor length(rows.length);
  const T* x = call.input<T>();
  Result* out = call.output<Result>();
  const auto moments = SEGFOLD_LAMBDA(unsigned i) {
    const Real shifted = static_cast<Real>(x[i]) - static_cast<Real>(x[i - i % length]);
    return Moments{{shifted, shifted * shifted}};
  };
  return CubFixed::reduce(
      rows, computed(moments), Plus(), Moments{}, SEGFOLD_LAMBDA(int row, Moments sums) {
        const Real mean = sums.at[0] / rows.length;
        out[row] = static_cast<Result>(sums.at[1] / rows.length - mean * mean);
      });
}

struct alignas(16) Summary {
  float low, high, sum, squares;

  __host__ __device__ Summary operator+(const Summary& other) const {
    return {fminf(low, other.low), fmaxf(high, other.high), sum + other.sum,
            squares + other.squares};
  }
};

Variants statistics(const Call& call) {
  const Rows rows = rows_of(call);
  const Divisor length(rows.length);
  const auto* x = call.input<float>();
  float *lows = call.output<float>(0), *highs = call.output<float>(1),
        *means = call.output<float>(2), *variances = call.output<float>(3);
  const auto summary = SEGFOLD_LAMBDA(unsigned i) {
    const float shifted = x[i] - x[i - i % length];
    return Summary{x[i], x[i], shifted, shifted * shifted};
  };
  return CubFixed::reduce(
      rows, computed(summary), Plus(), Summary{infinity, -infinity, 0, 0},
      SEGFOLD_LAMBDA(int row, Summary all) {
        const float shift = all.sum / rows.length;
        lows[row] = all.low;
        highs[row] = all.high;
        means[row] = x[row * rows.length] + shift;
        variances[row] = all.squares / rows.length - shift * shift;
      });
}

Variants backprop(const Call& call) {
  constexpr int width = 16;
  using Row = Sums<float, width>;
  const auto* weights = call.input<float>(0);
  const auto* x = call.input<float>(1);
  auto* out = call.output<float>();
  const auto terms = SEGFOLD_LAMBDA(int i) {
    Row row;
    for (int j = 0; j < width; j += 4) {
      const float4 four = *reinterpret_cast<const float4*>(weights + (i + 1) * width + j);
      row.at[j] = four.x * x[i], row.at[j + 1] = four.y * x[i], row.at[j + 2] = four.z * x[i],
      row.at[j + 3] = four.w * x[i];
    }
    return row;
  };
  return {
      {"flat", Cub::flat(
                   call.item.length, computed(terms), Plus(), Row{}, SEGFOLD_LAMBDA(int, Row sums) {
                     for (int j = 0; j < width; ++j)
                       out[j] = 1 / (1 + expf(-weights[j] - sums.at[j]));
                   })}};
}

struct alignas(16) AlignedPixel : workloads::Pixel {};

Variants kfusion(const Call& call) {
  using Tracking = Sums<float, workloads::tracking_sums>;
  const auto* pixels = call.input<AlignedPixel>();
  const Divisor width(call.item.inputs[0].extents[1]);
  const int pitch = call.item.inputs[0].pitch;
  auto* out = call.output<Tracking>();
  const auto terms = SEGFOLD_LAMBDA(unsigned at) {
    const AlignedPixel pixel = pixels[at / width * pitch + at % width];
    Tracking sums{};
    sums.at[28] = pixel.result >= 1;
    sums.at[29] = pixel.result == -4;
    sums.at[30] = pixel.result == -5;
    sums.at[31] = pixel.result > -4 && pixel.result < 1;
    if (pixel.result < 1) return sums;
    sums.at[0] = pixel.error * pixel.error;
    for (int i = 0, next = 7; i < 6; ++i) {
      sums.at[1 + i] = pixel.error * pixel.jacobian[i];
      for (int j = i; j < 6; ++j) sums.at[next++] = pixel.jacobian[i] * pixel.jacobian[j];
    }
    return sums;
  };
  return {{"flat", Cub::flat(call.item.length, computed(terms), Plus(), Tracking{},
                             StoreTo<Tracking>{out})}};
}

Variants heat(const Call& call) {
  const auto* before = call.input<double>(0);
  const auto* after = call.input<double>(1);
  const int side = call.item.inputs[0].extents[0];
  const Divisor interior(side - 2);
  const auto change = SEGFOLD_LAMBDA(unsigned i) {
    const int at = (i / interior + 1) * side + i % interior + 1;
    return fabs(before[at] - after[at]);
  };
  return {{"flat", Cub::flat((side - 2) * (side - 2), computed(change), cuda::maximum<>(), 0.0,
                             StoreTo<double>{call.output<double>()})}};
}

Variants nearest_centre(const Call& call) {
  const Rows rows = rows_of(call);
  const int count = call.item.inputs[1].extents[0];
  const auto* points = call.input<float>(0);
  const auto* centres = call.input<float>(1);
  auto* out = call.output<std::int64_t>();
  return {{"a thread for each point", for_each_index(
                                          rows.count, SEGFOLD_LAMBDA(int point) {
                                            Best<float> nearest{infinity, 0};
                                            for (int centre = 0; centre < count; ++centre) {
                                              float distance = 0;
                                              for (int i = 0; i < rows.length; ++i) {
                                                const float difference =
                                                    points[point * rows.length + i] -
                                                    centres[centre * rows.length + i];
                                                distance += difference * difference;
                                              }
                                              if (distance < nearest.value)
                                                nearest = {distance, centre};
                                            }
                                            out[point] = nearest.position;
                                          })}};
}

/// The largest element, and the sum of `exp(x - largest)`, in one pass.
struct alignas(8) Normaliser {
  float most, sum;

  __host__ __device__ Normaliser operator+(const Normaliser& other) const {
    const float scale = expf(-fabsf(most - other.most));
    return most > other.most ? Normaliser{most, sum + other.sum * scale}
                             : Normaliser{other.most, other.sum + sum * scale};
  }
};

Variants softmax(const Call& call) {
  const Rows rows = rows_of(call);
  const Divisor length(rows.length);
  const auto* x = call.input<float>();
  auto* y = call.output<float>();
  const auto memory = device_array<Normaliser>(rows.count);
  const auto owner_memory = rows.offsets ? owners_of(rows) : nullptr;
  Normaliser* normalisers = memory.get();
  const int* owners = owner_memory.get();
  const Variants reduce =
      Cub::reduce(rows, computed(SEGFOLD_LAMBDA(int i) {
                    return Normaliser{x[i], 1};
                  }),
                  Plus(), Normaliser{cuda::std::numeric_limits<float>::lowest(), 0},
                  StoreTo<Normaliser>{normalisers});
  const auto divide = for_each_index(
      rows.elements, SEGFOLD_LAMBDA(unsigned i) {
        const Normaliser row = normalisers[owners ? owners[i] : i / length];
        y[i] = expf(x[i] - row.most) / row.sum;
      });
  return {{"reduce, then map",
           [memory, owner_memory, run = in_turn({reduce[0].run, divide})] { run(); }}};
}

Variants rms_norm(const Call& call) {
  const Rows rows = rows_of(call);
  const Divisor length(rows.length);
  const auto* x = call.input<float>(0);
  const auto* gains = call.input<float>(1);
  auto* y = call.output<float>();
  const auto memory = device_array<float>(rows.count);
  float* scales = memory.get();
  const auto reduce = Cub::fixed(
      rows, computed(SEGFOLD_LAMBDA(int i) { return x[i] * x[i]; }), Plus(), 0.0f,
      SEGFOLD_LAMBDA(int row, float squares) {
        scales[row] = 1 / sqrtf(squares / rows.length + 1e-6f);
      });
  const auto scale = for_each_index(
      rows.elements,
      SEGFOLD_LAMBDA(unsigned i) { y[i] = x[i] * scales[i / length] * gains[i % length]; });
  return {{"reduce, then map", [memory, run = in_turn({reduce, scale})] { run(); }}};
}

Variants vector_sum(const Call& call) {
  constexpr int width = 48;
  const int* offsets = call.offsets;
  const auto* x = call.input<float>();
  auto* out = call.output<float>();
  return {{"a thread for each result", for_each_index(
                                           call.item.segments * width, SEGFOLD_LAMBDA(int result) {
                                             float sum = 0;
                                             for (int i = offsets[result / width],
                                                      end = offsets[result / width + 1];
                                                  i < end; ++i)
                                               sum += x[i * width + result % width];
                                             out[result] = sum;
                                           })}};
}

}  // namespace

Variants cub_fused(const Call& call) {
  const Type type = call.type();
  switch (call.item.op) {
    case Operator::variance:
      return type == Type::u8    ? variance<std::uint8_t, float, double>(call)
             : type == Type::f16 ? variance<__half, float, __half>(call)
             : type == Type::f32 ? variance<float, float, float>(call)
                                 : variance<double, double, double>(call);
    case Operator::statistics: return statistics(call);
    case Operator::backprop: return backprop(call);
    case Operator::kfusion: return kfusion(call);
    case Operator::heat: return heat(call);
    case Operator::nearest_centre: return nearest_centre(call);
    case Operator::softmax: return softmax(call);
    case Operator::rms_norm: return rms_norm(call);
    case Operator::vector_sum: return vector_sum(call);
    default: return {};
  }
}

}  // namespace segfold::bench

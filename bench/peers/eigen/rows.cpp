// Eigen's Tensor module has no ragged or keyed reduction, and no operator that does not commute.
#include <tbb/info.h>

#include <memory>
#include <string>

#include "bench/peers/eigen/tensors.hpp"
#include "bench/peers/option_value.hpp"

namespace segfold::bench {
namespace eigen {
namespace {

using One = Eigen::type2index<1>;

/// Each entry of a vector repeated along a row.
template <class Vector>
auto along_rows(const Vector& vector, Index rows, Index length) {
  Eigen::IndexList<Index, One> column;
  column.set(0, rows);
  Eigen::IndexList<One, Index> repeats;
  repeats.set(1, length);
  return vector.reshape(column).broadcast(repeats);
}

/// A vector repeated as every row.
template <class Vector>
auto as_rows(const Vector& vector, Index rows, Index length) {
  Eigen::IndexList<One, Index> row;
  row.set(1, length);
  Eigen::IndexList<Index, One> repeats;
  repeats.set(0, rows);
  return vector.reshape(row).broadcast(repeats);
}

/// `run(x, per_row, rows, length)`, where `x` is the first input and `per_row` a temporary.
template <class T, class Temporary = T, class Run>
Variants on_rows(const Call& call, Run run) {
  const Index rows = call.item.segments;
  const auto memory = std::make_shared_for_overwrite<Temporary[]>(rows);
  return only([=, length = call.item.length, x = call.input<T>()] {
    run(tensor(x, rows, length), tensor(memory.get(), rows), rows, length);
  });
}

template <class T>
Variants argmax(const Call& call) {
  return on_rows<T>(call, [out = call.output<Index>()](auto x, auto, Index rows, Index length) {
    if (rows == 1) return assign(tensor(out), tensor(x.data(), length).argmax());
    assign(tensor(out, rows), x.argmax(1));
  });
}

template <class T, class Real, class Result>
Variants variance(const Call& call) {
  return on_rows<T, Real>(
      call, [out = call.output<Result>()](auto x, auto mean, Index rows, Index length) {
        const auto wide = x.template cast<Real>();
        assign(mean, wide.sum(Over<1>()) / static_cast<Real>(length));
        const auto squares = (wide - along_rows(mean, rows, length)).square();
        assign(tensor(out, rows),
               (squares.sum(Over<1>()) / static_cast<Real>(length)).template cast<Result>());
      });
}

Variants statistics(const Call& call) {
  return on_rows<float>(call, [call](auto x, auto, Index rows, Index length) {
    const auto result = [&](int index) { return tensor(call.output<float>(index), rows); };
    const auto mean = result(2);
    assign(result(0), x.minimum(Over<1>()));
    assign(result(1), x.maximum(Over<1>()));
    assign(mean, x.sum(Over<1>()) / static_cast<float>(length));
    assign(result(3), (x - along_rows(mean, rows, length)).square().sum(Over<1>()) /
                          static_cast<float>(length));
  });
}

Variants dot(const Call& call) {
  return on_rows<float>(call, [call](auto x, auto, Index rows, Index length) {
    assign(tensor(call.output<float>(), rows),
           (x * tensor(call.input<float>(1), rows, length)).sum(Over<1>()));
  });
}

Variants softmax(const Call& call) {
  return on_rows<float>(call, [call](auto x, auto per_row, Index rows, Index length) {
    const auto y = tensor(call.output<float>(), rows, length);
    assign(per_row, x.maximum(Over<1>()));
    assign(y, (x - along_rows(per_row, rows, length)).exp());
    assign(per_row, y.sum(Over<1>()).inverse());
    assign(y, y * along_rows(per_row, rows, length));
  });
}

Variants rms_norm(const Call& call) {
  return on_rows<float>(call, [call](auto x, auto scale, Index rows, Index length) {
    const auto gains = tensor(call.input<float>(1), length);
    assign(scale, (x.square().sum(Over<1>()) / static_cast<float>(length) + 1e-6f).rsqrt());
    assign(tensor(call.output<float>(), rows, length),
           x * along_rows(scale, rows, length) * as_rows(gains, rows, length));
  });
}

/// Eigen's expressions would work out each shared term again, so the term is one function.
Variants black_scholes(const Call& call) {
  return only([call, rows = call.item.segments, days = call.item.length] {
    const auto* rates = call.input<double>(0);
    const auto* volatilities = call.input<double>(1);
    const auto values = tensor(rates, rows, days).generate([=](const Eigen::array<Index, 2>& at) {
      return option_value(rates[at[0]], volatilities[at[0]], at[1], days);
    });
    assign(tensor(call.output<double>(), rows), values.sum(Over<1>()));
  });
}

Variants heat(const Call& call) {
  return only([call, side = call.item.inputs[0].extents[0]] {
    const auto change =
        tensor(call.input<double>(0), side, side) - tensor(call.input<double>(1), side, side);
    const Eigen::array<Index, 2> corner = {1, 1}, extents = {side - 2, side - 2};
    assign(tensor(call.output<double>()), change.slice(corner, extents).abs().maximum());
  });
}

Variants backprop(const Call& call) {
  return only([call, width = call.item.segments, length = call.item.length] {
    const auto* weights = call.input<float>(0);
    const Eigen::array<Eigen::IndexPair<Index>, 1> paired = {{{0, 0}}};
    const auto x = tensor(call.input<float>(1), length);
    const auto terms = tensor(weights + width, length, width);
    assign(tensor(call.output<float>(), width),
           (x.contract(terms, paired) + tensor(weights, width)).sigmoid());
  });
}

Variants nearest_centre(const Call& call) {
  const Index count = call.item.inputs[1].extents[0];
  return on_rows<float>(call, [=](auto points, auto, Index rows, Index length) {
    const auto centres = tensor(call.input<float>(1), count, length);
    const Eigen::array<Eigen::IndexPair<Index>, 1> paired = {{{1, 1}}};
    const Eigen::Tensor<float, 1, Eigen::RowMajor> halves = centres.square().sum(Over<1>()) * 0.5f;
    assign(tensor(call.output<Index>(), rows),
           (as_rows(halves, rows, count) - points.contract(centres, paired)).argmin(1));
  });
}

}  // namespace

const Eigen::ThreadPoolDevice& pool() {
  static Eigen::ThreadPool threads(tbb::info::default_concurrency());
  static const Eigen::ThreadPoolDevice device(&threads, threads.NumThreads());
  return device;
}

}  // namespace eigen

Variants eigen_peer(const Call& call) {
  using namespace eigen;
  if (call.offsets != nullptr) return {};
  const Type type = call.type();
  switch (call.item.op) {
    case Operator::sum:
    case Operator::product: return reduce_nest(call);
    case Operator::argmax:
      return type == Type::u8    ? argmax<std::uint8_t>(call)
             : type == Type::i32 ? argmax<int>(call)
             : type == Type::f16 ? argmax<Eigen::half>(call)
             : type == Type::f32 ? argmax<float>(call)
                                 : argmax<double>(call);
    case Operator::variance:
      return type == Type::u8    ? variance<std::uint8_t, float, double>(call)
             : type == Type::f16 ? variance<Eigen::half, float, Eigen::half>(call)
             : type == Type::f32 ? variance<float, float, float>(call)
                                 : variance<double, double, double>(call);
    case Operator::statistics: return statistics(call);
    case Operator::dot: return dot(call);
    case Operator::softmax: return softmax(call);
    case Operator::rms_norm: return rms_norm(call);
    case Operator::black_scholes: return black_scholes(call);
    case Operator::heat: return heat(call);
    case Operator::backprop: return backprop(call);
    case Operator::nearest_centre: return nearest_centre(call);
    default: return {};
  }
}

std::string eigen_version() {
  return std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION) + "." +
         std::to_string(EIGEN_MINOR_VERSION) + ", " + std::to_string(eigen::pool().numThreads()) +
         " threads";
}

}  // namespace segfold::bench

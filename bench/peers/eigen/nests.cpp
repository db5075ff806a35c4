// Sums and products along any axes.
#include "bench/peers/eigen/tensors.hpp"

namespace segfold::bench::eigen {
namespace {

template <class T, class Reducer>
Variants reduce_with(const Call& call, Reducer reducer) {
  return only([=, nest = nest_of(call.item), x = call.input<T>(), out = call.output<T>()] {
    const auto [outer, rows, columns, inner] = nest;
    if (outer * columns == 1) {
      assign(tensor(out), tensor(x, rows * inner).reduce(Over<0>(), reducer));
    } else if (rows == 1) {
      assign(tensor(out, columns), tensor(x, columns, inner).reduce(Over<1>(), reducer));
    } else if (inner == 1 && outer == 1) {
      assign(tensor(out, columns), tensor(x, rows, columns).reduce(Over<0>(), reducer));
    } else if (inner == 1) {
      assign(tensor(out, outer, columns),
             tensor(x, outer, rows, columns).reduce(Over<1>(), reducer));
    } else {
      assign(tensor(out, columns), tensor(x, rows, columns, inner).reduce(Over<0, 2>(), reducer));
    }
  });
}

template <class T>
Variants reduce_type(const Call& call) {
  if (call.item.op == Operator::sum) return reduce_with<T>(call, Eigen::internal::SumReducer<T>());
  return reduce_with<T>(call, Eigen::internal::ProdReducer<T>());
}

template <class T, class Wide, class Result>
Variants widened_sum(const Call& call) {
  return only([rows = call.item.segments, length = call.item.length, x = call.input<T>(),
               out = call.output<Result>()] {
    assign(tensor(out, rows),
           tensor(x, rows, length).template cast<Wide>().sum(Over<1>()).template cast<Result>());
  });
}

}  // namespace

Variants reduce_nest(const Call& call) {
  switch (call.type()) {
    case Type::u8: return widened_sum<std::uint8_t, int, std::uint64_t>(call);
    case Type::f16: return widened_sum<Eigen::half, float, Eigen::half>(call);
    case Type::i32: return reduce_type<int>(call);
    case Type::f32: return reduce_type<float>(call);
    default: return reduce_type<double>(call);
  }
}

}  // namespace segfold::bench::eigen

// What the Eigen peer's cases share.
#pragma once

#define EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>

#include "bench/peers/peer.hpp"

namespace segfold::bench::eigen {

using Eigen::Index;

const Eigen::ThreadPoolDevice& pool();

template <class T, class... Extents>
auto tensor(T* data, Extents... extents) {
  using Plain = Eigen::Tensor<std::remove_const_t<T>, sizeof...(Extents), Eigen::RowMajor>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  return Eigen::TensorMap<Mapped>(data, Eigen::array<Index, sizeof...(Extents)>{extents...});
}

/// Axes named at compile time, which Eigen needs in order to vectorise a reduction.
template <Index... Axis>
using Over = Eigen::IndexList<Eigen::type2index<Axis>...>;

/// `out = expression`, on the pool.
template <class Out, class Expression>
void assign(Out out, const Expression& expression) {
  out.device(pool()) = expression;
}

template <class Run>
Variants only(Run run) {
  return {{"tensor", run}};
}

Variants reduce_nest(const Call& call);

}  // namespace segfold::bench::eigen

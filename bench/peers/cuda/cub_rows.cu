// CUB on rows of every type, and along other axes.
#include <cub/version.cuh>

#include "bench/peers/cuda/cub.cuh"

namespace segfold::bench {
namespace {

template <class T, class Op>
Variants reduce_nest(const Call& call, Op op, T identity) {
  const Nest nest = nest_of(call.item);
  const Rows rows = rows_of(call);
  const T* x = call.input<T>();
  const StoreTo<T> store{call.output<T>()};
  if (nest.rows == 1) {
    return {{"rows", rows.count == 1 ? Cub::flat(rows.length, x, op, identity, store)
                                     : Cub::fixed(rows, x, op, identity, store)}};
  }
  const Divisor length(rows.length), columns(nest.columns), inner(nest.inner);
  const int pitch = nest.columns * nest.inner, reduced_rows = nest.rows, run = nest.inner;
  const auto element = SEGFOLD_LAMBDA(unsigned result, unsigned i) {
    return x[(result / columns * reduced_rows + i / inner) * pitch + result % columns * run +
             i % inner];
  };
  Variants variants = CubFixed::reduce(
      rows, computed(SEGFOLD_LAMBDA(unsigned i) { return element(i / length, i % length); }), op,
      identity, store);
  // Coalesced, where there are results enough to fill the card.
  if (nest.inner == 1 && rows.count >= 1 << 12) {
    variants.push_back({"a thread for each result",
                        for_each_index(
                            rows.count, SEGFOLD_LAMBDA(unsigned result) {
                              const T* column =
                                  x + result / columns * reduced_rows * pitch + result % columns;
                              T total = identity;
#pragma unroll 8
                              for (int i = 0; i < reduced_rows; ++i)
                                total = op(total, column[i * pitch]);
                              store(result, total);
                            })});
  }
  return variants;
}

template <class T>
Variants reduce_nest(const Call& call) {
  if (call.item.op == Operator::sum) return reduce_nest<T>(call, Plus(), 0);
  return reduce_nest<T>(call, cuda::std::multiplies<>(), 1);
}

Variants half_sum(const Call& call) {
  const auto* x = call.input<__half>();
  return CubFixed::reduce(rows_of(call),
                          computed(SEGFOLD_LAMBDA(int i) { return static_cast<float>(x[i]); }),
                          Plus(), 0.0f, StoreTo<__half>{call.output<__half>()});
}

}  // namespace

Variants cub_peer(const Call& call) {
  if (call.item.family == "scan" || call.item.family == "filter") return cub_series(call);
  if (call.item.family == "order" || call.item.family == "groups") return cub_order(call);
  if (Variants variants = commutative_case<Cub>(call); !variants.empty()) return variants;
  const Type type = call.type();
  switch (call.item.op) {
    case Operator::sum:
    case Operator::product:
      return type == Type::u8    ? sum_of<CubFixed, std::uint8_t, unsigned, std::uint64_t>(call)
             : type == Type::f16 ? half_sum(call)
             : type == Type::i32 ? reduce_nest<int>(call)
             : type == Type::f32 ? reduce_nest<float>(call)
                                 : reduce_nest<double>(call);
    case Operator::argmax:
      return type == Type::u8    ? argmax_of<CubFixed, std::uint8_t, int>(call)
             : type == Type::f16 ? argmax_of<CubFixed, __half, float>(call)
                                 : argmax_of<CubFixed, double>(call);
    case Operator::count:
    case Operator::keyed_sum: return cub_keyed(call);
    default: return cub_fused(call);
  }
}

std::string cccl_version() {
  return "CCCL " + std::to_string(CUB_MAJOR_VERSION) + "." + std::to_string(CUB_MINOR_VERSION) +
         "." + std::to_string(CUB_SUBMINOR_VERSION);
}

}  // namespace segfold::bench

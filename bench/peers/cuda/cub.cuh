#pragma once

#include <cub/device/device_for.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>

#include "bench/peers/cuda/reductions.cuh"

namespace segfold::bench {

/// CUB's reductions, which need an operator that commutes.
struct Cub {
  template <class Elements, class Op, class State, class Store>
  static std::function<void()> flat(int count, Elements elements, Op op, State identity,
                                    Store store) {
    return with_storage([=](void* storage, std::size_t& bytes) {
      return cub::DeviceReduce::Reduce(storage, bytes, elements,
                                       cuda::make_tabulate_output_iterator(store), count, op,
                                       identity);
    });
  }

  template <class Elements, class Op, class State, class Store>
  static std::function<void()> fixed(Rows rows, Elements elements, Op op, State identity,
                                     Store store) {
    return with_storage([=](void* storage, std::size_t& bytes) {
      return cub::DeviceSegmentedReduce::Reduce(storage, bytes, elements,
                                                cuda::make_tabulate_output_iterator(store),
                                                rows.count, rows.length, op, identity);
    });
  }

  template <class Elements, class Op, class State, class Store>
  static std::function<void()> ragged(Rows rows, Elements elements, Op op, State identity,
                                      Store store) {
    return with_storage([=](void* storage, std::size_t& bytes) {
      return cub::DeviceSegmentedReduce::Reduce(
          storage, bytes, elements, cuda::make_tabulate_output_iterator(store), rows.count,
          rows.offsets, rows.offsets + 1, op, identity);
    });
  }

  template <class... Rest>
  static Variants reduce(Rows rows, Rest... rest) {
    if (rows.offsets) return {{"segmented", ragged(rows, rest...)}};
    if (rows.count == 1) return {{"flat", flat(rows.length, rest...)}};
    return {{"fixed-size segmented", fixed(rows, rest...)}};
  }
};

/// Compiles fewer kernels, for the cases that have several rows of one length.
struct CubFixed {
  template <class... Rest>
  static Variants reduce(Rows rows, Rest... rest) {
    return {{"fixed-size segmented", Cub::fixed(rows, rest...)}};
  }
};

template <class Body>
std::function<void()> for_each_index(int count, Body body) {
  return [=] { check(cub::DeviceFor::Bulk(count, body)); };
}

inline std::function<void()> in_turn(std::vector<std::function<void()>> steps) {
  return [=] {
    for (const auto& step : steps) step();
  };
}

Variants cub_fused(const Call& call);
Variants cub_keyed(const Call& call);
Variants cub_series(const Call& call);
Variants cub_order(const Call& call);

}  // namespace segfold::bench

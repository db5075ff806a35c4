// CUB by unsorted keys: its histogram, plain atomics, and a sort.
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

#include <bit>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "bench/peers/cuda/cub.cuh"

namespace segfold::bench {
namespace {

/// Adds `values[i]`, or 1 without values.
template <class T>
Variant atomics(const int* keys, const T* values, int count, T* out, int bins) {
  const auto add = for_each_index(
      count, [=] __device__(int i) { atomicAdd(out + keys[i], values ? values[i] : 1); });
  const auto clear = [=] { check(cudaMemsetAsync(out, 0, bins * sizeof(T))); };
  return {"atomics", in_turn({clear, add}), std::is_integral_v<T>};
}

Variants counts(const int* keys, int count, int* out, int bins) {
  // Past this, a private copy of the bins for each block takes gigabytes.
  constexpr int most_private_bins = 1 << 17;
  Variants variants = {atomics<int>(keys, nullptr, count, out, bins)};
  if (bins <= most_private_bins) {
    variants.push_back({"histogram", with_storage([=](void* storage, std::size_t& bytes) {
                          return cub::DeviceHistogram::HistogramEven(storage, bytes, keys, out,
                                                                     bins + 1, 0, bins, count);
                        })});
  }
  return variants;
}

/// After the sort, a reduction by key suits any run lengths, but only a segmented one gives the
/// same bits on every run.
Variants sums(const int* keys, const float* values, int count, float* out, int bins) {
  const auto key_memory = device_array<int>(count + 2 * (bins + 1));
  const auto value_memory = device_array<float>(count + bins);
  int* sorted_keys = key_memory.get();
  int* offsets = sorted_keys + count;
  int* distinct_keys = offsets + bins + 1;
  int* distinct_count = distinct_keys + bins;
  float* sorted_values = value_memory.get();
  float* totals = sorted_values + count;

  const auto sort = with_storage(
      [=, key_memory = key_memory, value_memory = value_memory](void* storage, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, sorted_keys, values,
                                               sorted_values, count, 0, std::bit_width(bins - 1u));
      });
  const auto find_offsets = [=] {
    const cuda::counting_iterator<int> first(0);
    thrust::lower_bound(thrust::cuda::par_nosync, sorted_keys, sorted_keys + count, first,
                        first + bins + 1, offsets);
  };
  const auto segmented =
      Cub::ragged(Rows{bins, 0, count, offsets}, sorted_values, Plus(), 0.0f, StoreTo<float>{out});
  const auto by_key = with_storage([=](void* storage, std::size_t& bytes) {
    return cub::DeviceReduce::ReduceByKey(storage, bytes, sorted_keys, distinct_keys, sorted_values,
                                          totals, distinct_count, Plus(), count);
  });
  const auto clear = [=] { check(cudaMemsetAsync(out, 0, bins * sizeof(float))); };
  const auto scatter = for_each_index(
      bins, SEGFOLD_LAMBDA(int run) {
        if (run < *distinct_count) out[distinct_keys[run]] = totals[run];
      });
  return {atomics(keys, values, count, out, bins),
          {"sort, then segmented", in_turn({sort, find_offsets, segmented})},
          {"sort, then by key", in_turn({sort, by_key, clear, scatter}), false}};
}

}  // namespace

Variants cub_keyed(const Call& call) {
  const int count = call.item.inputs[0].size();
  const int bins = call.item.segments;
  if (call.item.op == Operator::count)
    return counts(call.input<int>(), count, call.output<int>(), bins);
  return sums(call.input<int>(0), call.input<float>(1), count, call.output<float>(), bins);
}

}  // namespace segfold::bench

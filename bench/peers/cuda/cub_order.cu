// CUB's sorts, and what a user would build on them.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "bench/peers/cuda/cub.cuh"

namespace segfold::bench {
namespace {

std::function<void()> sort_rows(Rows rows, const float* x, float* out) {
  const auto begins = computed(SEGFOLD_LAMBDA(int row) { return rows.begin(row); });
  return with_storage([=](void* storage, std::size_t& bytes) {
    return rows.count == 1
               ? cub::DeviceRadixSort::SortKeys(storage, bytes, x, out, rows.elements)
               : cub::DeviceSegmentedSort::SortKeys(storage, bytes, x, out, rows.elements,
                                                    rows.count, begins, begins + 1);
  });
}

/// The top `k` of each row, or with no `k` its median.
Variants sort_and_pick(Rows rows, const float* x, int k, float* out) {
  const auto memory = device_array<float>(rows.elements);
  const float* sorted = memory.get();
  const auto pick = for_each_index(
      rows.count * std::max(k, 1), SEGFOLD_LAMBDA(int i) {
        const int row = k > 0 ? i / k : i;
        const float* own = sorted + rows.begin(row);
        const int count = rows.begin(row + 1) - rows.begin(row);
        out[i] = k > 0       ? (i % k < count ? own[count - 1 - i % k] : -INFINITY)
                 : count > 0 ? (own[(count - 1) / 2] + own[count / 2]) / 2
                             : NAN;
      });
  return {{"sort, then pick",
           [memory, run = in_turn({sort_rows(rows, x, memory.get()), pick})] { run(); }}};
}

Variants group_sum(const Call& call) {
  const auto count = static_cast<int>(call.item.inputs[0].size());
  const auto keys = device_array<std::int64_t>(count);
  const auto values = device_array<float>(count);
  const auto groups = device_array<int>(1);
  const auto sort = with_storage([=, given = call.input<std::int64_t>(0), x = call.input<float>(1)](
                                     void* storage, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(storage, bytes, given, keys.get(), x, values.get(),
                                           count);
  });
  const auto reduce =
      with_storage([=, ids = call.output<std::int64_t>(0), sums = call.output<float>(1)](
                       void* storage, std::size_t& bytes) {
        return cub::DeviceReduce::ReduceByKey(storage, bytes, keys.get(), ids, values.get(), sums,
                                              groups.get(), Plus(), count);
      });
  return {{"sort, then reduce by key", in_turn({sort, reduce}), false}};
}

}  // namespace

Variants cub_order(const Call& call) {
  if (call.item.op == Operator::group_sum) return group_sum(call);
  const auto* x = call.input<float>();
  auto* out = call.output<float>();
  if (call.item.op == Operator::sort) return {{"sort", sort_rows(rows_of(call), x, out)}};
  const auto k = call.item.op == Operator::top_k ? call.item.outputs[0].extents[1] : 0;
  return sort_and_pick(rows_of(call), x, static_cast<int>(k), out);
}

}  // namespace segfold::bench

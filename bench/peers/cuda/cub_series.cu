// CUB's scans and selection, and its reductions under a mask.
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "bench/peers/cuda/cub.cuh"
#include "bench/workloads/constants.hpp"

namespace segfold::bench {
namespace {

struct IsKept {
  __host__ __device__ bool operator()(float x) const { return fabsf(x) > workloads::threshold; }
};

/// `results` is an iterator. Rows are told apart by a key for each element.
template <class Elements, class Results, class Op>
Variants scan_of(Rows rows, Elements elements, Results results, Op op) {
  if (rows.count == 1) {
    return {{"scan", with_storage([=](void* storage, std::size_t& bytes) {
               return cub::DeviceScan::InclusiveScan(storage, bytes, elements, results, op,
                                                     rows.elements);
             })}};
  }
  const auto owners = rows.offsets ? owners_of(rows) : nullptr;
  const RowOf row_of{owners.get(), Divisor(rows.length)};
  return {{"scan by key", with_storage([=, owners = owners](void* storage, std::size_t& bytes) {
             return cub::DeviceScan::InclusiveScanByKey(storage, bytes, computed(row_of), elements,
                                                        results, op, rows.elements);
           })}};
}

/// Pairs (factor, offset) stand for the maps y -> factor * y + offset.
struct Compose {
  __host__ __device__ float2 operator()(float2 a, float2 b) const {
    return {a.x * b.x, a.y * b.x + b.y};
  }
};

Variants ema(Rows rows, const float* x, float* out) {
  const auto step = SEGFOLD_LAMBDA(int i) {
    return float2{workloads::decay, workloads::gain * x[i]};
  };
  const auto store = SEGFOLD_LAMBDA(int i, float2 map) { out[i] = map.y; };
  return scan_of(rows, computed(step), cuda::make_tabulate_output_iterator(store), Compose());
}

Variants drawdown(Rows rows, const float* x, float* out) {
  const auto memory = device_array<float>(rows.elements);
  float* peaks = memory.get();
  const auto scan = scan_of(rows, x, peaks, cuda::maximum<>()).front().run;
  const auto falls = computed(SEGFOLD_LAMBDA(int i) { return peaks[i] - x[i]; });
  const auto deepest = Cub::reduce(rows, falls, cuda::maximum<>(), 0.0f, StoreTo<float>{out});
  return {{"scan, then reduce", [memory, run = in_turn({scan, deepest.front().run})] { run(); }}};
}

/// Ragged rows keep their order, so their values are those of the flat filter.
Variants filter(Rows rows, const float* x, float* out, std::int64_t* ends) {
  const auto select = with_storage([=](void* storage, std::size_t& bytes) {
    return cub::DeviceSelect::If(storage, bytes, x, out, ends + (rows.offsets ? rows.count : 0),
                                 rows.elements, IsKept());
  });
  if (!rows.offsets) return {{"select", select}};
  const auto counts = device_array<int>(rows.count);
  const auto flags = computed(SEGFOLD_LAMBDA(int i) { return int{IsKept()(x[i])}; });
  const auto count = Cub::ragged(rows, flags, Plus(), 0, StoreTo<int>{counts.get()});
  const auto offsets = with_storage([=](void* storage, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(storage, bytes, counts.get(), ends, rows.count);
  });
  return {{"count, scan and select", in_turn({count, offsets, select})}};
}

struct Total {
  float sum;
  int count;

  __host__ __device__ Total operator+(Total other) const {
    return {sum + other.sum, count + other.count};
  }
};

Variants masked_sum(Rows rows, const float* x, float* out) {
  const auto terms = computed(SEGFOLD_LAMBDA(int i) { return IsKept()(x[i]) ? x[i] : 0; });
  return Cub::reduce(rows, terms, Plus(), 0.0f, StoreTo<float>{out});
}

Variants masked_mean(Rows rows, const float* x, float* out) {
  const auto terms = computed(SEGFOLD_LAMBDA(int i) {
    return IsKept()(x[i]) ? Total{x[i], 1} : Total{};
  });
  return Cub::reduce(
      rows, terms, Plus(), Total{},
      SEGFOLD_LAMBDA(int row, Total total) { out[row] = total.sum / total.count; });
}

}  // namespace

Variants cub_series(const Call& call) {
  const Rows rows = rows_of(call);
  const auto* x = call.input<float>();
  auto* out = call.output<float>();
  switch (call.item.op) {
    case Operator::running_sum:
      return call.item.along_columns() ? Variants{} : scan_of(rows, x, out, Plus());
    case Operator::running_max: return scan_of(rows, x, out, cuda::maximum<>());
    case Operator::ema: return ema(rows, x, out);
    case Operator::drawdown: return drawdown(rows, x, out);
    case Operator::filter: return filter(rows, x, out, call.output<std::int64_t>(1));
    case Operator::masked_sum: return masked_sum(rows, x, out);
    case Operator::masked_mean: return masked_mean(rows, x, out);
    default: return {};
  }
}

}  // namespace segfold::bench

// The peers that find segments by a key for each element: Thrust's reduction, and CUB's scan.
// Both keep the order of operands.
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>

#include <cub/device/device_for.cuh>
#include <cub/device/device_scan.cuh>
#include <map>

#include "bench/peers/cuda/reductions.cuh"

namespace segfold::bench {
namespace {

/// Keeps Thrust's temporaries from one call to the next.
class KeepingAllocator {
 public:
  using value_type = char;

  char* allocate(std::ptrdiff_t bytes) {
    std::shared_ptr<char>& block = blocks_[{in_use_++, bytes}];
    if (!block) block = device_array<char>(bytes);
    return block.get();
  }
  void deallocate(char* /*memory*/, std::size_t /*bytes*/) { --in_use_; }

 private:
  int in_use_ = 0;
  std::map<std::pair<int, std::ptrdiff_t>, std::shared_ptr<char>> blocks_;
};

struct HasElements {
  const int* offsets;

  __host__ __device__ bool operator()(int row) const { return offsets[row] < offsets[row + 1]; }
};

/// Keys say nothing of empty segments, so if there are any they take a pass of their own.
struct Keys {
  explicit Keys(const Rows& segments)
      : rows(segments), row_of{nullptr, Divisor(std::max(rows.length, 1))} {
    if (!rows.offsets) return;
    owners = owners_of(rows);
    row_of.owners = owners.get();
    filled = device_array<int>(rows.count);
    const cuda::counting_iterator<int> first(0);
    const int* end = thrust::copy_if(thrust::device, first, first + rows.count, filled.get(),
                                     HasElements{rows.offsets});
    some_empty = end - filled.get() < rows.count;
  }

  template <class State, class Store>
  void store_empty(State identity, Store store) const {
    if (!some_empty) return;
    const HasElements has_elements{rows.offsets};
    check(cub::DeviceFor::Bulk(
        rows.count, SEGFOLD_LAMBDA(int row) {
          if (!has_elements(row)) store(row, identity);
        }));
  }

  Rows rows;
  RowOf row_of;
  std::shared_ptr<int> owners;
  std::shared_ptr<int> filled;
  bool some_empty = false;
};

struct ReduceByKey {
  template <class Elements, class Op, class State, class Store>
  static Variants reduce(Rows rows, Elements elements, Op op, State identity, Store store) {
    const Keys keys(rows);
    const int* filled = keys.filled.get();
    const auto results = cuda::make_tabulate_output_iterator(
        SEGFOLD_LAMBDA(int run, State state) { store(filled ? filled[run] : run, state); });
    const auto run = [=, allocator = std::make_shared<KeepingAllocator>()] {
      keys.store_empty(identity, store);
      const auto first = computed(keys.row_of);
      thrust::reduce_by_key(thrust::cuda::par_nosync(*allocator), first, first + rows.elements,
                            elements, cuda::make_discard_iterator(), results,
                            cuda::std::equal_to<>(), op);
    };
    return {{"reduce_by_key", run}};
  }
};

/// Only each segment's last value is written.
struct ScanByKey {
  template <class Elements, class Op, class State, class Store>
  static Variants reduce(Rows rows, Elements elements, Op op, State identity, Store store) {
    const Keys keys(rows);
    const RowOf row_of = keys.row_of;
    const auto results = cuda::make_tabulate_output_iterator(SEGFOLD_LAMBDA(int i, State state) {
      if (i + 1 == rows.elements || row_of(i + 1) != row_of(i)) store(row_of(i), state);
    });
    const auto scan = with_storage([=](void* storage, std::size_t& bytes) {
      return cub::DeviceScan::InclusiveScanByKey(storage, bytes, computed(row_of), elements,
                                                 results, op, rows.elements);
    });
    const auto run = [=] {
      keys.store_empty(identity, store);
      scan();
    };
    return {{"scan by key", run}};
  }
};

template <class Algorithm>
Variants keyed_by_row(const Call& call) {
  return call.item.op == Operator::mss ? mss_of<Algorithm>(call)
                                       : commutative_case<Algorithm>(call);
}

}  // namespace

std::shared_ptr<int> owners_of(const Rows& rows) {
  auto owners = device_array<int>(rows.elements);
  const cuda::counting_iterator<int> first(0);
  thrust::upper_bound(thrust::device, rows.offsets + 1, rows.offsets + rows.count + 1, first,
                      first + rows.elements, owners.get());
  return owners;
}

Variants thrust_peer(const Call& call) { return keyed_by_row<ReduceByKey>(call); }
Variants scan_peer(const Call& call) { return keyed_by_row<ScanByKey>(call); }

}  // namespace segfold::bench

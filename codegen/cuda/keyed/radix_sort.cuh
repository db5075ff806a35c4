// A stable radix sort of keys with payloads, after Satish, Harris and Garland, "Designing Efficient
// Sorting Algorithms for Manycore GPUs" (IPDPS 2009). A digit takes three launches: each block
// counts the digits of its partition, a block per digit scans those counts, and each block scatters
// its partition. A last launch finds where each bin starts.
#pragma once

#include "codegen/cuda/keyed/config.hpp"
#include "codegen/cuda/primitives/partials.cuh"

namespace sf {

template <class Key, class Payload>
class RadixSort {
 public:
  SF_DEVICE explicit RadixSort(const SortArguments<i64>& arguments) : arguments_(arguments) {}

  SF_DEVICE void run() const {
    switch (SortStep(arguments_.step)) {
      case SortStep::count: return count();
      case SortStep::scan: return scan();
      case SortStep::scatter: return scatter();
      case SortStep::find_offsets: return find_offsets();
    }
  }

 private:
  static constexpr int threads = digit_values;
  static constexpr u32 tile_payloads = sort_tile + sort_tile_length * sizeof(Key);
  static constexpr int warps = sort_warps;
  static constexpr int own_keys = tuning::keys_per_thread;

  SF_DEVICE static u32 counter(int warp, u32 digit) {
    return sort_counts + (warp * digit_values + digit) * sizeof(u32);
  }
  SF_DEVICE u64 count_address(i64 digit, i64 partition) const {
    return arguments_.counts + (digit * (arguments_.partitions + 1) + partition) * sizeof(i64);
  }
  SF_DEVICE u32 digit_of(Key key) const { return u32(key >> int(arguments_.shift)) % digit_values; }

  /// The place in its tile of this thread's key `i`. A warp has consecutive ones.
  SF_DEVICE static int place(int i) {
    return (warp_index() * own_keys + i) * warp_size + lane_index();
  }

  /// Past the end of a tile, values have all bits set. As keys, they move to its end.
  template <class T>
  SF_DEVICE static void load(u64 array, i64 tile, int length, T (&values)[own_keys]) {
    const u64 start = computed_once(array + (tile + place(0)) * sizeof(T));
    unrolled<own_keys>([&](int i) {
      values[i] = place(i) < length ? load_streaming<T>(start + i * warp_size * sizeof(T)) : ~T(0);
    });
  }

  /// Calls `f(tile, length, keys)` for each tile of this block's partition.
  template <class F>
  SF_DEVICE void for_each_tile(F f) const {
    const i64 begin = block_index() * arguments_.partition_length;
    const i64 end = minimum(begin + arguments_.partition_length, arguments_.size);
    SF_NO_UNROLL for (i64 tile = begin; tile < end; tile += sort_tile_length) {
      const int length = int(minimum<i64>(end - tile, sort_tile_length));
      Key keys[own_keys];
      load(arguments_.source.keys, tile, length, keys);
      f(tile, length, keys);
    }
  }

  SF_DEVICE void count() const {
    store_shared(counter(0, thread_index()), 0u);
    sync_block();
    for_each_tile([&](i64, int length, const Key* keys) {
      unrolled<own_keys>([&](int i) {
        // The hardware joins a warp's increments of one word.
        if (place(i) < length) atomic_shared<Atomic::add>(counter(0, digit_of(keys[i])), 1u);
      });
    });
    sync_block();
    store(count_address(thread_index(), block_index()),
          i64(load_shared<u32>(counter(0, thread_index()))));
  }

  SF_DEVICE void scan() const {
    i64 earlier = 0;
    for (i64 first = 0; first <= arguments_.partitions; first += threads) {
      const i64 partition = first + thread_index();
      const u64 address = count_address(block_index(), partition);
      const auto sums = sum_over_block<threads>(
          partition < arguments_.partitions ? load_coherent<i64>(address) : 0);
      if (partition <= arguments_.partitions) store(address, earlier + sums.before);
      earlier += sums.total;
    }
  }

  SF_DEVICE void scatter() const {
    const u32 own_digit = thread_index();
    i64 target = load_cached<i64>(count_address(own_digit, block_index()));
    target +=
        sum_over_block<threads>(load_cached<i64>(count_address(own_digit, arguments_.partitions)))
            .before;

    for_each_tile([&](i64 tile, int length, const Key* keys) {
      Payload payloads[own_keys];
      load(arguments_.source.payloads, tile, length, payloads);
      unrolled<warps>([&](int warp) { store_shared(counter(warp, own_digit), 0u); });
      sync_block();
      u32 ranks[own_keys];
      unrolled<own_keys>([&](int i) { ranks[i] = rank_in_warp(digit_of(keys[i])); });
      sync_block();
      target += place_digit(own_digit, target);
      sync_block();
      unrolled<own_keys>([&](int i) {
        const u32 sorted = load_shared<u32>(counter(warp_index(), digit_of(keys[i]))) + ranks[i];
        store_shared(sort_tile + sorted * sizeof(Key), keys[i]);
        store_shared(tile_payloads + sorted * sizeof(Payload), payloads[i]);
      });
      sync_block();
      write_tile(length);
    });
  }

  /// How many earlier keys of this warp have the same digit.
  SF_DEVICE static u32 rank_in_warp(u32 digit) {
    const u32 equal = lanes_with_key<tuning::digit_bits>(digit);
    const u32 before = popcount(equal & lanes_before());
    u32 earlier = 0;
    if (before == 0)
      earlier = atomic_shared<Atomic::add>(counter(warp_index(), digit), popcount(equal));
    sync_warp();
    return shuffle(earlier, lowest_set_bit(equal)) + before;
  }

  /// Turns the warps' counts of a digit into places in the sorted tile, and returns their sum.
  SF_DEVICE static u32 place_digit(u32 digit, i64 target) {
    u32 counts[warps];
    u32 total = 0;
    unrolled<warps>(
        [&](int warp) { total += counts[warp] = load_shared<u32>(counter(warp, digit)); });
    u32 sorted = sum_over_block<threads>(total).before;
    store_shared(sort_targets + digit * sizeof(i64), target - sorted);
    unrolled<warps>([&](int warp) {
      store_shared(counter(warp, digit), sorted);
      sorted += counts[warp];
    });
    return total;
  }

  SF_DEVICE void write_tile(int length) const {
    unrolled<own_keys>([&](int i) {
      const int sorted = i * threads + thread_index();
      if (sorted >= length) return;
      const Key key = load_shared<Key>(sort_tile + sorted * sizeof(Key));
      const i64 target = load_shared<i64>(sort_targets + digit_of(key) * sizeof(i64)) + sorted;
      store(arguments_.target.keys + target * sizeof(Key), key);
      store(arguments_.target.payloads + target * sizeof(Payload),
            load_shared<Payload>(tile_payloads + sorted * sizeof(Payload)));
    });
  }

  SF_DEVICE void find_offsets() const {
    const u64 bin = u64(block_index()) * threads + thread_index();
    if (bin > u64(arguments_.bins)) return;
    Key low = 0;
    Key high = Key(arguments_.size);
    while (low < high) {
      const Key middle = low + (high - low) / 2;
      if (load_cached<Key>(arguments_.source.keys + middle * u64(sizeof(Key))) < Key(bin)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    store(arguments_.offsets + bin * sizeof(Key), low);
  }

  const SortArguments<i64>& arguments_;
};

template <class Problem, class Config>
SF_DEVICE void radix_sort(const u64* words) {
  const auto arguments = arguments_of<SortArguments, Problem>(words);
  RadixSort<Unsigned<Config::key_bytes>, Unsigned<Config::payload_bytes>>(arguments).run();
}

}  // namespace sf

// Sorts keys, each with a payload, by a stable partition on one digit after another. A digit takes
// three launches: each block counts the digits of its share, a block per digit scans those counts,
// and each block moves its share. A last launch finds where each key's run starts.
#pragma once

#include "codegen/cuda/kernels/batch.cuh"
#include "codegen/cuda/kernels/ragged_arguments.hpp"

namespace sf {

template <class Key, class Payload>
class Partition {
 public:
  SF_DEVICE explicit Partition(const PartitionArguments<i64>& arguments) : arguments_(arguments) {}

  SF_DEVICE void run() const {
    switch (PartitionStep(arguments_.step)) {
      case PartitionStep::count: return count();
      case PartitionStep::scan: return scan();
      case PartitionStep::scatter: return scatter();
      case PartitionStep::find_offsets: return find_offsets();
    }
  }

 private:
  static constexpr int threads = digit_values;
  static constexpr int warps = partition_warps;
  static constexpr int batch = partition_batch;
  static constexpr int tile_length = threads * batch;

  static constexpr u32 targets = partition_targets_offset;
  static constexpr u32 tile_keys = partition_tile_offset;
  static constexpr u32 tile_payloads = tile_keys + tile_length * sizeof(Key);

  SF_DEVICE static u32 counter(int warp, u32 digit) {
    return partition_counts_offset + (warp * digit_values + digit) * sizeof(u32);
  }
  SF_DEVICE u64 count_address(i64 digit, i64 share) const {
    return arguments_.counts + (digit * (arguments_.shares + 1) + share) * sizeof(i64);
  }
  SF_DEVICE u32 digit_of(Key key) const { return u32(key >> int(arguments_.shift)) % digit_values; }

  /// The place in its tile of this thread's key `i`. A warp has consecutive ones.
  SF_DEVICE static int place(int i) {
    return (warp_index() * batch + i) * warp_size + lane_index();
  }

  /// Past the end of a tile, values have all bits set. As keys, they move to its end.
  template <class T>
  SF_DEVICE static void load(u64 array, i64 tile, int length, T (&values)[batch]) {
    const u64 start = computed_once(array + (tile + place(0)) * sizeof(T));
    unrolled<batch>([&](int i) {
      values[i] = place(i) < length ? load_streaming<T>(start + i * warp_size * sizeof(T)) : ~T(0);
    });
  }

  /// Calls `f(tile, length, keys)` for each tile of this block's share.
  template <class F>
  SF_DEVICE void for_each_tile(F f) const {
    const i64 begin = block_index() * arguments_.share;
    const i64 end = minimum(begin + arguments_.share, arguments_.size);
    SF_NO_UNROLL for (i64 tile = begin; tile < end; tile += tile_length) {
      const int length = int(minimum<i64>(end - tile, tile_length));
      Key keys[batch];
      load(arguments_.keys, tile, length, keys);
      f(tile, length, keys);
    }
  }

  SF_DEVICE void count() const {
    store_shared(counter(0, thread_index()), 0u);
    sync_block();
    for_each_tile([&](i64, int length, const Key* keys) {
      unrolled<batch>([&](int i) {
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
    for (i64 first = 0; first <= arguments_.shares; first += threads) {
      const i64 share = first + thread_index();
      const u64 address = count_address(block_index(), share);
      const auto sums =
          sum_over_block<threads>(share < arguments_.shares ? load_coherent<i64>(address) : 0, 0);
      if (share <= arguments_.shares) store(address, earlier + sums.before);
      earlier += sums.total;
    }
  }

  SF_DEVICE void scatter() const {
    const u32 own_digit = thread_index();
    i64 target = load_cached<i64>(count_address(own_digit, block_index()));
    target +=
        sum_over_block<threads>(load_cached<i64>(count_address(own_digit, arguments_.shares)), 0)
            .before;

    for_each_tile([&](i64 tile, int length, const Key* keys) {
      Payload payloads[batch];
      load(arguments_.payloads, tile, length, payloads);
      unrolled<warps>([&](int warp) { store_shared(counter(warp, own_digit), 0u); });
      sync_block();
      u32 ranks[batch];
      unrolled<batch>([&](int i) { ranks[i] = rank_in_warp(digit_of(keys[i])); });
      sync_block();
      target += place_digit(own_digit, target);
      sync_block();
      unrolled<batch>([&](int i) {
        const u32 sorted = load_shared<u32>(counter(warp_index(), digit_of(keys[i]))) + ranks[i];
        store_shared(tile_keys + sorted * sizeof(Key), keys[i]);
        store_shared(tile_payloads + sorted * sizeof(Payload), payloads[i]);
      });
      sync_block();
      write_tile(length);
    });
  }

  /// How many earlier keys of this warp have the same digit.
  SF_DEVICE static u32 rank_in_warp(u32 digit) {
    const u32 equal = lanes_with_key<digit_bits>(digit);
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
    u32 sorted = sum_over_block<threads>(total, 0).before;
    store_shared(targets + digit * sizeof(i64), target - sorted);
    unrolled<warps>([&](int warp) {
      store_shared(counter(warp, digit), sorted);
      sorted += counts[warp];
    });
    return total;
  }

  SF_DEVICE void write_tile(int length) const {
    unrolled<batch>([&](int i) {
      const int sorted = i * threads + thread_index();
      if (sorted >= length) return;
      const Key key = load_shared<Key>(tile_keys + sorted * sizeof(Key));
      const i64 target = load_shared<i64>(targets + digit_of(key) * sizeof(i64)) + sorted;
      store(arguments_.moved_keys + target * sizeof(Key), key);
      store(arguments_.moved_payloads + target * sizeof(Payload),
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
      if (load_cached<Key>(arguments_.keys + middle * u64(sizeof(Key))) < Key(bin)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    store(arguments_.offsets + bin * sizeof(Key), low);
  }

  const PartitionArguments<i64>& arguments_;
};

}  // namespace sf

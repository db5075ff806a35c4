// A stable radix sort of keys with payloads, after Adinets and Merrill, "Onesweep: A Faster Least
// Significant Digit Radix Sort for GPUs" (2022). One launch counts all digits. Each digit then
// takes one more, in which a block partitions a tile, and looks back for the counts of those before
// it.
#pragma once

#include "codegen/cuda/sort/rows.cuh"

namespace sf {

template <class Config>
class RadixSort : RowSort<Config> {
  using Base = RowSort<Config>;
  using Key = typename Base::Bits;
  using Word = typename Base::Word;
  using Payload = Unsigned<Config::payload_bytes>;

 public:
  SF_DEVICE explicit RadixSort(const RadixArguments<i64>& arguments)
      : Base{{arguments.rows}},
        arguments_(arguments),
        row_(this->row(0, 0, 0, arguments.rows.length)) {}

  SF_DEVICE void run() const {
    const auto step = RadixStep(arguments_.step);
    if (step == RadixStep::clear) return clear();
    if (step == RadixStep::count) return count();
    if (step == RadixStep::scatter) return scatter();
    if constexpr (!Config::emits) step == RadixStep::find_runs ? find_runs() : find_offsets();
  }

 private:
  static constexpr int threads = digit_values;
  static constexpr bool has_payloads = Config::payload_bytes > 0;
  static constexpr int own_keys = radix_keys_per_thread(sizeof(Key) + Config::payload_bytes);
  static constexpr int tile_length = threads * own_keys;
  static constexpr u32 tile_payloads = radix_tile + tile_length * sizeof(Key);
  static constexpr int warps = radix_warps;

  SF_DEVICE static u32 counter(int warp, u32 digit) {
    return radix_counts + (warp * digit_values + digit) * sizeof(u32);
  }
  SF_DEVICE u64 total_address(i64 pass) const {
    return arguments_.progress + radix_totals +
           (pass * digit_values + thread_index()) * sizeof(u64);
  }
  SF_DEVICE u32 digit_of(Key key, int pass) const {
    return u32(this->ordinal(Word(key)) >> pass * tuning::digit_bits) % digit_values;
  }
  SF_DEVICE int length_of(i64 tile) const {
    return int(clamp<i64>(row_.length - tile * tile_length, 0, tile_length));
  }

  /// The place in its tile of this thread's key `i`. A warp has consecutive ones.
  SF_DEVICE static int place(int i) {
    return (warp_index() * own_keys + i) * warp_size + lane_index();
  }

  template <class T>
  SF_DEVICE static void load(u64 array, i64 tile, int length, T (&values)[own_keys], T padding) {
    const u64 start = computed_once(array + (tile * tile_length + place(0)) * sizeof(T));
    unrolled<own_keys>([&](int i) {
      values[i] =
          place(i) < length ? load_streaming<T>(start + i * warp_size * sizeof(T)) : padding;
    });
  }

  SF_DEVICE void clear() const {
    const i64 offset = (i64(block_index()) * threads + thread_index()) * vector_bytes;
    if (offset < arguments_.progress_bytes) store(arguments_.progress + offset, Several<u32, 4>{});
    if (Config::emits && block_index() == 0) this->pad(row_, thread_index(), threads);
  }

  /// A warp's counters stand for a pass here.
  SF_DEVICE void count() const {
    constexpr int passes = 8 * sizeof(Key) / tuning::digit_bits;
    unrolled<passes>([&](int pass) { store_shared(counter(pass, thread_index()), 0u); });
    sync_block();
    SF_NO_UNROLL for (i64 tile = block_index(); length_of(tile) > 0; tile += block_count()) {
      const int length = length_of(tile);
      Key keys[own_keys];
      load(arguments_.source.keys, tile, length, keys, Key(0));
      SF_NO_UNROLL for (int pass = 0; pass < arguments_.passes; ++pass) {
        unrolled<own_keys>([&](int i) {
          // The hardware joins a warp's increments of one word.
          if (place(i) < length)
            atomic_shared<Atomic::add>(counter(pass, digit_of(keys[i], pass)), 1u);
        });
      }
    }
    sync_block();
    SF_NO_UNROLL for (int pass = 0; pass < arguments_.passes; ++pass) atomic<Atomic::add>(
        total_address(pass), u64(load_shared<u32>(counter(pass, thread_index()))));
  }

  /// Tiles are numbered by tickets, so a block waits only for blocks that have started.
  SF_DEVICE i64 take_tile() const {
    if (thread_index() == 0)
      store_shared(
          0, atomic<Atomic::add>(arguments_.progress + arguments_.pass * sizeof(u64), u64(1)));
    sync_block();
    const i64 tile = load_shared<i64>(0);
    sync_block();
    return tile;
  }

  // A thread's count in a tile is published with the pass, and with whether it includes the earlier
  // tiles, so all passes share the memory.
  static constexpr int tag_shift = 56;
  SF_DEVICE u64 status_of(i64 tile) const {
    return arguments_.progress + radix_tiles + (tile * digit_values + thread_index()) * sizeof(u64);
  }
  SF_DEVICE void publish(i64 tile, u64 count, bool is_inclusive) const {
    store_relaxed(status_of(tile),
                  u64(2 * arguments_.pass + 1 + is_inclusive) << tag_shift | count);
  }
  SF_DEVICE i64 look_back(i64 tile, u32 count) const {
    u64 before = 0;
    for (i64 earlier = tile - 1; earlier >= 0;) {
      const u64 status = load_relaxed(status_of(earlier));
      const int tag = int(status >> tag_shift) - 2 * int(arguments_.pass);
      if (tag <= 0) continue;
      before += status & ((u64(1) << tag_shift) - 1);
      earlier = tag == 2 ? -1 : earlier - 1;
    }
    publish(tile, before + count, true);
    return before;
  }

  SF_DEVICE void scatter() const {
    const int pass = int(arguments_.pass);
    const i64 tile = take_tile();
    const int length = length_of(tile);
    if (length == 0) return;
    // Padding has the last digit, and comes last. So it would move to the end of the tile.
    Key keys[own_keys];
    load(arguments_.source.keys, tile, length, keys, Key(0));
    const u32 own_digit = thread_index();
    unrolled<warps>([&](int warp) { store_shared(counter(warp, own_digit), 0u); });
    sync_block();
    u32 ranks[own_keys];
    unrolled<own_keys>([&](int i) {
      ranks[i] = rank_in_warp(place(i) < length ? digit_of(keys[i], pass) : digit_values - 1);
    });
    sync_block();

    // The warps' counts of a digit become places in the sorted tile.
    u32 counts[warps];
    u32 total = 0;
    unrolled<warps>(
        [&](int warp) { total += counts[warp] = load_shared<u32>(counter(warp, own_digit)); });
    publish(tile, total, false);
    const u32 start = sum_over_block<threads>(total).before;
    const i64 first = sum_over_block<threads>(load_cached<i64>(total_address(pass))).before;
    u32 next = start;
    unrolled<warps>([&](int warp) {
      store_shared(counter(warp, own_digit), next);
      next += counts[warp];
    });
    sync_block();
    unrolled<own_keys>([&](int i) {
      if (place(i) >= length) return;
      ranks[i] += load_shared<u32>(counter(warp_index(), digit_of(keys[i], pass)));
      store_shared(radix_tile + ranks[i] * sizeof(Key), keys[i]);
    });
    if constexpr (has_payloads) {
      Payload payloads[own_keys];
      const bool is_given = arguments_.source.payloads != 0;
      load(arguments_.source.payloads, tile, is_given ? length : 0, payloads, Payload(0));
      unrolled<own_keys>([&](int i) {
        if (place(i) < length)
          store_shared(tile_payloads + ranks[i] * sizeof(Payload),
                       is_given ? payloads[i] : Payload(tile * tile_length + place(i)));
      });
    }
    store_shared(radix_targets + own_digit * sizeof(i64), first + look_back(tile, total) - start);
    sync_block();
    write_tile(length, pass);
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

  SF_DEVICE void write_tile(int length, int pass) const {
    SF_UNROLL_BY(4) for (int sorted = thread_index(); sorted < length; sorted += threads) {
      const Key key = load_shared<Key>(radix_tile + sorted * sizeof(Key));
      const i64 target =
          load_shared<i64>(radix_targets + digit_of(key, pass) * sizeof(i64)) + sorted;
      const Payload payload =
          has_payloads ? load_shared<Payload>(tile_payloads + sorted * sizeof(Payload)) : 0;
      if (Config::emits && pass + 1 == arguments_.passes) {
        this->emit(row_, target, key, payload);
        continue;
      }
      store(arguments_.target.keys + target * sizeof(Key), key);
      if constexpr (has_payloads)
        store(arguments_.target.payloads + target * sizeof(Payload), payload);
    }
  }

  SF_DEVICE Key sorted_key(i64 position) const {
    return load_cached<Key>(arguments_.source.keys + position * sizeof(Key));
  }

  /// Each distinct key is a bin. A thread takes consecutive keys.
  SF_DEVICE void find_runs() const {
    const i64 tile = take_tile();
    const i64 begin = tile * tile_length + thread_index() * own_keys;
    u32 heads = 0;
    unrolled<own_keys>([&](int i) {
      if (begin + i < row_.length &&
          (begin + i == 0 || sorted_key(begin + i) != sorted_key(begin + i - 1)))
        heads |= 1u << i;
    });
    const auto sums = sum_over_block<threads>(popcount(heads));
    if (thread_index() == 0) {
      publish(tile, sums.total, false);
      const i64 before = look_back(tile, sums.total);
      store_shared(radix_targets, before);
      if (tile + 1 == block_count()) store(arguments_.distinct_count, before + sums.total);
    }
    sync_block();
    for (i64 bin = load_shared<i64>(radix_targets) + sums.before; heads != 0;
         heads &= heads - 1, ++bin) {
      const i64 position = begin + lowest_set_bit(heads);
      store(arguments_.offsets + bin * sizeof(Key), Key(position));
      if (arguments_.distinct_keys != 0)
        store(arguments_.distinct_keys + bin * sizeof(Key), sorted_key(position));
    }
  }

  SF_DEVICE void find_offsets() const {
    const u64 bin = u64(block_index()) * threads + thread_index();
    if (bin > u64(arguments_.bins)) return;
    Key low = 0;
    Key high = Key(row_.length);
    if (arguments_.distinct_count != 0) {
      if (bin < load_cached<u64>(arguments_.distinct_count)) return;
      low = high;
    }
    while (low < high) {
      const Key middle = low + (high - low) / 2;
      if (sorted_key(middle) < Key(bin)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    store(arguments_.offsets + bin * sizeof(Key), low);
  }

  const RadixArguments<i64>& arguments_;
  SortRow row_;
};

template <class Problem, class Config>
SF_DEVICE void radix_sort(const u64* words) {
  const auto arguments = arguments_of<RadixArguments, Problem>(words);
  RadixSort<Config>(arguments).run();
}

}  // namespace sf

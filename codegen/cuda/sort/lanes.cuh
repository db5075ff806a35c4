// Sort, for short rows. A warp takes 32 of them. Its slot `r * 32 + lane` is in register `r`, and
// each row has a power of two of slots.
#pragma once

#include "codegen/cuda/sort/rows.cuh"

namespace sf {

template <class Config>
struct LanesSort : RowSort<Config> {
  using Base = RowSort<Config>;
  using Base::rows;
  using typename Base::Bits, typename Base::Word;
  static constexpr int count = tuning::sort_keys_per_thread;

  /// Orders each slot with the one that differs from it in these bits of the lane.
  template <class Item>
  SF_DEVICE static void exchange(Item (&items)[count], int bits) {
    const int other = lane_index() ^ bits;
    unrolled<count>(
        [&](int r) { items[r] = items[r].keep(shuffle(items[r], other), other < lane_index()); });
  }

  template <int registers = 2, class Item>
  SF_DEVICE static void merge_registers(Item (&items)[count], int slots) {
    if (slots < registers * warp_size) return;
    Item mirrored[count];
    unrolled<count>([&](int r) {
      mirrored[r] = shuffle(items[r ^ (registers - 1)], lane_index() ^ (warp_size - 1));
    });
    unrolled<count>(
        [&](int r) { items[r] = items[r].keep(mirrored[r], (r & registers / 2) != 0); });
    clean_registers<registers / 4>(items);
    SF_NO_UNROLL for (int bits = warp_size / 2; bits > 0; bits /= 2) exchange(items, bits);
    if constexpr (registers < count) merge_registers<2 * registers>(items, slots);
  }

  /// `row_of(r)` is the row of this lane's slot in a register.
  template <bool is_paired, class RowOf>
  SF_DEVICE void sort(const Bits (&keys)[count], int slots, RowOf row_of) const {
    using Item = SortItem<Word, is_paired>;
    const auto place = [&](int r) { return (r * warp_size + lane_index()) & (slots - 1); };
    Item items[count];
    unrolled<count>([&](int r) {
      items[r] = place(r) < int(row_of(r).length) ? Item::of(this->ordinal(Word(keys[r])), place(r))
                                                  : Item::greatest();
    });
    SF_NO_UNROLL for (int size = 2; size <= minimum(slots, warp_size); size *= 2) {
      exchange(items, size - 1);
      SF_NO_UNROLL for (int bits = size / 4; bits > 0; bits /= 2) exchange(items, bits);
    }
    merge_registers(items, slots);
    unrolled<count>([&](int r) {
      const SortRow row = row_of(r);
      if (place(r) < int(row.length)) this->emit(row, place(r), items[r]);
    });
  }

  template <class RowOf>
  SF_DEVICE void load_and_sort(int slots, RowOf row_of) const {
    Bits keys[count];
    bool has_special = false;
    unrolled<count>([&](int r) {
      const SortRow row = row_of(r);
      const int place = (r * warp_size + lane_index()) & (slots - 1);
      keys[r] = place < int(row.length) ? Base::key_at(row, place) : 0;
    });
    unrolled<count>([&](int r) { has_special |= Base::is_special(keys[r]); });
    if (Config::positions || (Base::is_float && ballot(has_special) != 0)) {
      sort<true>(keys, slots, row_of);
    } else {
      sort<false>(keys, slots, row_of);
    }
  }

  /// Those of the lanes' rows whose lengths lie above `low`, and up to `high`.
  SF_DEVICE void sort_lengths(SortRow own, int low, int high) const {
    if (own.length <= low || own.length > high) own.length = 0;
    const u32 wanted = ballot(own.length > 0);
    int shift = 0;
    while (ballot(own.length > 1 << shift) != 0) ++shift;
    const int each = minimum(lanes_length >> shift, warp_size);
    SF_NO_UNROLL for (int first = 0; first < warp_size; first += each) {
      if ((wanted >> first & (all_lanes >> (warp_size - each))) == 0) continue;
      load_and_sort(1 << shift, [&](int r) {
        const int lane = first + ((r * warp_size + lane_index()) >> shift);
        const int length = shuffle(int(own.length), lane % warp_size);
        return SortRow{shuffle(own.address, lane % warp_size), lane < warp_size ? length : 0,
                       shuffle(own.target, lane % warp_size)};
      });
    }
  }

  SF_DEVICE void list_runs(const RowSortArguments<i64>& arguments, i64 first_row,
                           i64 length) const {
    SF_NO_UNROLL for (u32 left = ballot(length > lanes_length); left != 0; left &= left - 1) {
      const int lane = lowest_set_bit(left);
      const i64 runs = (shuffle(length, lane) + run_length - 1) / run_length;
      i64 first = 0;
      if (lane_index() == lane) {
        first = atomic<Atomic::add>(arguments.list, u64(runs));
        atomic<Atomic::max>(arguments.list + sizeof(u64), u64(length));
      }
      first = shuffle(first, lane);
      // Only unchecked offsets that decrease can overfill the list.
      SF_NO_UNROLL for (i64 run = lane_index(); run < minimum(runs, arguments.most_runs - first);
                        run += warp_size)
          store(arguments.list + (1 + first + run) * sizeof(ListedRun),
                ListedRun{first_row + lane, run * run_length});
    }
  }
};

template <class Problem, class Config>
SF_DEVICE void sort_lanes(const u64* words) {
  const auto arguments = arguments_of<RowSortArguments, Problem>(words);
  const LanesSort<Config> sort{{{arguments.rows}}};
  const i64 warp = i64(block_index()) * (Config::threads / warp_size) + warp_index();
  const i64 row_count = arguments.rows.copies * arguments.rows.segments;
  const i64 number = warp * warp_size + lane_index();
  SortRow own{};
  if (i64 position = 0; number < row_count) {
    own = sort.row_at(number, position);
    sort.pad(own);
  }
  SF_NO_UNROLL for (int kind = 0; kind < 2; ++kind)
      sort.sort_lengths(own, kind == 0 ? 0 : warp_size, kind == 0 ? warp_size : lanes_length);
  sort.list_runs(arguments, warp * warp_size, own.length);
}

}  // namespace sf

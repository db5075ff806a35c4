// Sort, for regular rows whose `length` is compiled in. A warp passes 32 rows through shared
// memory, and a thread sorts one in its registers. That takes a third of the instructions of
// lanes.cuh.
#pragma once

#include "codegen/cuda/sort/rows.cuh"

namespace sf {

template <class Config>
struct ThreadSort : RowSort<Config> {
  using Base = RowSort<Config>;
  using Base::rows;
  using typename Base::Bits, typename Base::Word;
  static constexpr int length = Config::length;

  /// The keys, and then their positions. An odd pitch keeps rows in different banks.
  SF_DEVICE static u32 slot(u32 row, u32 place, bool is_position = false) {
    return ((is_position * Config::threads + warp_index() * warp_size + row) * (length | 1) +
            place) *
           sizeof(Word);
  }

  template <bool is_paired>
  SF_DEVICE void sort(Word (&keys)[length]) const {
    using Item = SortItem<Word, is_paired>;
    Item items[length];
    unrolled<length>([&](int i) { items[i] = Item::of(this->ordinal(keys[i]), i); });
    sort_registers(items);
    unrolled<length>([&](int i) {
      keys[i] = is_paired ? load_shared<Word>(slot(lane_index(), items[i].words[0]))
                          : this->key_of(items[i].ordinal());
    });
    unrolled<length>([&](int i) {
      store_shared(slot(lane_index(), i), keys[i]);
      if constexpr (Config::positions) store_shared(slot(lane_index(), i, true), items[i].words[0]);
    });
  }

  SF_DEVICE void run(i64 first_row) const {
    const u32 total = u32(minimum<i64>(rows.copies - first_row, warp_size)) * length;
    const auto index = [](int i) { return u32(i * warp_size + lane_index()); };
    const auto slot_of = [&](int i, bool is_position = false) {
      return slot(index(i) / length, index(i) % length, is_position);
    };
    const u64 source = rows.keys + first_row * rows.key_stride;
    const i64 gap = rows.key_stride - length * i64(sizeof(Bits));
    Word keys[length];
    if (gap == 0 && total == warp_size * length) {
      unrolled<length>(
          [&](int i) { keys[i] = load_streaming<Bits>(source + index(i) * u64(sizeof(Bits))); });
    } else {
      unrolled<length>([&](int i) {
        const u32 own = minimum(index(i), total - 1);
        keys[i] = load_streaming<Bits>(source + own * sizeof(Bits) + own / length * gap);
      });
    }
    unrolled<length>([&](int i) { store_shared(slot_of(i), keys[i]); });
    sync_warp();
    bool has_special = false;
    unrolled<length>([&](int i) {
      has_special |= Base::is_special(keys[i] = load_shared<Word>(slot(lane_index(), i)));
    });
    Config::positions || (Base::is_float && ballot(has_special) != 0) ? sort<true>(keys)
                                                                      : sort<false>(keys);
    sync_warp();

    if (!this->is(SortWindow::all)) {
      if (first_row + lane_index() >= rows.copies) return;
      const SortRow row = this->row(first_row + lane_index(), 0, 0, length);
      SF_NO_UNROLL for (int i = 0; i < length; ++i) {
        this->emit(row, i, Bits(load_shared<Word>(slot(lane_index(), i))),
                   Config::positions ? load_shared<Word>(slot(lane_index(), i, true)) : 0);
      }
      return;
    }
    const auto write = [&](auto type, u64 array, bool is_position) {
      using T = decltype(type);
      const u64 target = computed_once(array + (first_row * length + lane_index()) * sizeof(T));
      unrolled<length>([&](int i) {
        const T value = T(load_shared<Word>(slot_of(i, is_position)));
        if (index(i) < total) store(target + i * warp_size * sizeof(T), value);
      });
    };
    if (rows.values != 0) write(Bits(), rows.values, false);
    if constexpr (Config::positions) write(i64(), rows.positions, true);
  }
};

template <class Problem, class Config>
SF_DEVICE void sort_threads(const u64* words) {
  const ThreadSort<Config> sort{{{arguments_of<RowSortArguments, Problem>(words).rows}}};
  const i64 first_row = i64(block_index()) * Config::threads + warp_index() * warp_size;
  if (first_row < sort.rows.copies) sort.run(first_row);
}

}  // namespace sf

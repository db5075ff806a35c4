// Sort, for the top few of regular rows. `lanes` lanes share a row, and each keeps the top of its
// own keys in registers. Rows of 64 take under a third of the instructions that a whole network
// does.
#pragma once

#include "codegen/cuda/sort/rows.cuh"

namespace sf {

template <class Config>
struct TopSort : RowSort<Config> {
  using Base = RowSort<Config>;
  using Base::rows;
  using typename Base::Bits, typename Base::Word;
  static constexpr int count = tuning::sort_keys_per_thread;
  static constexpr int warp_rows = warp_size / Config::lanes;
  using Chunk = Packed<count * sizeof(Bits)>;

  /// Leaves in `top` the least of two sorted lists.
  template <class Item>
  SF_DEVICE static void merge(Item (&top)[count], const Item (&other)[count]) {
    unrolled<count>([&](int i) { top[i] = top[i].keep(other[count - 1 - i], false); });
    clean_registers<count / 2>(top);
  }

  /// Past the end of the row it repeats the last key.
  SF_DEVICE static Several<Bits, count> load(const SortRow& row, int first) {
    Several<Bits, count> keys;
    if (row.address % vector_bytes == 0 && first + count <= row.length) {
      Chunk chunk;
      unrolled<Chunk::count>([&](int i) {
        chunk.vectors[i] = load_cached<typename Chunk::Vector>(row.address + first * sizeof(Bits) +
                                                               i * Chunk::width);
      });
      memcpy(&keys, &chunk, sizeof(keys));
    } else {
      unrolled<count>(
          [&](int i) { keys.at[i] = Base::key_at(row, minimum(first + i, int(row.length) - 1)); });
    }
    return keys;
  }

  /// Without positions, it gives up on a warp that meets a -0 or a NaN.
  template <bool is_paired>
  SF_DEVICE bool select(i64 first_row) const {
    using Item = SortItem<Word, is_paired>;
    constexpr int step = Config::lanes * count;
    const auto row_of = [&](int own) {
      return this->row(minimum(first_row + own, rows.copies - 1), 0, 0, rows.length);
    };
    const SortRow row = row_of(lane_index() / Config::lanes);
    const int length = int(rows.length);
    bool has_special = false;
    int first = lane_index() % Config::lanes * count;
    Several<Bits, count> keys = load(row, first);
    const auto take = [&](Item(&items)[count]) {
      unrolled<count>([&](int i) {
        has_special |= Base::is_special(keys.at[i]);
        items[i] = Item::of(this->ordinal(Word(keys.at[i])), first + i);
      });
      if (first + count > length)
        unrolled<count>(
            [&](int i) { items[i] = first + i < length ? items[i] : Item::greatest(); });
      if ((first += step) < length) keys = load(row, first);
      sort_registers(items);
    };
    Item top[count];
    Item other[count];
    take(top);
    SF_NO_UNROLL while (first < length) {
      take(other);
      merge(top, other);
    }
    if (!is_paired && ballot(has_special) != 0) return false;
    SF_NO_UNROLL for (int distance = 1; distance < Config::lanes; distance *= 2) {
      unrolled<count>([&](int i) { other[i] = shuffle(top[i], lane_index() ^ distance); });
      merge(top, other);
    }

    // Through shared memory, so that neighbouring lanes write neighbouring results.
    const auto slot = [](int own, int place) {
      return (warp_index() * warp_rows + own) * top_slot_bytes(sizeof(Word)) + place * sizeof(Item);
    };
    if (lane_index() % Config::lanes == 0)
      unrolled<count>([&](int i) { store_shared(slot(lane_index() / Config::lanes, i), top[i]); });
    sync_warp();
    SF_NO_UNROLL for (int own = lane_index() / count;
                      own < warp_rows && first_row + own < rows.copies; own += warp_size / count) {
      const int place = lane_index() % count;
      if (place < rows.width) this->emit(row_of(own), place, load_shared<Item>(slot(own, place)));
    }
    return true;
  }
};

template <class Problem, class Config>
SF_DEVICE void sort_top(const u64* words) {
  const TopSort<Config> sort{{{arguments_of<RowSortArguments, Problem>(words).rows}}};
  const i64 first_row =
      (i64(block_index()) * (Config::threads / warp_size) + warp_index()) * sort.warp_rows;
  if (first_row >= sort.rows.copies) return;
  if (Config::positions || !sort.template select<false>(first_row))
    sort.template select<true>(first_row);
}

}  // namespace sf

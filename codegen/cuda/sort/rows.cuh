// What the sorting kernels share: their rows, the items that they compare, and their results.
#pragma once

#include "codegen/cuda/primitives/partials.cuh"
#include "codegen/cuda/sort/config.hpp"

namespace sf {

/// An ordinal, with its position if `is_paired`. Those all differ, so any sort of them is stable.
template <class Word, bool is_paired>
struct SortItem {
  Word words[is_paired ? 2 : 1];

  SF_DEVICE static SortItem of(Word ordinal, Word position) {
    SortItem item;
    item.words[0] = position;
    item.words[is_paired] = ordinal;
    return item;
  }
  SF_DEVICE static SortItem greatest() { return of(Word(-1), Word(-1)); }
  SF_DEVICE Word ordinal() const { return words[is_paired]; }

  SF_DEVICE bool operator<(SortItem other) const {
    if constexpr (!is_paired) return words[0] < other.words[0];
    if constexpr (sizeof(Word) == 4)
      return (u64(ordinal()) << 32 | words[0]) < (u64(other.ordinal()) << 32 | other.words[0]);
    return ordinal() < other.ordinal() | (ordinal() == other.ordinal() & words[0] < other.words[0]);
  }

  /// The greater of the two if `is_upper`, and otherwise the lesser.
  SF_DEVICE SortItem keep(SortItem other, bool is_upper) const {
    if constexpr (!is_paired)
      return {{is_upper ? maximum(words[0], other.words[0]) : minimum(words[0], other.words[0])}};
    return (other < *this) != is_upper ? other : *this;
  }

  SF_DEVICE static void order(SortItem& a, SortItem& b) {
    const SortItem lesser = a.keep(b, false);
    b = is_paired ? (b < a ? a : b) : a.keep(b, true);
    a = lesser;
  }
};

/// The last steps of a bitonic merge of a thread's own items, from this distance down.
template <int distance, class Item, int count>
SF_DEVICE void clean_registers(Item (&items)[count]) {
  if constexpr (distance > 0) {
    SF_UNROLL for (int i = 0; i < count; ++i) {
      if ((i & distance) == 0) Item::order(items[i], items[i ^ distance]);
    }
    clean_registers<distance / 2>(items);
  }
}

/// Batcher's odd-even merge sort. NVRTC would not unroll its outer loops.
template <int size = 1, int distance = size, class Item, int count>
SF_DEVICE void sort_registers(Item (&items)[count]) {
  if constexpr (size < count) {
    SF_UNROLL for (int i = distance % size; i + distance < count; ++i) {
      const bool is_pair = (i - distance % size) / distance % 2 == 0 &&
                           i / (2 * size) == (i + distance) / (2 * size);
      if (is_pair) Item::order(items[i], items[i + distance]);
    }
    sort_registers<(distance > 1 ? size : 2 * size), (distance > 1 ? distance / 2 : 2 * size)>(
        items);
  }
}

template <class Config>
struct RowSort : SortKeys<Config, Global> {
  using Keys = SortKeys<Config, Global>;
  using Keys::rows, Keys::is;
  using typename Keys::Bits, typename Keys::Word;

  /// `position` is where it lies among the keys of all rows.
  SF_DEVICE SortRow row_at(i64 number, i64& position) const {
    if (rows.offsets == 0) {
      position = number * rows.length;
      return this->row(number, 0, 0, rows.length);
    }
    const i64 copy = rows.copies == 1 ? 0 : number / rows.segments;
    const i64 segment = number - copy * rows.segments;
    const i64 begin = this->begin_of(segment);
    position = copy * rows.length + begin;
    return this->row(copy, segment, begin, this->begin_of(segment + 1));
  }

  SF_DEVICE static Bits key_at(const SortRow& row, i64 position) {
    return load_cached<Bits>(row.address + position * sizeof(Bits));
  }

  /// Whether its ordinal would not give it back.
  SF_DEVICE static bool is_special(Bits key) {
    return Keys::is_float && (key == Keys::sign || (key & (Keys::sign - 1)) > Keys::infinity);
  }

  /// Takes any place of a row's order, and writes it if it is wanted.
  SF_DEVICE void emit(const SortRow& row, i64 place, Bits key, i64 position) const {
    const auto write = [&](i64 slot, Bits bits) {
      if (rows.values != 0) store(rows.values + (row.target + slot) * sizeof(Bits), bits);
    };
    if (is(SortWindow::quantile)) {
      const i64 slot = place - this->lower_place(row.length);
      if (slot == 0 || slot == 1) write(slot, key);
      if (place < row.length - 1) return;
      if (slot == 0) write(1, key);
      if (Keys::is_float) write(2, (key & (Keys::sign - 1)) > Keys::infinity ? key : 0);
    } else if (is(SortWindow::all) || place < rows.width) {
      write(place, key);
      if constexpr (Config::positions)
        store(rows.positions + (row.target + place) * sizeof(i64), position);
    }
  }

  template <bool is_paired>
  SF_DEVICE void emit(const SortRow& row, i64 place, SortItem<Word, is_paired> item) const {
    Bits key = this->key_of(item.ordinal());
    if (Keys::is_float && is_paired && (key == 0 || is_special(key)))
      key = key_at(row, minimum<u64>(item.words[0], row.length - 1));
    emit(row, place, key, item.words[0]);
  }

  /// The places of a window that a short row does not fill may be read, and dropped.
  SF_DEVICE void pad(const SortRow& row, i64 first = 0, int step = 1) const {
    const i64 filled = is(SortWindow::quantile) && row.length > 0 ? rows.width : row.length;
    SF_NO_UNROLL for (i64 slot = row.target + filled + first; slot < row.target + rows.width;
                      slot += step) {
      if (rows.values != 0) store(rows.values + slot * sizeof(Bits), Bits(0));
      if constexpr (Config::positions) store(rows.positions + slot * sizeof(i64), i64(0));
    }
  }
};

}  // namespace sf

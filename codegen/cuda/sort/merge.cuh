// Sort, for rows that a warp cannot hold. Blocks take the listed runs in turn.
#pragma once

#include "codegen/cuda/sort/rows.cuh"

namespace sf {

template <class Config>
struct MergeSort : RowSort<Config> {
  using Base = RowSort<Config>;
  using Base::rows, Base::is;
  using typename Base::Word;
  using Item = SortItem<Word, Config::positions || Base::is_float>;
  static constexpr int count = tuning::sort_keys_per_thread;

  /// A gap after each thread's items keeps the threads in different banks.
  SF_DEVICE static u32 slot(int place) { return (place + place / count) * sizeof(Item); }
  SF_DEVICE static Item shared(int place) { return load_shared<Item>(slot(place)); }

  /// How many of the first `place` items of a merge come from the first of its two lists.
  template <class Index, class First, class Second>
  SF_DEVICE static Index cut(Index place, Index firsts, Index seconds, First first, Second second) {
    Index low = maximum<Index>(place - seconds, 0);
    for (Index high = minimum(place, firsts); low < high;) {
      const Index middle = (low + high) / 2;
      if (second(place - 1 - middle) < first(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  /// Merges the lists from `begin` to `middle` and from there to `end`, in shared memory. Each
  /// thread names the pair that its own places lie in.
  SF_DEVICE static void merge(int begin, int middle, int end) {
    const int place = thread_index() * count;
    Item items[count];
    if (place < end) {
      int a = begin + cut(
                          place - begin, middle - begin, end - middle,
                          [&](int i) { return shared(begin + i); },
                          [&](int i) { return shared(middle + i); });
      int b = middle + place - a;
      Item left = shared(minimum(a, end - 1));
      Item right = shared(minimum(b, end - 1));
      unrolled<count>([&](int i) {
        const bool takes_right = b < end && (a >= middle || right < left);
        items[i] = takes_right ? right : left;
        a += !takes_right;
        b += takes_right;
        const Item next = shared(minimum(takes_right ? b : a, end - 1));
        left = takes_right ? left : next;
        right = takes_right ? next : right;
      });
    }
    sync_block();
    unrolled<count>([&](int i) {
      if (place + i < end) store_shared(slot(place + i), items[i]);
    });
    sync_block();
  }

  template <class Source>
  SF_DEVICE static void fill(int length, Source source) {
    Item items[count];
    const auto place = [](int i) { return i * tuning::merge_threads + thread_index(); };
    unrolled<count>([&](int i) { items[i] = source(minimum(place(i), length - 1)); });
    unrolled<count>([&](int i) {
      store_shared(slot(place(i)), place(i) < length ? items[i] : Item::greatest());
    });
    sync_block();
  }

  /// These two leave a run in shared memory, and return its length.
  SF_DEVICE int sort_run(const SortRow& row, i64 begin) const {
    const int length = int(minimum<i64>(row.length - begin, run_length));
    fill(length, [&](int i) {
      return Item::of(this->ordinal(Word(Base::key_at(row, begin + i))), begin + i);
    });
    Item items[count];
    unrolled<count>([&](int i) { items[i] = shared(thread_index() * count + i); });
    sort_registers(items);
    unrolled<count>([&](int i) { store_shared(slot(thread_index() * count + i), items[i]); });
    sync_block();
    SF_NO_UNROLL for (int width = count; width < length; width *= 2) {
      const int first = thread_index() * count & -(2 * width);
      merge(first, minimum(first + width, length), minimum(first + 2 * width, length));
    }
    return length;
  }

  SF_DEVICE int merge_run(const SortRow& row, i64 begin, i64 width, u64 source) const {
    const i64 start = begin & -(2 * width);
    const i64 firsts = wanted(minimum(width, row.length - start));
    const i64 seconds = wanted(clamp<i64>(row.length - start - width, 0, width));
    const i64 place = begin - start;
    const int length = int(clamp<i64>(wanted(firsts + seconds) - place, 0, run_length));
    if (length == 0) return 0;
    const auto item = [&](i64 i) { return load_cached<Item>(source + (start + i) * sizeof(Item)); };
    i64 own = 0;
    if (lane_index() < 2)
      own = cut(place + lane_index() * length, firsts, seconds, item,
                [&](i64 i) { return item(width + i); });
    const i64 a = shuffle(own, 0);
    const int taken =
        int(clamp<i64>(shuffle(own, 1) - a, maximum<i64>(place - a + length - seconds, 0), length));
    fill(length, [&](int i) { return item(i < taken ? a + i : width + place - a + i - taken); });
    merge(0, taken, length);
    return length;
  }

  /// Of so many sorted items, those that can be among the top.
  SF_DEVICE i64 wanted(i64 length) const {
    return is(SortWindow::top) ? minimum(length, rows.width) : length;
  }
};

template <class Problem, class Config>
SF_DEVICE void sort_merge(const u64* words) {
  using Item = typename MergeSort<Config>::Item;
  const auto arguments = arguments_of<RowSortArguments, Problem>(words);
  const MergeSort<Config> sort{{{arguments.rows}}};
  const i64 width = arguments.width;
  if (width < 0) return thread_index() == 0 ? store(arguments.list, RunCounts{}) : void();
  const auto counts = load_cached<RunCounts>(arguments.list);
  const i64 runs = counts.longest_row <= width ? 0 : minimum<i64>(counts.runs, arguments.most_runs);
  SF_NO_UNROLL for (i64 number = block_index(); number < runs; number += block_count()) {
    const auto run = load_cached<ListedRun>(arguments.list + (1 + number) * sizeof(ListedRun));
    i64 position = 0;
    const SortRow row = sort.row_at(run.row, position);
    if (row.length <= width) continue;
    const int length =
        int(sort.wanted(width == 0 ? sort.sort_run(row, run.begin)
                                   : sort.merge_run(row, run.begin, width,
                                                    arguments.source + position * sizeof(Item))));
    SF_NO_UNROLL for (int i = thread_index(); i < length; i += Config::threads) {
      if (row.length <= maximum<i64>(2 * width, run_length)) {
        sort.emit(row, run.begin + i, sort.shared(i));
      } else {
        store(arguments.target + (position + run.begin + i) * sizeof(Item), sort.shared(i));
      }
    }
    sync_block();
  }
}

}  // namespace sf

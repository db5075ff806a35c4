// keyed: each *tile* of elements leaves a summary in scratch memory, and each *bucket* of bins then
// takes its part of every summary, in order. No two tasks share a cell, so nothing is atomic.
//
// A summary is a table of states if the bins fit the cache, or if the tile's keys lie in a narrow
// window, as sorted and equal keys do. Otherwise it is the tile's items, sorted stably by bucket.
#pragma once

#include "codegen/cpu/kernels/keyed_table.hpp"

namespace sf {

/// `positions` says whether entries need to hold the position of their element.
template <class Problem, int W, class Bins, bool positions>
class KeyedTask {
 public:
  SF_INLINE explicit KeyedTask(const Task<Problem>& task)
      : task_(task),
        schedule_(task.template arguments<KeyedSchedule<i64>>()),
        bins_(task.space.segment_extent(0)) {}

  SF_INLINE void run_whole() const {
    const i64 first = task_.index * schedule_.strips_per_task;
    for (i64 strip = first; strip < lesser(first + schedule_.strips_per_task, schedule_.strips);
         ++strip) {
      const Bins bins(task_, strip);
      Cell* table = static_cast<Cell*>(task_.workspace);
      clear(table, bins_ * bins.width);
      bins.template fold<false>(table, {0, bins_}, schedule_.begin, schedule_.end);
      finish(bins, table, 0, bins_);
    }
  }

  template <bool partitions>
  SF_INLINE void summarise() const {
    const Bins bins(task_, task_.index / schedule_.tiles);
    const i64 begin = schedule_.begin + task_.index % schedule_.tiles * schedule_.tile_length;
    const i64 end = lesser(begin + schedule_.tile_length, schedule_.end);
    const u64 tile = tile_address(task_.index);
    const auto tabulate = [&](Window window) SF_LAMBDA {
      if (!is_narrow(bins, window)) return false;
      write(tile, window);
      Cell* table = reinterpret_cast<Cell*>(tile + schedule_.data_offset);
      clear(table, (window.end - window.first) * bins.width);
      return bins.template fold<partitions>(table, window, begin, end);
    };
    if constexpr (partitions) {
      // The ends of a tile give the window of sorted keys, and usually give scattered ones away.
      const Window guess =
          with_keys(bins, with_keys(bins, {bins_, 0}, begin, lesser(begin + W, end)),
                    end - lesser<i64>(W, end - begin), end);
      if (is_narrow(bins, guess) &&
          (tabulate(guess) || tabulate(with_keys(bins, guess, begin, end))))
        return;
      write(tile, Window{});
      partition(bins, tile, begin, end);
    } else {
      tabulate({0, bins_});
    }
  }

  template <bool partitions>
  SF_INLINE void merge() const {
    const i64 strip = task_.index / schedule_.buckets;
    const i64 bucket = task_.index % schedule_.buckets;
    const Bins bins(task_, strip);
    const i64 first = bucket << schedule_.bucket_shift;
    const i64 end = lesser((bucket + 1) << schedule_.bucket_shift, bins_);
    const bool is_last = schedule_.end == task_.space.run_length();
    Cell* table = schedule_.begin == 0 && is_last
                      ? static_cast<Cell*>(task_.workspace)
                      : task_.template scratch<Cell>() + (strip * bins_ + first) * bins.width;
    if (schedule_.begin == 0) clear(table, (end - first) * bins.width);
    for (i64 index = 0; index < schedule_.tiles; ++index) {
      const u64 tile = tile_address(strip * schedule_.tiles + index);
      const Window window = read<Window>(tile);
      if (window.end > 0) {
        const Cell* summary = reinterpret_cast<const Cell*>(tile + schedule_.data_offset);
        const i64 low = first < window.first ? window.first : first;
        for (i64 cell = low * bins.width; cell < lesser(end, window.end) * bins.width; ++cell) {
          Cell& total = table[cell - first * bins.width];
          total = Phase::template combine<Bins::cell_lanes>(
              task_.context, total, summary[cell - window.first * bins.width]);
        }
      } else if constexpr (partitions) {
        fold_entries(bins, table, tile, bucket, schedule_.begin + index * schedule_.tile_length);
      }
    }
    if (is_last) finish(bins, table, first, end);
  }

 private:
  using Phase = PhaseOf<Problem, 0>;
  using Cell = typename Bins::Cell;
  using Item = typename Bins::Item;

  // A tile starts with the window of its table, which is empty if it holds entries.
  static_assert(sizeof(Window) == tile_header_bytes);

  // An entry starts with its bin within the bucket, and then its position within the tile.
  static constexpr int item_offset = positions ? 4 : 2;
  static SF_INLINE int entry_bytes() {
    Item item;
    return item_offset + Bins::each_entry_member(item, [](int, auto&) SF_LAMBDA {});
  }

  SF_INLINE u64 tile_address(i64 index) const {
    return u64(task_.template scratch<u8>()) + schedule_.tiles_offset +
           index * schedule_.tile_bytes;
  }
  /// For each bucket and one more, the byte within the tile at which its entries start.
  static SF_INLINE u32* bucket_starts(u64 tile) {
    return reinterpret_cast<u32*>(tile + tile_header_bytes);
  }

  SF_INLINE void clear(Cell* table, i64 cells) const {
    Cell identity = Phase::template identity<Bins::cell_lanes>(task_.context);
    for (i64 cell = 0; cell < cells; ++cell) table[cell] = identity;
  }

  SF_INLINE void finish(const Bins& bins, const Cell* table, i64 first, i64 end) const {
    for (i64 bin = first; bin < end; ++bin) bins.finish(bin, table + (bin - first) * bins.width);
  }

  /// Whether its table fits the room of a tile.
  SF_INLINE bool is_narrow(const Bins& bins, Window window) const {
    return window.end - window.first <=
           (schedule_.tile_bytes - schedule_.data_offset) / i64(bins.width * sizeof(Cell));
  }

  /// The least window that also holds the keys of these elements.
  static SF_OUTLINED Window with_keys(const Bins& bins, Window window, i64 begin, i64 end) {
    auto low = uniform<W>(window.first);
    auto high = uniform<W>(window.end - 1);
    bins.items.each_key(begin, end, [&](const auto& keys, auto) SF_LAMBDA {
      low = minimum(low, cast<i64>(keys));
      high = maximum(high, cast<i64>(keys));
    });
    const Value<i64, W> bounds[] = {low, high};
    SF_ROLLED for (int i = 0; i < W; ++i) {
      window.first = lesser(window.first, lane(bounds[0], i));
      if (lane(bounds[1], i) >= window.end) window.end = lane(bounds[1], i) + 1;
    }
    return window;
  }

  /// Sorts in the workspace, which is in the cache, and then copies the entries out in order.
  SF_INLINE void partition(const Bins& bins, u64 tile, i64 begin, i64 end) const {
    const i64 buckets = schedule_.buckets;
    const int shift = schedule_.bucket_shift;
    const int bytes = entry_bytes();
    const u64 sorted = u64(task_.workspace);
    u32* const cursors = bucket_starts(sorted);
    for (i64 bucket = 0; bucket < buckets; ++bucket) cursors[bucket] = 0;
    bins.items.each_key(begin, end, [&](const auto& keys, auto count) SF_LAMBDA {
      each_lane(count, [&](int i) SF_LAMBDA { ++cursors[bin_of(keys, i) >> shift]; });
    });

    u32 start = schedule_.data_offset;
    for (i64 bucket = 0; bucket < buckets; ++bucket) {
      const u32 count = cursors[bucket];
      bucket_starts(tile)[bucket] = cursors[bucket] = start;
      start += count * bytes;
    }
    bucket_starts(tile)[buckets] = start;

    const auto place = [&](const auto& items, i64 position, auto count) SF_LAMBDA {
      each_lane(count, [&](int i) SF_LAMBDA {
        Item item = lane(items, i);
        const auto bin = bin_of(item.key, 0);
        const u32 cursor = cursors[bin >> shift];
        cursors[bin >> shift] = cursor + bytes;
        write(sorted + cursor, u16(bin));
        if constexpr (positions) write(sorted + cursor + 2, u16(position + i - begin));
        Bins::each_entry_member(item, [&](int offset, const auto& value) SF_LAMBDA {
          write(sorted + cursor + item_offset + offset, value);
        });
      });
    };
    // This tile is in the cache by now, so the next is prefetched.
    bins.items.each(
        begin, end, end - begin, [](const auto& items) SF_LAMBDA { return items; }, place);

    WritePolicy policy = {u64(schedule_.cached_bits)};
    for (u64 offset = schedule_.data_offset; offset < start; offset += vector_bytes) {
      write(tile + offset, read<Words>(sorted + offset), policy);
    }
    finish_writes(policy);
  }

  SF_INLINE void fold_entries(const Bins& bins, Cell* table, u64 tile, i64 bucket,
                              i64 origin) const {
    const u32 mask = (1 << schedule_.bucket_shift) - 1;
    const u64 end = tile + bucket_starts(tile)[bucket + 1];
    // The next tile's entries for this bucket are at about the same place.
    const i64 ahead = schedule_.tile_bytes;
    constexpr int entries_ahead = 8;
    for (u64 entry = tile + bucket_starts(tile)[bucket]; entry < end; entry += entry_bytes()) {
      prefetch(entry + ahead);
      if constexpr (positions) {
        if (const u64 later = entry + entries_ahead * entry_bytes(); later < end) {
          bins.prefetch_element(origin + read<u16>(later + 2));
        }
      }
      Item item;
      Bins::each_entry_member(item, [&]<class T>(int offset, T& value) SF_LAMBDA {
        value = read<T>(entry + item_offset + offset);
      });
      bins.fold_entry(table + (read<u16>(entry) & mask) * bins.width, item,
                      origin + (positions ? read<u16>(entry + 2) : 0));
    }
  }

  const Task<Problem>& task_;
  KeyedSchedule<i64> schedule_;
  i64 bins_;
};

template <class Problem, int W, bool rows, bool partitions, bool positions>
SF_INLINE void keyed(const Task<Problem>& task) {
  using Bins = Conditional<rows, RowBins<Problem, W>, ScalarBins<Problem, W>>;
  const KeyedTask<Problem, W, Bins, positions> info(task);
  auto pass = KeyedPass(task.template arguments<KeyedSchedule<i64>>().pass);
  if (pass == KeyedPass::summarise) {
    info.template summarise<partitions>();
  } else if (partitions || pass == KeyedPass::merge) {
    info.template merge<partitions>();
  } else {
    info.run_whole();
  }
}

}  // namespace sf

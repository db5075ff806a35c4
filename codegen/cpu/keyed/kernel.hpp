// keyed: each tile of elements leaves a summary in scratch memory, and each *bucket* of bins then
// takes its part of every summary, in order. No two tasks share a cell, so nothing is atomic.
//
// A summary is a table of states if the bins fit the cache, or if the tile's keys lie in a narrow
// window, as sorted and equal keys do. Otherwise it is the tile's items, sorted stably by bucket.
// These are the private subhistograms of Henriksen et al., "Compiling Generalized Histograms for
// GPU" (SC 2020), and one pass of the radix clustering of Manegold, Boncz and Kersten (TKDE 2002).
#pragma once

#include "codegen/cpu/keyed/arguments.hpp"
#include "codegen/cpu/keyed/row_bins.hpp"
#include "codegen/cpu/keyed/scalar_bins.hpp"

namespace sf {

template <class Problem>
class KeyedTask {
 public:
  using Config = typename Problem::Config;
  using Bins = Conditional<Config::rows != 0, RowBins<Problem>, ScalarBins<Problem>>;
  static constexpr int W = Config::lanes;
  static constexpr bool partitions = Config::partitions;
  /// Whether entries hold the position of their element.
  static constexpr bool positions = Config::positions;

  SF_INLINE explicit KeyedTask(const Task<Problem>& task)
      : task_(task),
        given_(task.template arguments<KeyedArguments<i64>>()),
        bins_(task.space.segment_extent(0)) {}

  SF_INLINE void run() const {
    const auto pass = KeyedPass(given_.pass);
    if (pass == KeyedPass::summarise) return summarise();
    if (partitions || pass == KeyedPass::merge) return merge();
    run_whole();
  }

 private:
  using Cell = typename Bins::Cell;
  using Item = typename Bins::Item;

  SF_INLINE void run_whole() const {
    const i64 first = task_.index * given_.strips_per_task;
    for (i64 strip = first; strip < lesser(first + given_.strips_per_task, given_.strips.count);
         ++strip) {
      const Bins bins(task_, given_.strips, strip);
      Cell* table = reinterpret_cast<Cell*>(task_.workspace);
      clear(bins, table, bins_);
      bins.template fold<false>(table, {0, bins_}, given_.begin, given_.end);
      finish(bins, table, 0, bins_);
    }
  }

  SF_INLINE void summarise() const {
    const Bins bins(task_, given_.strips, task_.index / given_.tiles);
    const i64 begin = given_.begin + task_.index % given_.tiles * given_.tile_length;
    const i64 end = lesser(begin + given_.tile_length, given_.end);
    const u64 tile = tile_address(task_.index);
    const auto tabulate = [&](Window window) SF_LAMBDA {
      if (!is_narrow(bins, window)) return false;
      write(tile, window);
      Cell* table = reinterpret_cast<Cell*>(tile + given_.data_offset);
      clear(bins, table, window.end - window.first);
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

  SF_INLINE void merge() const {
    const i64 strip = task_.index / given_.buckets;
    const i64 bucket = task_.index % given_.buckets;
    const Bins bins(task_, given_.strips, strip);
    const i64 first = bucket << given_.bucket_shift;
    const i64 end = lesser((bucket + 1) << given_.bucket_shift, bins_);
    const bool is_last = given_.end == task_.space.run_length();
    Cell* table = given_.begin == 0 && is_last ? reinterpret_cast<Cell*>(task_.workspace)
                                               : reinterpret_cast<Cell*>(task_.scratch()) +
                                                     (strip * bins_ + first) * bins.width();
    if (given_.begin == 0) clear(bins, table, end - first);
    // Earlier totals come faster in order than as the entries ask for them.
    for (u64 line = u64(table);
         given_.begin > 0 && line < u64(table + (end - first) * bins.width()); line += line_bytes)
      prefetch(line);
    for (i64 index = 0; index < given_.tiles; ++index) {
      const u64 tile = tile_address(strip * given_.tiles + index);
      const Window window = read<Window>(tile);
      if (window.end > 0) {
        const Cell* summary = reinterpret_cast<const Cell*>(tile + given_.data_offset);
        const i64 low = first < window.first ? window.first : first;
        for (i64 cell = low * bins.width(); cell < lesser(end, window.end) * bins.width(); ++cell) {
          bins.add_to(table[cell - first * bins.width()],
                      summary[cell - window.first * bins.width()]);
        }
      } else if constexpr (partitions) {
        fold_entries(bins, table, tile, bucket, given_.begin + index * given_.tile_length);
      }
    }
    if (is_last) finish(bins, table, first, end);
  }

  // A tile starts with the window of its table, which is empty if it holds entries.
  static_assert(sizeof(Window) == tile_header_bytes);

  // An *entry* is what a partition keeps of an element: its bin within the bucket, its position
  // within the tile, and its item but for the key.
  static constexpr int item_offset = positions ? 4 : 2;
  /// Calls `f(offset, member)` for each member of an entry's item, and returns their size.
  template <class F>
  static SF_INLINE int each_entry_member(Item& item, F f) {
    int offset = 0;
    Item::each(
        [&](auto& value) SF_LAMBDA {
          if (Config::rows || static_cast<const void*>(&value) == &item.key) return;
          f(offset, value);
          offset += sizeof(value);
        },
        item);
    return offset;
  }
  static SF_INLINE int entry_bytes() {
    Item item;
    return item_offset + each_entry_member(item, [](int, auto&) SF_LAMBDA {});
  }

  SF_INLINE u64 tile_address(i64 index) const {
    return task_.scratch() + given_.tiles_offset + index * given_.tile_bytes;
  }
  /// For each bucket and one more, the byte within the tile at which its entries start.
  static SF_INLINE u32* bucket_starts(u64 tile) {
    return reinterpret_cast<u32*>(tile + tile_header_bytes);
  }

  SF_INLINE void clear(const Bins& bins, Cell* table, i64 count) const {
    Cell empty = bins.empty_cell();
    for (i64 cell = 0, end = count * bins.width(); cell < end; ++cell) table[cell] = empty;
  }

  SF_INLINE void finish(const Bins& bins, const Cell* table, i64 first, i64 end) const {
    for (i64 bin = first; bin < end; ++bin)
      bins.finish_bin(bin, table + (bin - first) * bins.width());
  }

  /// Whether its table fits the room of a tile.
  SF_INLINE bool is_narrow(const Bins& bins, Window window) const {
    return window.end - window.first <=
           (given_.tile_bytes - given_.data_offset) / i64(bins.width() * sizeof(Cell));
  }

  /// The least window that also holds the keys of these elements.
  static SF_OUTLINED Window with_keys(const Bins& bins, Window window, i64 begin, i64 end) {
    auto low = uniform<W>(window.first);
    auto high = uniform<W>(window.end - 1);
    bins.each_key(begin, end, [&](const auto& keys, auto) SF_LAMBDA {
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
    const i64 buckets = given_.buckets;
    const int shift = given_.bucket_shift;
    const int bytes = entry_bytes();
    const u64 sorted = task_.workspace;
    u32* const cursors = bucket_starts(sorted);
    for (i64 bucket = 0; bucket < buckets; ++bucket) cursors[bucket] = 0;
    bins.each_key(begin, end, [&](const auto& keys, auto count) SF_LAMBDA {
      each_lane(count, [&](int i) SF_LAMBDA { ++cursors[bin_of(keys, i) >> shift]; });
    });

    u32 start = given_.data_offset;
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
        each_entry_member(item, [&](int offset, const auto& value) SF_LAMBDA {
          write(sorted + cursor + item_offset + offset, value);
        });
      });
    };
    // This tile is in the cache by now, so the next is prefetched.
    bins.each_item(
        begin, end, end - begin, [](const auto& items) SF_LAMBDA { return items; }, place);

    WritePolicy policy = {u64(given_.cached_bits)};
    for (u64 offset = given_.data_offset; offset < start; offset += vector_bytes) {
      write(tile + offset, read<Words>(sorted + offset), policy);
    }
    finish_writes(policy);
  }

  SF_INLINE void fold_entries(const Bins& bins, Cell* table, u64 tile, i64 bucket,
                              i64 origin) const {
    const u32 mask = (1 << given_.bucket_shift) - 1;
    const u64 end = tile + bucket_starts(tile)[bucket + 1];
    // The next tile's entries for this bucket are at about the same place.
    const i64 ahead = given_.tile_bytes;
    for (u64 entry = tile + bucket_starts(tile)[bucket]; entry < end; entry += entry_bytes()) {
      prefetch(entry + ahead);
      const u64 later = entry + tuning::prefetch_entries * entry_bytes();
      if (Config::rows && later < end) bins.prefetch_whole_row(origin + read<u16>(later + 2));
      Item item;
      each_entry_member(item, [&]<class T>(int offset, T& value)
                                  SF_LAMBDA { value = read<T>(entry + item_offset + offset); });
      bins.fold_entry(table + (read<u16>(entry) & mask) * bins.width(), item,
                      origin + (positions ? read<u16>(entry + 2) : 0));
    }
  }

  const Task<Problem>& task_;
  KeyedArguments<i64> given_;
  i64 bins_;
};

template <class Problem>
SF_INLINE void keyed(const Task<Problem>& task) {
  KeyedTask<Problem>(task).run();
}

}  // namespace sf

// What the two ways of holding bins share. A *table* is an array of cells, `width()` for each bin
// within a window. Elements reach a cell in rising order.
#pragma once

#include "codegen/cpu/primitives/strip.hpp"

namespace sf {

/// The bins that a table has.
struct Window {
  i64 first;
  i64 end;

  template <class Key, int W>
  SF_INLINE bool holds(Value<Key, W> keys) const {
    return !any(bit_or(less(keys, uniform<W>(Key(first))), less(uniform<W>(Key(end - 1)), keys)));
  }
};

/// Keys are never negative, and the compiler makes shorter code when it knows.
template <class Key, int W>
SF_INLINE auto bin_of(const Value<Key, W>& keys, int index) {
  return Unsigned<sizeof(Key)>(lane(keys, index));
}

/// Calls `f(i)` for the first `count` lanes.
template <int W, class F>
SF_INLINE void each_lane(Whole<W>, F f) {
  SF_UNROLL for (int i = 0; i < W; ++i) f(i);
}
template <class F>
SF_INLINE void each_lane(int count, F f) {
  SF_ROLLED for (int i = 0; i < count; ++i) f(i);
}

/// A strip whose cells have `cell_lanes` columns each.
template <class Problem, int cell_lanes>
struct Bins : Strip<Problem> {
  using Phase = PhaseOf<Problem, 0>;
  using Cell = StateOf<Phase, cell_lanes>;
  using Item = typename Phase::template Item<1>;
  static constexpr int W = Problem::Config::lanes;
  using Strip<Problem>::Strip;

  SF_INLINE i64 width() const { return cell_lanes == 1 ? 1 : this->registers(); }
  SF_INLINE Cell empty_cell() const { return this->template identity<Phase, cell_lanes>(); }

  template <int width>
  SF_INLINE auto enter_bin(i64 bin, int v) const {
    SegmentOf<Problem, width> segment;
    this->template enter<width>(segment, this->of_segment(bin, v));
    return segment;
  }

  SF_INLINE void finish_bin(i64 bin, const Cell* cells) const {
    SF_ROLLED for (int v = 0; v < width(); ++v) {
      auto segment = enter_bin<cell_lanes>(bin, v);
      this->template finish<Phase, cell_lanes>(segment, cells[v], this->of_segment(bin, v));
    }
  }

  /// The state of chunks of one item.
  template <class Items, int width>
  SF_INLINE auto state_of(const Items& items, Value<i64, width> positions) const {
    Chunk<Phase, width> chunk;
    chunk.start(this->context, items);
    return chunk.close(this->context, uniform<width>(1), positions);
  }

  SF_INLINE void add_to(Cell& cell, const Cell& state) const {
    cell = this->template combine<Phase>(cell, state);
  }

  /// With `has_open_chunks`, a cell's latest elements wait in one of these, which is empty if
  /// its count is 0. That saves a `close` and a `combine` for each.
  struct OpenChunk {
    Chunk<Phase, cell_lanes> chunk;
    int count;
    i64 first;
  };
  static constexpr bool has_open_chunks = Problem::Config::open_chunk_bytes > 0;
  static_assert(!has_open_chunks || sizeof(OpenChunk) <= Problem::Config::open_chunk_bytes);

  /// For a table of so many cells. They lie in the workspace.
  SF_INLINE OpenChunk* open_chunks(i64 cells) const {
    auto* open = reinterpret_cast<OpenChunk*>(this->workspace);
    for (i64 cell = 0; has_open_chunks && cell < cells; ++cell) open[cell].count = 0;
    return open;
  }

  template <class Items>
  SF_INLINE void fold_into(Cell* table, OpenChunk* open, i64 cell, const Items& item,
                           i64 position) const {
    if constexpr (!has_open_chunks) {
      add_to(table[cell], state_of(item, uniform<cell_lanes>(position)));
    } else if (OpenChunk& own = open[cell]; SF_RARELY(own.count % max_chunk == 0)) {
      close_into(table[cell], own);
      own.chunk.start(this->context, item);
      own.count = 1;
      own.first = position;
    } else {
      own.chunk.step(this->context, item, uniform<cell_lanes>(i32(position - own.first)));
      ++own.count;
    }
  }

  SF_INLINE void close_chunks(Cell* table, const OpenChunk* open, i64 cells) const {
    for (i64 cell = 0; has_open_chunks && cell < cells; ++cell) close_into(table[cell], open[cell]);
  }

  SF_INLINE void close_into(Cell& cell, const OpenChunk& open) const {
    // A copy of the context, so that the caller's can stay in registers.
    if (open.count > 0) close_outlined(this->context, cell, open);
  }

  static SF_OUTLINED void close_outlined(typename Problem::Context context, Cell& cell,
                                         const OpenChunk& open) {
    const Cell state =
        open.chunk.close(context, uniform<cell_lanes>(open.count), uniform<cell_lanes>(open.first));
    cell = Phase::template combine<cell_lanes>(context, cell, state);
  }

  /// Maps the first column, with a lane for each element. For each register it calls
  /// `use(prepare(item), position, count)`, and prefetches `distance` ahead.
  template <class Prepare, class Use>
  SF_INLINE void each_item(i64 begin, i64 end, i64 distance, Prepare prepare, Use use) const {
    Strip<Problem> strip = *this;
    auto segment = splat<W>(enter_bin<1>(0, 0));
    const auto prepared = [&](i64 position, auto count) SF_LAMBDA {
      ElementOf<Problem> element;
      return prepare(
          strip.template map<Phase>(segment, element, strip.of_elements(position, count)));
    };
    using Prepared = decltype(prepared(0, 0));
    constexpr int capacity = ceil_divide<int>(tuning::item_buffer_bytes, sizeof(Prepared));
    Prepared buffer[capacity];
    while (begin + W <= end) {
      const int size = lesser<i64>(capacity, (end - begin) / W);
      for (int i = 0; i < size; ++i) buffer[i] = prepared(begin + i * W, Whole<W>{});
      for (int i = 0; i < size; ++i, begin += W) {
        strip.prefetch_elements(begin + distance);
        use(buffer[i], begin, Whole<W>{});
      }
    }
    if (W == 1 || begin == end) return;
    const int count = end - begin;
    use(prepared(begin, count), begin, count);
  }

  /// Calls `use(keys, count)`.
  template <class Use>
  SF_INLINE void each_key(i64 begin, i64 end, Use use) const {
    each_item(
        begin, end, tuning::prefetch_bytes / 4, [](const auto& item) SF_LAMBDA { return item.key; },
        [&](const auto& keys, i64, auto count) SF_LAMBDA { use(keys, count); });
  }
};

}  // namespace sf

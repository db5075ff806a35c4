// The two ways in which a keyed stage holds its bins. A *table* is an array of cells, `width` for
// each bin, within a window. Elements reach a cell in rising order.
#pragma once

#include "codegen/cpu/kernels/irregular_schedule.hpp"
#include "codegen/cpu/kernels/kept_columns.hpp"
#include "codegen/cpu/kernels/lane_moves.hpp"

namespace sf {

/// Enough elements to cover the latency of memory at full speed. Measured on a Zen 5.
inline constexpr i64 usual_lead = 1024;

/// The bins that a table has.
struct Window {
  i64 first;
  i64 end;

  template <class Key, int W>
  SF_INLINE bool holds(Value<Key, W> keys) const {
    return !any(bit_or(less(keys, uniform<W>(Key(first))), less(uniform<W>(Key(end - 1)), keys)));
  }
};

template <int W, class Problem>
SF_INLINE auto enter_bin(const Task<Problem>& task, KeptColumns<Problem, W> columns, i64 bin) {
  auto segment = columns.load_inputs(task, bin);
  Problem::template enter<W>(task.context, segment);
  return segment;
}

template <int W, class Problem, class State>
SF_INLINE void finish_bin(const Task<Problem>& task, KeptColumns<Problem, W> columns, i64 bin,
                          const State& state) {
  using Phase = PhaseOf<Problem, 0>;
  auto segment = enter_bin(task, columns, bin);
  task.template finish<Phase>(segment, state, first_lanes<W>(columns.count));
  columns.template store_results<Phase>(task, bin, segment);
}

template <class Phase, class Context, template <int> class Item, int W>
SF_INLINE auto state_of_one(const Context& context, const Item<W>& item, Value<i64, W> position) {
  return Phase::template close<W>(context, Phase::template start<W>(context, item), uniform<W>(1),
                                  position);
}

/// Unlike `lane`, this does not go through memory.
template <class T, int W>
SF_INLINE T first_lane(Value<T, W> value) {
  if constexpr (W == 1) {
    return value.part[0];
  } else {
    return value.part[0][0];
  }
}

/// Keys are never negative, and the compiler makes shorter code when it knows.
template <class Key, int W>
SF_INLINE auto bin_of(const Value<Key, W>& keys, int index) {
  return Unsigned<sizeof(Key)>(lane(keys, index));
}

/// Maps one column, with a lane for each element.
template <class Problem, int W>
class ColumnItems {
 public:
  using Phase = PhaseOf<Problem, 0>;

  SF_INLINE ColumnItems(const Task<Problem>& task, i64 column)
      : task_(task),
        column_(task.space, column),
        segment_(splat<W>(enter_bin<1>(task, {column, 1}, 0))) {}

  /// For each register of elements, calls `use(prepare(item), position, count)`, and
  /// prefetches `lead` ahead. A block of them is prepared first, so that `use` can read single
  /// lanes from memory without waiting for their stores.
  template <class Prepare, class Use>
  SF_INLINE void each(i64 begin, i64 end, i64 lead, Prepare prepare, Use use) const {
    // Copies, which no store can alias.
    Task<Problem> task = task_;
    auto segment = segment_;
    Column<Problem> column = column_;
    const auto prepared = [&](i64 position, auto count) SF_LAMBDA {
      typename Problem::template Element<W> element;
      return prepare(column.template map<Phase>(task, segment, element, position, count));
    };
    using Prepared = decltype(prepared(0, 0));
    constexpr int block_size = ceil_divide<int>(block_bytes, sizeof(Prepared));
    Prepared block[block_size];
    while (begin + W <= end) {
      const int size = lesser<i64>(block_size, (end - begin) / W);
      for (int i = 0; i < size; ++i) block[i] = prepared(begin + i * W, Whole<W>{});
      for (int i = 0; i < size; ++i, begin += W) {
        column.template prefetch_accesses<W>(begin + lead);
        use(block[i], begin, Whole<W>{});
      }
    }
    if (W == 1 || begin == end) return;
    const int count = end - begin;
    use(prepared(begin, count), begin, count);
  }

  /// Calls `use(keys, count)`.
  template <class Use>
  SF_INLINE void each_key(i64 begin, i64 end, Use use) const {
    each(
        begin, end, usual_lead, [](const auto& item) SF_LAMBDA { return item.key; },
        [&](const auto& keys, i64, auto count) SF_LAMBDA { use(keys, count); });
  }

 private:
  static constexpr int block_bytes = 2048;

  const Task<Problem>& task_;
  Column<Problem> column_;
  typename Problem::template Segment<W> segment_;
};

/// Calls `f(i)` for the first `count` lanes.
template <int W, class F>
SF_INLINE void each_lane(Whole<W>, F f) {
  SF_UNROLL for (int i = 0; i < W; ++i) f(i);
}
template <class F>
SF_INLINE void each_lane(int count, F f) {
  SF_ROLLED for (int i = 0; i < count; ++i) f(i);
}

/// One column, with a scalar state for each bin.
template <class Problem, int W>
class ScalarBins {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using Cell = typename Phase::template State<1>;
  using Item = typename Phase::template Item<1>;

  static constexpr int cell_lanes = 1;
  static constexpr i64 width = 1;

  SF_INLINE ScalarBins(const Task<Problem>& task, i64 column)
      : items(task, column), task_(task), column_(column) {}

  /// If the window is `guessed`, it gives up at a key outside and returns false.
  /// Updates of one cell wait for each other, so neighbours with equal keys are combined first.
  template <bool guessed>
  SF_OUTLINED bool fold(Cell* cells, Window window, i64 begin, i64 end) const {
    auto context = task_.context;
    Cell* const table = cells - window.first;
    const auto add_to = [&](i64 key, const Cell& state) SF_LAMBDA {
      table[key] = Phase::template combine<1>(context, table[key], state);
    };
    // Whole registers of one key, whose lanes are still to be combined.
    State run;
    i64 run_key = -1;
    const auto end_run = [&]() SF_LAMBDA {
      if (run_key >= 0) add_to(run_key, lane(fold_lanes<Phase>(context, run), 0));
      run_key = -1;
    };

    const auto fold_runs = [&](const auto& item, i64 position) SF_LAMBDA {
      const u32 continuing = lane_bits(equal(item.key, lanes_up(item.key, 1))) & ~1U;
      if (__builtin_popcount(continuing) < W / 2) return false;
      State states = state_of_one<Phase>(context, item,
                                         add(uniform<W>(position), cast<i64>(lane_numbers<W>())));
      if (!Phase::commutative || continuing != all_lanes - 1) {
        State totals = scan_runs(context, states, continuing);
        for (u32 ends = ~(continuing >> 1) & all_lanes; ends != 0; ends &= ends - 1) {
          add_to(bin_of(item.key, __builtin_ctz(ends)), lane(totals, __builtin_ctz(ends)));
        }
      } else if (run_key == lane(item.key, 0)) {
        run = Phase::template combine<W>(context, run, states);
      } else {
        end_run();
        run = states;
        run_key = lane(item.key, 0);
      }
      return true;
    };

    bool holds = true;
    const auto prepare = [&](const auto& item) SF_LAMBDA {
      if constexpr (guessed) holds &= window.holds(item.key);
      return item;
    };
    // Among scattered keys, only one register in so many is searched for runs.
    constexpr int search_interval = 8;
    int unsearched = 0;
    const auto use = [&]<class Count>(const auto& item, i64 position, Count count) SF_LAMBDA {
      if (!holds) return;
      if constexpr (W > 1 && !is_same<Count, int>) {
        if (unsearched == 0) {
          if (fold_runs(item, position)) return;
          unsearched = search_interval;
        }
        --unsearched;
      }
      each_lane(count, [&](int i) SF_LAMBDA {
        add_to(bin_of(item.key, i),
               state_of_one<Phase>(context, lane(item, i), scalar(position + i)));
      });
    };
    items.each(begin, end, usual_lead, prepare, use);
    end_run();
    return holds;
  }

  /// An *entry* is what a partition keeps of an element, beside its bin and position.
  /// Calls `f(offset, member)` for each member of one, and returns their size.
  template <class Record, class F>
  static SF_INLINE int each_entry_member(Record& item, F f) {
    int offset = 0;
    Item::each(
        [&](auto& value) SF_LAMBDA {
          if (static_cast<const void*>(&value) == &item.key) return;
          f(offset, value);
          offset += sizeof(value);
        },
        item);
    return offset;
  }

  SF_INLINE void prefetch_element(i64 /*position*/) const {}

  SF_INLINE void fold_entry(Cell* cells, const Item& item, i64 position) const {
    *cells = Phase::template combine<1>(task_.context, *cells,
                                        state_of_one<Phase>(task_.context, item, scalar(position)));
  }

  SF_INLINE void finish(i64 bin, const Cell* cells) const {
    finish_bin<1>(task_, {column_, 1}, bin, *cells);
  }

  ColumnItems<Problem, W> items;

 private:
  using State = typename Phase::template State<W>;

  static constexpr u32 all_lanes = (1U << W) - 1;

  /// Combines each lane with those before it in its run. Bit i of `continuing` says whether lane i
  /// is in the run of lane i - 1.
  static SF_INLINE State scan_runs(const typename Problem::Context& context, State states,
                                   u32 continuing) {
    SF_UNROLL for (int distance = 1; distance < W; distance *= 2) {
      states =
          select(mask_of(continuing),
                 Phase::template combine<W>(context, lanes_up(states, distance), states), states);
      continuing &= continuing << distance;
    }
    return states;
  }

  const Task<Problem>& task_;
  i64 column_;
};

/// A strip of columns that share their keys, with a lane for each.
template <class Problem, int W>
class RowBins {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using Cell = typename Phase::template State<W>;
  using Item = typename Phase::template Item<1>;

  static constexpr int cell_lanes = W;

  SF_INLINE RowBins(const Task<Problem>& task, i64 strip)
      : items(task, 0),
        width(ceil_divide<i64>(strip_columns(task), W)),
        task_(task),
        strip_(task.space, strip, strip_columns(task)),
        first_column_(task.space, strip_.first) {}

  template <bool guessed>
  SF_OUTLINED bool fold(Cell* table, Window window, i64 begin, i64 end) const {
    bool holds = true;
    RowBins bins = *this;  // a copy that the table cannot alias
    const i64 lead_rows = ceil_divide<i64>(lead_registers, width);
    for (i64 row = begin; row < end && holds; ++row) {
      bins.each_register([&](int cell, auto columns) SF_LAMBDA {
        bins.prefetch_register(cell, row + lead_rows);
        auto item = bins.map(cell, columns, row);
        const i64 key = first_lane(item.key);
        holds = !guessed || window.holds(scalar(key));
        if (holds) bins.add_to(table[(key - window.first) * bins.width + cell], item, row);
      });
    }
    return holds;
  }

  /// A row is read where it is, so its entry holds nothing.
  template <class Record, class F>
  static SF_INLINE int each_entry_member(Record&, F) {
    return 0;
  }

  SF_INLINE void prefetch_element(i64 row) const {
    for (int cell = 0; cell < width; ++cell) prefetch_register(cell, row);
  }

  SF_INLINE void fold_entry(Cell* cells, const Item&, i64 row) const {
    each_register([&](int cell, auto columns)
                      SF_LAMBDA { add_to(cells[cell], map(cell, columns, row), row); });
  }

  SF_INLINE void finish(i64 bin, const Cell* cells) const {
    each_register([&](int cell, auto columns)
                      SF_LAMBDA { finish_bin(task_, columns, bin, cells[cell]); });
  }

  ColumnItems<Problem, W> items;
  i64 width;

 private:
  /// Covers the latency of memory at full speed.
  static constexpr int lead_registers = 64;

  static SF_INLINE i64 strip_columns(const Task<Problem>& task) {
    return task.template arguments<KeyedSchedule<i64>>().strip_columns;
  }

  template <class F>
  SF_INLINE void each_register(F f) const {
    SF_ROLLED for (int cell = 0; cell * W < strip_.count; ++cell)
        f(cell, strip_.template part<Problem, W>(cell));
  }

  SF_INLINE void prefetch_register(int cell, i64 row) const {
    first_column_.template prefetch_columns<Phase, W>(task_.space, row, cell * W);
  }

  SF_INLINE auto map(int cell, KeptColumns<Problem, W> columns, i64 row) const {
    return columns.template map<Phase>(
        task_, enter_bin(task_, columns, 0), [&](auto access) SF_LAMBDA {
          return first_column_.address(access, row, task_.space, cell * W);
        });
  }

  template <class WideItem>
  SF_INLINE void add_to(Cell& cell, const WideItem& item, i64 row) const {
    cell = Phase::template combine<W>(task_.context, cell,
                                      state_of_one<Phase>(task_.context, item, uniform<W>(row)));
  }

  const Task<Problem> task_;
  StripColumns strip_;
  Column<Problem> first_column_;
};

}  // namespace sf

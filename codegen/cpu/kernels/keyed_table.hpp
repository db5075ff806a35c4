// The two ways in which a keyed stage holds its bins. A *table* is an array of cells, `width` for
// each bin, that starts at some `first_bin`. Elements reach a cell in rising order.
#pragma once

#include "codegen/cpu/kernels/irregular_schedule.hpp"
#include "codegen/cpu/kernels/kept_columns.hpp"
#include "codegen/cpu/kernels/lane_moves.hpp"

namespace sf {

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
template <class Item>
SF_INLINE auto bin_of(const Item& item, int index) {
  auto key = lane(item.key, index);
  return Unsigned<sizeof(key)>(key);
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

  /// Calls `f(item, position, count)` for each register of elements, and prefetches `lead` ahead. A
  /// block of them is mapped first, so that `f` can read single lanes from memory without waiting
  /// for their stores.
  template <bool only_keys = false, class F>
  SF_INLINE void each(i64 begin, i64 end, i64 lead, F f) const {
    Column<Problem> column = column_;
    const auto map = [&](i64 position, auto count) SF_LAMBDA {
      typename Problem::template Element<W> element;
      return column.template map<Phase>(task_, segment_, element, position, count);
    };
    Item block[block_size];
    while (begin + W <= end) {
      const int size = lesser<i64>(block_size, (end - begin) / W);
      for (int i = 0; i < size; ++i) {
        Item item = map(begin + i * W, Whole<W>{});
        if constexpr (only_keys) {
          block[i].key = item.key;
        } else {
          block[i] = item;
        }
      }
      for (int i = 0; i < size; ++i, begin += W) {
        column.template prefetch_streams<W>(begin + lead);
        f(block[i], begin, Whole<W>{});
      }
    }
    if (W == 1 || begin == end) return;
    const int count = end - begin;
    f(map(begin, count), begin, count);
  }

 private:
  using Item = typename Phase::template Item<W>;

  static constexpr int block_size = ceil_divide<int>(2048, sizeof(Item));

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

  /// Updates of one cell wait for each other, so neighbours with equal keys are combined first.
  SF_OUTLINED void fold(Cell* cells, i64 first_bin, i64 begin, i64 end, i64 lead) const {
    auto context = task_.context;
    Cell* const table = cells - first_bin;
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

    items.each(
        begin, end, lead, [&]<class Count>(const auto& item, i64 position, Count count) SF_LAMBDA {
          if constexpr (W > 1 && !is_same<Count, int>) {
            const u32 continuing = lane_bits(equal(item.key, lanes_up(item.key, 1))) & ~1U;
            if (__builtin_popcount(continuing) >= W / 2) {
              State states = state_of_one<Phase>(
                  context, item, add(uniform<W>(position), cast<i64>(lane_numbers<W>())));
              if (Phase::commutative && continuing == all_lanes - 1) {
                if (run_key == lane(item.key, 0)) {
                  run = Phase::template combine<W>(context, run, states);
                } else {
                  end_run();
                  run = states;
                  run_key = lane(item.key, 0);
                }
                return;
              }
              State totals = scan_runs(context, states, continuing);
              for (u32 ends = ~(continuing >> 1) & all_lanes; ends != 0; ends &= ends - 1) {
                add_to(lane(item.key, __builtin_ctz(ends)), lane(totals, __builtin_ctz(ends)));
              }
              return;
            }
          }
          each_lane(count, [&](int i) SF_LAMBDA {
            add_to(bin_of(item, i),
                   state_of_one<Phase>(context, lane(item, i), scalar(position + i)));
          });
        });
    end_run();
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

  SF_OUTLINED void fold(Cell* table, i64 first_bin, i64 begin, i64 end, i64 /*lead*/) const {
    RowBins bins = *this;  // a copy that the table cannot alias
    const i64 lead_rows = ceil_divide<i64>(lead_registers, width);
    for (i64 row = begin; row < end; ++row) {
      bins.each_register([&](int cell, auto columns) SF_LAMBDA {
        bins.prefetch_register(cell, row + lead_rows);
        auto item = bins.map(cell, columns, row);
        bins.add_to(table[(first_lane(item.key) - first_bin) * bins.width + cell], item, row);
      });
    }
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
        task_, enter_bin(task_, columns, 0), [&](auto stream) SF_LAMBDA {
          return first_column_.address(stream, row, task_.space, cell * W);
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

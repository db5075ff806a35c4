// One column, with a scalar state for each bin.
#pragma once

#include "codegen/cpu/keyed/bins.hpp"
#include "codegen/cpu/primitives/lane_moves.hpp"

namespace sf {

template <class Problem>
struct ScalarBins : Bins<Problem, 1> {
  using Base = Bins<Problem, 1>;
  using Base::Base;
  static constexpr int W = Base::W;
  using typename Base::Cell, typename Base::Item, typename Base::Phase;
  using State = StateOf<Phase, W>;

  /// If the window is `guessed`, it gives up at a key outside and returns false.
  /// Updates of one cell wait for each other, so neighbours with equal keys are combined first.
  template <bool guessed>
  SF_OUTLINED bool fold(Cell* cells, Window window, i64 begin, i64 end) const {
    ScalarBins bins = *this;
    Cell* const table = cells - window.first;
    auto* const open = bins.open_chunks(window.end);
    // Whole registers of one key, whose lanes are still to be combined. Scanning each makes equal
    // keys take 1.5 to 2.4 times as long.
    State pending;
    i64 pending_key = -1;
    const auto flush = [&]() SF_LAMBDA {
      if (pending_key >= 0)
        bins.add_to(table[pending_key], lane(fold_lanes<Phase>(bins.context, pending), 0));
    };

    const auto fold_repeats = [&](const auto& item, i64 position) SF_LAMBDA {
      constexpr u32 all_lanes = (1U << W) - 1;
      const u32 repeats = lane_bits(equal(item.key, lanes_up(item.key, 1))) & ~1U;
      if (__builtin_popcount(repeats) < W / 2) return false;
      State states = bins.state_of(item, add(uniform<W>(position), cast<i64>(lane_numbers<W>())));
      if (!Phase::commutative || repeats != all_lanes - 1) {
        const auto combine = [&](const State& left, const State& right)
                                 SF_LAMBDA { return bins.template combine<Phase>(left, right); };
        State totals = scan_lanes(states, combine, reach_of(~repeats));
        for (u32 ends = ~(repeats >> 1) & all_lanes; ends != 0; ends &= ends - 1)
          bins.add_to(table[bin_of(item.key, __builtin_ctz(ends))],
                      lane(totals, __builtin_ctz(ends)));
      } else if (pending_key == lane(item.key, 0)) {
        pending = bins.template combine<Phase>(pending, states);
      } else {
        flush();
        pending = states;
        pending_key = lane(item.key, 0);
      }
      return true;
    };

    bool holds = true;
    const auto prepare = [&](const auto& item) SF_LAMBDA {
      if constexpr (guessed) holds &= window.holds(item.key);
      return item;
    };
    int unsearched = 0;
    const auto use = [&]<class Count>(const auto& item, i64 position, Count count) SF_LAMBDA {
      if (!holds) return;
      if constexpr (W > 1 && !is_same<Count, int>) {
        if (unsearched == 0) {
          if (fold_repeats(item, position)) return;
          unsearched = tuning::search_interval;
        }
        --unsearched;
      }
      each_lane(count, [&](int i) SF_LAMBDA {
        bins.fold_into(table, open, bin_of(item.key, i), lane(item, i), position + i);
      });
    };
    bins.each_item(begin, end, bins.prefetch_distance, prepare, use);
    flush();
    bins.close_chunks(table, open, window.end);
    return holds;
  }

  SF_INLINE void fold_entry(Cell* cell, const Item& item, i64 position) const {
    this->add_to(*cell, this->state_of(item, scalar(position)));
  }
};

}  // namespace sf

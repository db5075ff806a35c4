// A strip of columns that share their keys, with a lane for each.
#pragma once

#include "codegen/cpu/keyed/bins.hpp"

namespace sf {

template <class Problem, class Base = Bins<Problem, Problem::Config::lanes>>
struct RowBins : Base {
  using Base::Base;
  static constexpr int W = Base::W;
  using typename Base::Cell, typename Base::Item, typename Base::Phase;

  /// If the window is `guessed`, it gives up at a key outside and returns false.
  template <bool guessed>
  SF_OUTLINED bool fold(Cell* table, Window window, i64 begin, i64 end) const {
    RowBins bins = *this;
    const i64 width = bins.width();
    auto* const open = bins.open_chunks(window.end * width);
    for (i64 row = begin; row < end; ++row) {
      SF_ROLLED for (int v = 0; v < width; ++v) {
        bins.prefetch_row(row + bins.prefetch_distance, v);
        bins.template prefetch_gathers<Phase>(bins.template enter_bin<W>(0, v), row, end, v);
        auto item = bins.item_of(row, v);
        const i64 key = first_lane(item.key).part[0];
        if (guessed && !window.holds(scalar(key))) return false;
        bins.fold_into(table, open, (key - window.first) * width + v, item, row);
      }
    }
    bins.close_chunks(table, open, window.end * width);
    return true;
  }

  /// A row is read where it is, so its entry holds no item.
  SF_INLINE void fold_entry(Cell* cells, const Item&, i64 row) const {
    SF_ROLLED for (int v = 0; v < this->width();
                   ++v) this->add_to(cells[v], this->state_of(item_of(row, v), uniform<W>(row)));
  }

 private:
  SF_INLINE auto item_of(i64 row, int v) const {
    return this->template map_row<Phase>(this->template enter_bin<W>(0, v), row, v);
  }
};

}  // namespace sf

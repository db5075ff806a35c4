// The elements and results of one strip of a ragged or keyed stage.
#pragma once

#include "codegen/cpu/primitives/chunk.hpp"
#include "codegen/cpu/primitives/strip_arguments.hpp"

namespace sf {

/// The lanes hold either a row's columns, of which register `v` has W, or the first column's
/// elements. A loop that stores should work on a copy, which no store can alias.
template <class Problem>
struct Strip : Task<Problem> {
  using Task<Problem>::space;
  static constexpr int W = Problem::Config::lanes;

  /// Columns are numbered in row-major order, and these are neighbours along the innermost axis.
  i64 first_column;
  int columns;
  i64 prefetch_distance;
  Addresses<Problem> start;

  SF_INLINE Strip(const Task<Problem>& task, StripArguments<i64> strips, i64 number)
      : Task<Problem>(task), prefetch_distance(strips.prefetch_distance) {
    const i64 inner = space.segment_extent(Problem::segment_rank - 1);
    const i64 strips_per_row = ceil_divide(inner, strips.most_columns);
    const i64 column = number % strips_per_row * strips.most_columns;
    first_column = number / strips_per_row * inner + column;
    columns = lesser(strips.most_columns, inner - column);
    start = Addresses<Problem>::of([&]<class Access>(Access) SF_LAMBDA {
      return space.template address<Access>(0, first_column);
    });
  }

  SF_INLINE int registers() const { return ceil_divide(columns, W); }
  SF_INLINE int count(int v) const { return W == 1 ? 1 : lesser(W, columns - v * W); }

  /// Of a segment's own records.
  SF_INLINE auto of_segment(i64 segment, int v) const {
    const auto address =
        [space = space, segment, column = first_column + v * W]<class Access>(Access)
            SF_LAMBDA { return space.template address<Access>(segment, column); };
    return this->template locate<Along::segments>(count(v), address, this->write_policy());
  }

  template <class Count>
  SF_INLINE auto of_elements(i64 position, Count count, WritePolicy policy = {}) const {
    return this->template locate<Along::elements>(count, start.moved(space, 0, position), policy);
  }

  SF_INLINE void prefetch_elements(u64 position) const {
    this->template prefetch<Along::elements>(start.moved(space, 0, position));
  }
  SF_INLINE void prefetch_row(u64 row, int v) const {
    this->template prefetch<Along::segments>(start.moved(space, v * W, row));
  }
  /// With its last line, and what its columns share.
  SF_INLINE void prefetch_whole_row(u64 row) const {
    for (int v = 0; v < registers(); ++v) prefetch_row(row, v);
    PhaseOf<Problem, 0>::inputs([&]<class Access>(Access access) SF_LAMBDA {
      if (Access::role == Role::input) sf::prefetch(start.moved(space, columns - 1, row)(access));
    });
  }
  /// For a row some way after this one, and before `end`.
  template <class Phase>
  SF_INLINE void prefetch_gathers(const SegmentOf<Problem>& segment, i64 row, i64 end,
                                  int v) const {
    const i64 ahead = lesser(row + tuning::gather_prefetch_rows, end - 1);
    this->template prefetch_rows<Phase>(segment, this->template locate<Along::segments>(
                                                     count(v), start.moved(space, v * W, ahead)));
  }

  template <class Phase, class Prefix = int>
  SF_INLINE auto map_row(const SegmentOf<Problem>& segment, i64 row, int v,
                         Prefix&& prefix = {}) const {
    ElementOf<Problem> element;
    return this->template map<Phase>(
        segment, element,
        this->template locate<Along::segments>(count(v), start.moved(space, v * W, row),
                                               this->write_policy()),
        prefix);
  }
};

}  // namespace sf

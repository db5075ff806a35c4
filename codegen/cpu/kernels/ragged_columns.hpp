// Ragged segments of rows: the lanes hold columns, and walk down one segment at a time.
// With one lane it also serves states that are too large for registers.
#pragma once

#include "codegen/cpu/kernels/ragged_tiles.hpp"

namespace sf {

template <class Problem, int W, int vectors>
struct RowFolder {
  using Strip = RaggedStrip<Problem, W, vectors>;

  Column<Problem> first_column;
  i64 lead_rows;

  template <class Phase>
  SF_INLINE auto fold(const Strip& strip, i64 begin, i64 end) const {
    const auto& context = strip.task.context;
    auto states = strip.template identity<Phase>();
    int length = 0;
    for (i64 chunk = begin; chunk < end; chunk += length) {
      length = lesser<i64>(max_chunk, end - chunk);
      typename Phase::template Local<W> locals[vectors];
      SF_ROLLED for (int row = 0; row < length; ++row) {
        strip.each([&](int v, auto columns) SF_LAMBDA {
          auto item = map<Phase>(strip, v, columns, chunk + row);
          if (row == 0) {
            locals[v] = Phase::template start<W>(context, item);
          } else {
            locals[v] = Phase::template step<W>(context, locals[v], item, uniform<W>(row));
          }
        });
      }
      strip.each([&](int v, auto) SF_LAMBDA {
        auto part = Phase::template close<W>(context, locals[v], uniform<W>(length),
                                             uniform<W>(chunk - strip.origin));
        states.of[v] =
            chunk == begin ? part : Phase::template combine<W>(context, states.of[v], part);
      });
    }
    return states;
  }

  SF_INLINE void run(Strip& strip, const Stretch& stretch) const {
    Offsets<Problem> offsets(strip.task.space.words);
    i64 begin = stretch.begin;
    for (i64 segment = stretch.first_segment; segment < stretch.end_segment; ++segment) {
      const i64 end = offsets.within(segment + 1, begin, stretch.end);
      strip.run(*this, segment, begin, end);
      begin = end;
    }
  }

 private:
  template <class Phase>
  SF_INLINE auto map(const Strip& strip, int v, KeptColumns<Problem, W> columns, i64 row) const {
    const Space<Problem> space = strip.task.space;
    first_column.template prefetch_columns<Phase, W>(space, row + lead_rows, v * W);
    return columns.template map<Phase>(strip.task, strip.segments[v], [&](auto access) SF_LAMBDA {
      return first_column.address(access, row, space, v * W);
    });
  }
};

template <class Problem, int W, int vectors>
SF_INLINE void ragged_columns(const Task<Problem>& task) {
  const RaggedTask<Problem, W, vectors> tile(task);
  RaggedStrip<Problem, W, vectors> strip(task, tile.columns());
  const RowFolder<Problem, W, vectors> folder = {
      {task.space, tile.columns().first}, task.template arguments<RaggedSchedule<i64>>().lead_rows};
  tile.run(folder, strip);
}

}  // namespace sf

// tiled: each segment pairs a row with a column, as in a matrix product. A *block* of
// `Config::rows` by `Config::registers` accumulators stays in registers, so a load serves a whole
// line of them. A task packs a chunk of its columns once, for all its rows. See Goto and van de
// Geijn, "Anatomy of High-Performance Matrix Multiplication" (TOMS 2008).
#pragma once

#include "codegen/cpu/primitives/regular_passes.hpp"

namespace sf {

/// Idle rows and columns repeat the last real one.
template <class Problem>
class TiledTask {
 public:
  SF_INLINE explicit TiledTask(const RegularTask<Problem>& task) : task_(task) {
    const i64 all_rows = task.space.segment_extent(Problem::segment_rank - 2);
    const i64 all_columns = task.space.segment_extent(Problem::segment_rank - 1);
    const i64 strips = ceil_divide<i64>(all_columns, G * W);
    const i64 bands = ceil_divide(all_rows, task.given.rows_at_once);
    const i64 number = task.index - task.tile_index * task.given.tasks_per_tile;
    const i64 row = number / strips % bands * task.given.rows_at_once;
    groups_per_row_ = ceil_divide<i64>(all_columns, W);
    first_group_ =
        (number / strips / bands * all_rows + row) * groups_per_row_ + number % strips * G;
    rows_ = lesser(task.given.rows_at_once, all_rows - row);
    columns_ = lesser<i64>(G * W, all_columns - number % strips * G * W);
    const Group<Problem> first(task.space, first_group_);
    start_ = Addresses<Problem>::of(first);
    Problem::segment_inputs([&](auto access) SF_LAMBDA { start_(access) = first(access); });
  }

  SF_INLINE void run() const {
    const Elements tile = task_.tile;
    for (i64 begin = tile.begin; begin < tile.end; begin += max_chunk) {
      const int length = lesser<i64>(max_chunk, tile.end - begin);
      Phase::inputs([&](auto access) SF_LAMBDA { pack(access, begin, length); });
      for (int row = 0; row < rows_; row += R) {
        Local locals[R * G];
        fold_block(locals, row, begin, length);
        SF_ROLLED for (int r = 0; r < lesser(R, rows_ - row); ++r)
            close_row(locals + r * G, row + r, begin, length);
      }
    }
  }

 private:
  using Config = typename Problem::Config;
  using Phase = PhaseOf<Problem, 0>;
  static constexpr int W = Config::lanes, R = Config::rows, G = Config::registers;
  using Local = typename Phase::template Local<W>;

  template <class Access>
  static constexpr bool is_packed =
      Access::role == Role::input&& Access::segment_step != Step::none;

  /// The workspace holds the packed inputs, then the totals of earlier chunks.
  template <class Wanted>
  SF_INLINE u64 packed(Wanted) const {
    u64 address = task_.workspace + task_.given.own_offset;
    bool is_earlier = true;
    Phase::inputs([&]<class Access>(Access) SF_LAMBDA {
      is_earlier &= !is_same<Access, Wanted>;
      if (is_earlier && is_packed<Access>) address += max_chunk * G * W * Access::bytes;
    });
    return address;
  }

  template <class Access>
  SF_INLINE void pack(Access access, i64 begin, int length) const {
    if constexpr (is_packed<Access>) {
      constexpr int bytes = Access::bytes;
      const i64 down = task_.space.template element_stride<Access>();
      const i64 across = task_.space.template segment_stride<Access>();
      const u64 from = start_(access) + begin * down;
      const u64 to = packed(access);
      const auto copy = [&](int k, int column, auto count) SF_LAMBDA {
        __builtin_memcpy(
            reinterpret_cast<void*>(to + (k * G * W + column) * bytes),
            reinterpret_cast<void*>(from + k * down + lesser(column, columns_ - 1) * across),
            count * bytes);
      };
      const int whole = Access::segment_step == Step::unit ? columns_ / W * W : 0;
      for (int k = 0; k < length; ++k) {
        for (int column = 0; column < whole; column += W) copy(k, column, Whole<W>{});
      }
      for (int column = whole; column < G * W; ++column) {
        for (int k = 0; k < length; ++k) copy(k, column, Whole<1>{});
      }
    }
  }

  /// Of register `g` of a row.
  SF_INLINE auto locate(int row, int g, i64 element) const {
    const int column = lesser(g * W, columns_ - 1);
    const auto address = [=, this]<class Access>(Access access) SF_LAMBDA {
      const Space<Problem> space = task_.space;
      return start_(access) + row * space.words[Access::word + Problem::segment_rank - 1] +
             column * space.template segment_stride<Access>() +
             (element > 0 ? element * space.template element_stride<Access>() : 0);
    };
    return task_.template locate<Along::segments>(lesser(W, columns_ - column), address);
  }

  /// The compiler sees which loads, and which parts of the map, the accumulators share.
  SF_OUTLINED void fold_block(Local* locals, int first_row, i64 begin, int length) const {
    SegmentOf<Problem> segments[R * G];
    Addresses<Problem> starts[R];
    SF_UNROLL for (int r = 0; r < R; ++r) starts[r] =
        Addresses<Problem>::of(locate(lesser(first_row + r, rows_ - 1), 0, begin).address);
    SF_ROLLED for (int way = 0; Phase::uses_segment && way < R * G; ++way)
        task_.enter(segments[way], locate(lesser(first_row + way / G, rows_ - 1), way % G, 0));

    Chunk<Phase, W, R * G> chunk;
    chunk.fold(task_.context, 0, length, [&](u64 k, int way, int) SF_LAMBDA {
      ElementOf<Problem> element;
      Phase::inputs([&]<class Access>(Access access) SF_LAMBDA {
        if constexpr (is_packed<Access>) {
          load<Access, Step::unit>(element, packed(access) + (k * G + way % G) * W * Access::bytes,
                                   Access::bytes, Whole<W>{});
        } else if constexpr (Access::segment_step == Step::none) {
          load<Access, Step::none>(element, starts[way / G].moved(task_.space, 0, k)(access), 0,
                                   Whole<W>{});
        } else {
          locate(0, way % G, begin + k).load(access, element);
        }
      });
      auto item = task_.template compute<Phase>(segments[way], element);
      task_.template store<Phase>(element, task_.template locate<Along::none>(W, start_));
      return item;
    });
    SF_UNROLL for (int way = 0; way < R * G; ++way) locals[way] = chunk.locals[way];
  }

  SF_INLINE void close_row(const Local* locals, int row, i64 begin, int length) const {
    auto* totals = reinterpret_cast<StateOf<Phase, W>*>(packed(0)) + row * G;
    const bool is_last = begin + length == task_.tile.end;
    Group<Problem> group(task_.space, is_last ? first_group_ + row * groups_per_row_ : 0);
    SF_ROLLED for (int g = 0; g * W < columns_; ++g, group.next()) {
      auto state =
          Phase::template close<W>(task_.context, locals[g], uniform<W>(length), uniform<W>(begin));
      if (begin > task_.tile.begin) state = task_.template combine<Phase>(totals[g], state);
      if (is_last) {
        auto segment = group.enter(task_);
        task_.template deliver<Phase>(group, segment, state);
      } else {
        totals[g] = state;
      }
    }
  }

  const RegularTask<Problem>& task_;
  i64 groups_per_row_;
  i64 first_group_;
  int rows_;
  int columns_;
  Addresses<Problem> start_;
};

template <class Problem>
SF_INLINE void tiled(const Task<Problem>& given) {
  run_regular(given,
              [](RegularTask<Problem>& task, auto) SF_LAMBDA { TiledTask<Problem>(task).run(); });
}

}  // namespace sf

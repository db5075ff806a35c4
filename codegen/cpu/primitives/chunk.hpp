// The chunk loop, which every kernel folds its items with. A *step* gives each lane one item.
#pragma once

#include "codegen/cpu/primitives/prefix.hpp"

namespace sf {

/// The accumulators of a chunk: `ways` independent ones in each lane.
template <class Phase, int W, int ways = 1>
struct Chunk {
  typename Phase::template Local<W> locals[ways];

  template <class Context, class Item>
  SF_INLINE void start(const Context& context, const Item& item, int way = 0) {
    locals[way] = Phase::template start<W>(context, item);
  }

  template <class Context, class Item>
  SF_INLINE void step(const Context& context, const Item& item, Value<i32, W> offset, int way = 0) {
    locals[way] = Phase::template step<W>(context, locals[way], item, offset);
  }

  /// Takes steps `begin` to `end` with the first `used` ways, `unroll` in each iteration. Step k
  /// has `item(k, way, turn)`, where `turn` counts from 1 through the iteration, and its offset is
  /// `base + k * advance`.
  template <int advance, int unroll, class Context, class Items>
  SF_INLINE void steps(const Context& context, u64 begin, u64 end, const Items& item, int used,
                       int base = 0) {
    SF_ROLLED for (u64 round = 0; begin + round * unroll < end; ++round) {
      SF_UNROLL for (int turn = 0; turn < unroll; ++turn) {
        const u64 k = begin + round * unroll + turn;
        if (SF_RARELY(k >= end)) break;
        SF_UNROLL for (int way = 0; way < ways; ++way) {
          if (way == 0 || way < used)
            step(context, item(k, way, turn + 1), uniform<W>(i32(base + k * advance)), way);
        }
      }
    }
  }

  /// The same for consecutive elements, of which there is at least one. Element 0 starts the chunk.
  template <int unroll = 1, class Context, class Items>
  SF_INLINE void fold(const Context& context, u64 begin, u64 end, const Items& item,
                      int used = ways) {
    SF_UNROLL for (int way = 0; way < ways; ++way) {
      if (way > 0 && way >= used) break;
      auto leading = item(begin, way, 0);
      begin == 0 ? start(context, leading, way)
                 : step(context, leading, uniform<W>(i32(begin)), way);
    }
    steps<1, unroll>(context, begin + 1, end, item, used);
  }

  template <class Context>
  SF_INLINE auto close(const Context& context, Value<i32, W> counts, Value<i64, W> firsts,
                       int way = 0) const {
    return Phase::template close<W>(context, locals[way], counts, firsts);
  }
};

/// Elements `begin` to `end` of each of the runs `first_run` to `end_run`.
struct Elements {
  i64 begin;
  i64 end;
  i64 first_run = 0;
  i64 end_run = 1;
};

/// Combines `fold(chunk)`, in order, for chunks of up to `length` elements of up to `runs` runs.
template <class Phase, class Problem, class Fold>
SF_INLINE auto fold_chunks(const Task<Problem>& task, Elements all, i64 length, i64 runs,
                           Fold fold) {
  auto state = task.template identity<Phase>();
  for (i64 run = all.first_run; run < all.end_run; run += runs) {
    for (i64 begin = all.begin, end; begin < all.end; begin = end) {
      end = begin + lesser(length, all.end - begin);
      auto next = fold(Elements{begin, end, run, lesser(run + runs, all.end_run)});
      state = run == all.first_run && begin == all.begin
                  ? next
                  : task.template combine<Phase>(state, next);
    }
  }
  return state;
}

/// In an interleaved chunk of `width` segments, lane i takes segment `i % width`, and every
/// (W / width)-th element from this one on.
template <int W, int width>
SF_INLINE Value<i32, W> element_of_lane() {
  return divide(lane_numbers<W>(), uniform<W>(width));
}

struct OneRun {
  SF_INLINE bool operator()() const { return false; }
};

/// Folds an interleaved chunk of `length` elements, from index `first`, and leaves its lanes to be
/// combined. Step k has `item(k, count, turn)`, with `count` lanes in use. `next_run()` may turn
/// the items to another run of the same length, and says whether it did. `fills` promises that the
/// first step uses all lanes.
template <class Phase, int ways, int width, bool fills, class Problem, class Items,
          class NextRun = OneRun>
SF_INLINE auto fold_interleaved(const Task<Problem>& task, int length, i64 first, const Items& item,
                                NextRun next_run = {}) {
  constexpr int W = Problem::Config::lanes;
  constexpr int advance = W / width;
  const int wholes = unsigned(length + advance - ceil_divide(W, width)) / advance;
  const int rest = (length - wholes * advance) * width;
  const bool has_whole = fills || wholes > 0;
  Chunk<Phase, W, ways> chunk;
  const auto close = [&](Value<i32, W> counts, int way) SF_LAMBDA {
    auto firsts = add(uniform<W>(first + way * advance), cast<i64>(element_of_lane<W, width>()));
    return chunk.close(task.context, counts, firsts, way);
  };
  chunk.start(task.context, item(0, has_whole ? W : rest, 0));

  // The ways take turns, so that a step need not wait for the one before.
  const int rounds = ways > 1 ? unsigned(wholes) / ways : 0;
  auto others = task.template identity<Phase>();
  if constexpr (ways > 1) {
    if (rounds > 0) {
      const auto in_turn = [&](u64 k, int way, int)
                               SF_LAMBDA { return item(k * ways + way, Whole<W>{}, way); };
      SF_UNROLL for (int way = 1; way < ways; ++way)
          chunk.start(task.context, in_turn(0, way, 0), way);
      chunk.template steps<ways * advance, 1>(task.context, 1, rounds, in_turn, ways);
      others = close(uniform<W>(rounds), 1);
      SF_UNROLL for (int way = 2; way < ways; ++way) others =
          task.template combine<Phase>(others, close(uniform<W>(rounds), way));
    }
  }

  // The first way takes all that is left.
  const auto alone = [&](u64 k, int, int) SF_LAMBDA { return item(k, Whole<W>{}, 0); };
  int runs = 0;
  do {
    const int done = runs > 0 ? 0 : rounds > 0 ? rounds * ways : 1;
    chunk.template steps<advance, 1>(task.context, done, wholes, alone, 1, runs * length);
    if (W > 1 && rest > 0 && done <= wholes) {
      auto before = chunk.locals[0];
      chunk.step(task.context, item(wholes, rest, 0), uniform<W>(runs * length + wholes * advance));
      chunk.locals[0] = select(first_lanes<W>(rest), chunk.locals[0], before);
    }
  } while (++runs, next_run());
  const int steps = runs * wholes - rounds * (ways - 1);
  auto state = close(select(first_lanes<W>(rest), uniform<W>(steps + runs), uniform<W>(steps)), 0);
  if (!has_whole) state = select(first_lanes<W>(rest), state, task.template identity<Phase>());
  return rounds > 0 ? task.template combine<Phase>(state, others) : state;
}

}  // namespace sf

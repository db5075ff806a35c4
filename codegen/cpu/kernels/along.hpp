// The lanes share one segment, or a few narrow columns, and fold a tile of it together.
#pragma once

#include "codegen/cpu/kernels/block.hpp"

namespace sf {

/// Lane i takes every (W / width)-th element of segment `i % width`, from element `i / width` on.
/// With a `width` above 1, each access is either flat (the segments of one element are adjacent,
/// and the next element's follow) or the same for all segments.
template <class Problem, int W, int width = 1>
struct Interleaved {
  /// Elements that one step takes, and those that its lanes read.
  static constexpr int advance = W / width;
  static constexpr int reach = ceil_divide(W, width);

  Walk<Problem, W>& walk;
  const typename Problem::template Segment<W>& segment;

  static SF_INLINE Value<i32, W> element_of_lane() {
    return divide(lane_numbers<W>(), uniform<W>(width));
  }

  /// The item of `count` lanes, `element` elements past `place`.
  template <class Phase, class Count>
  SF_INLINE auto map(const Place<Problem>& place, i64 element, Count count, int turn = 0) const {
    prefetch<Phase>(place, element, turn);
    return walk.template map<Phase>(segment, first_lanes<W>(count), reader(place, element, count),
                                    writer(place, element, count));
  }

  /// Up to two registers of elements, from `done` of the `length` at `place`.
  struct Both {
    const Place<Problem>& place;
    int done;
    int length;
    typename Problem::template Element<W> elements[2];

    SF_INLINE int count(int i) const { return lesser(length - done - i * W, W); }
  };

  /// These go around `Task::map_both`.
  template <class Phase>
  SF_INLINE void read_both(Both& both) const {
    SF_UNROLL for (int i = 0; i < 2; ++i) prefetch<Phase>(both.place, both.done + i * W, i);
    walk.template read_both<Phase>(both.elements, both.count(1) > 0 ? 2 : 1, [&](int i) SF_LAMBDA {
      return reader(both.place, both.done + i * W, both.count(i));
    });
  }
  template <class Phase>
  SF_INLINE void leave_both(const Both& both) const {
    SF_UNROLL for (int i = 0; i < 2; ++i) {
      if (both.count(i) <= 0) break;
      walk.template leave<Phase>(both.elements[i], first_lanes<W>(both.count(i)),
                                 writer(both.place, both.done + i * W, both.count(i)));
    }
  }

  /// Folds the tile of the segments at `start`. Long runs use several accumulators, so that one
  /// step need not wait for the one before.
  template <class Phase, int accumulators>
  SF_INLINE auto fold(const Place<Problem>& start) const {
    // The first accumulator also takes the steps that do not make a whole round.
    constexpr i64 longest = (max_chunk + 1 - accumulators) * accumulators * advance;
    const Tile& tile = walk.tile;
    const i64 runs = Problem::element_rank == 1 || accumulators > 1 ? 1 : walk.schedule.chunk_runs;
    auto state = walk.template identity<Phase>();
    for (i64 run = tile.first_run; run < tile.end_run; run += runs) {
      for (i64 begin = tile.begin; begin < tile.end; begin += longest) {
        Tile chunk = {run, lesser(run + runs, tile.end_run), begin,
                      lesser(begin + longest, tile.end)};
        auto part = fold_chunk<Phase, accumulators>(start, chunk);
        state = run == tile.first_run && begin == tile.begin
                    ? part
                    : walk.template combine<Phase>(state, part);
      }
    }
    return state;
  }

  /// Folds a tile that is not empty, and in which no accumulator takes over `max_chunk` steps.
  /// `fills` promises runs of at least a register.
  template <class Phase, int accumulators, bool fills = false>
  SF_INLINE auto fold_chunk(const Place<Problem>& start, const Tile& chunk) const {
    const auto& context = walk.task.context;
    const int length = chunk.end - chunk.begin;
    const int wholes = unsigned(length + advance - reach) / advance;
    const int rest = length - wholes * advance;
    const bool has_whole = fills || wholes > 0;
    // Where it can, the last step reads a whole register again, and leaves out the lanes it has
    // had. Maps in pairs never do, and every phase must find its kept values in the same lanes.
    constexpr bool may_overlap = width == 1 && (Problem::saved_count == 0 || SF_PAIRED_PHASES == 0);
    const bool overlaps = may_overlap && has_whole;
    const int last = overlaps ? length - W : wholes * advance;
    const int last_count = overlaps ? W : rest * width;
    auto in_last = overlaps ? bit_not(first_lanes<W>(W - rest)) : first_lanes<W>(last_count);

    const i64 first = walk.index_of(chunk.first_run, chunk.begin);
    auto place = walk.seek(start, chunk.first_run, chunk.begin);
    walk.template open_outputs<Phase>(place, length);
    auto local =
        Phase::template start<W>(context, map<Phase>(place, 0, has_whole ? W : last_count));
    auto others = walk.template identity<Phase>();
    int rounds = 1;
    const bool has_others = accumulators > 1 && wholes >= accumulators;
    if constexpr (accumulators > 1) {
      if (has_others) {
        rounds = unsigned(wholes) / accumulators;
        others = fold_rounds<Phase, accumulators>(local, place, first, rounds);
      }
    }

    int done = has_others ? rounds * accumulators : 1;
    for (i64 run = chunk.first_run;;) {
      const int offset = (run - chunk.first_run) * length;
      SF_ROLLED for (; done < wholes; ++done) {
        auto item = map<Phase>(place, i64(done) * advance, Whole<W>{});
        local = Phase::template step<W>(context, local, item, uniform<W>(offset + done * advance));
      }
      if (W > 1 && rest > 0 && done == wholes) {
        auto item = map<Phase>(place, last, last_count);
        local =
            select(in_last,
                   Phase::template step<W>(context, local, item, uniform<W>(offset + last)), local);
      }
      if (Problem::element_rank == 1 || ++run == chunk.end_run) break;
      place = walk.seek(start, run, chunk.begin);
      done = 0;
    }

    walk.template send_outputs<Phase>(length);

    const int runs = chunk.end_run - chunk.first_run;
    const int steps = runs * wholes - (has_others ? rounds * (accumulators - 1) : 0);
    auto state =
        close<Phase>(local, select(in_last, uniform<W>(steps + runs), uniform<W>(steps)), first);
    if (!has_whole) state = select(in_last, state, walk.template identity<Phase>());
    return has_others ? walk.template combine<Phase>(state, others) : state;
  }

  /// The same for a map that goes in pairs.
  template <class Phase, int accumulators, bool = false>
  requires(width == 1 && Task<Problem>::template is_paired<Phase>()) SF_OUTLINED
      auto fold_chunk(const Place<Problem>& start, const Tile& chunk) const {
    const auto& context = walk.task.context;
    const int length = chunk.end - chunk.begin;
    const int runs = chunk.end_run - chunk.first_run;
    typename Phase::template Local<W> local;
    SF_ROLLED for (int run = 0; run < runs; ++run) {
      auto place = walk.seek(start, chunk.first_run + run, chunk.begin);
      walk.template open_outputs<Phase>(place, length);
      SF_ROLLED for (int done = 0; done < length; done += paired) {
        Both both = {place, done, length};
        typename Phase::template Item<W> items[2];
        read_both<Phase>(both);
        walk.task.template map_both<Phase>(segment, both.elements, items);
        leave_both<Phase>(both);
        const auto step = [&](int i) SF_LAMBDA {
          auto offset = uniform<W>(run * length + done + i * W);
          return select(first_lanes<W>(both.count(i)),
                        Phase::template step<W>(context, local, items[i], offset), local);
        };
        local = run == 0 && done == 0 ? Phase::template start<W>(context, items[0]) : step(0);
        if (both.count(1) > 0) local = step(1);
      }
    }
    walk.template send_outputs<Phase>(length);
    return close_or_identity<Phase>(context, local,
                                    multiply(interleaved_counts(length), uniform<W>(runs)),
                                    firsts_from(walk.index_of(chunk.first_run, chunk.begin)));
  }

  /// Combines the lanes of each segment, and leaves the result in all of them.
  template <class Phase, class State>
  SF_INLINE State join_lanes(State state) const {
    if constexpr (width == 1) {
      return fold_lanes<Phase>(walk.task.context, state);
    } else {
      SF_ROLLED for (int left = advance; left > 1; left = (left + 1) / 2) {
        auto partner = add(lane_numbers<W>(), uniform<W>((left + 1) / 2 * width));
        State joined = walk.template combine<Phase>(
            state, permute(state, bit_and(partner, uniform<W>(W - 1))));
        state = select(first_lanes<W>(left / 2 * width), joined, state);
      }
      return permute(state, segment_of_lane<W, width>());
    }
  }

 private:
  template <class Access>
  static constexpr Step lane_step = width > 1 ? Step::unit : Access::element_step;
  template <class Access>
  SF_INLINE i64 lane_stride(Access access) const {
    return width > 1 ? Access::bytes : walk.element_stride(access);
  }

  template <class Access>
  SF_INLINE u64 address(Access access, const Place<Problem>& place, i64 element) const {
    return place[access] + element * walk.element_stride(access);
  }

  template <class Phase>
  SF_INLINE void prefetch(const Place<Problem>& place, i64 element, int turn) const {
    walk.template prefetch_inputs<Phase>(turn, [&](auto access) SF_LAMBDA {
      return address(access, place, element) + walk.lead[access];
    });
  }

  template <class Count>
  SF_INLINE auto reader(const Place<Problem>& place, i64 element, Count count) const {
    return [this, &place, element, count]<class Access>(Access access, auto& record) SF_LAMBDA {
      const u64 from = address(access, place, element);
      if constexpr (width > 1 && Access::segment_step == Step::none) {
        load<Access, Access::element_step>(record, from, walk.element_stride(access),
                                           ceil_divide<int>(count, width));
        Access::fields(
            [](auto, auto& value) SF_LAMBDA { value = permute(value, element_of_lane()); }, record);
      } else {
        load<Access, lane_step<Access>>(record, from, lane_stride(access), count);
      }
    };
  }

  template <class Count>
  SF_INLINE auto writer(const Place<Problem>& place, i64 element, Count count) const {
    return [this, &place, element, count]<class Access>(Access access,
                                                        const auto& record) SF_LAMBDA {
      store<Access, lane_step<Access>>(record, address(access, place, element), lane_stride(access),
                                       count, walk.template policy_of<Access>());
    };
  }

  static SF_INLINE Value<i64, W> firsts_from(i64 first) {
    return add(uniform<W>(first), cast<i64>(element_of_lane()));
  }

  template <class Phase, class Local>
  SF_INLINE auto close(const Local& local, Value<i32, W> count, i64 first) const {
    return Phase::template close<W>(walk.task.context, local, count, firsts_from(first));
  }

  /// Continues `local`, which has had the first step, beside more accumulators. Returns theirs.
  template <class Phase, int accumulators, class Local>
  SF_INLINE auto fold_rounds(Local& local, const Place<Problem>& place, i64 first,
                             int rounds) const {
    const auto& context = walk.task.context;
    constexpr int stride = accumulators * advance;
    Local locals[accumulators] = {local};
    SF_UNROLL for (int a = 1; a < accumulators; ++a) {
      locals[a] = Phase::template start<W>(context, map<Phase>(place, a * advance, Whole<W>{}, a));
    }
    SF_ROLLED for (i64 offset = stride; offset < rounds * stride; offset += stride) {
      SF_UNROLL for (int a = 0; a < accumulators; ++a) {
        auto item = map<Phase>(place, offset + a * advance, Whole<W>{}, a);
        locals[a] = Phase::template step<W>(context, locals[a], item, uniform<W>(i32(offset)));
      }
    }
    local = locals[0];
    auto state = close<Phase>(locals[1], uniform<W>(rounds), first + advance);
    SF_UNROLL for (int a = 2; a < accumulators; ++a) {
      state = walk.template combine<Phase>(
          state, close<Phase>(locals[a], uniform<W>(rounds), first + a * advance));
    }
    return state;
  }
};

/// Keeps operand order: the lanes take consecutive pieces of the tile, W pieces at a time.
template <class Phase, int unroll, class Problem, int W, class Segment>
SF_INLINE auto fold_in_order(Walk<Problem, W>& walk, const Segment& segment,
                             const Place<Problem>& start) {
  const Tile& tile = walk.tile;
  auto identity = walk.template identity<Phase>();
  auto state = identity;
  for (i64 run = tile.first_run; run < tile.end_run; ++run) {
    for (i64 begin = tile.begin; begin < tile.end;) {
      const i64 left = tile.end - begin;
      const int count = lesser<i64>(left, W);
      const int length = left < W ? 1 : lesser(left / W, walk.schedule.block_length);
      Block<Problem, W, LanesAre::pieces, 0, unroll> block = {
          walk, walk.seek(start, run, begin), count, length, walk.index_of(run, begin), 0, false};
      const auto part =
          select(first_lanes<W>(count), block.template fold<Phase>(segment), identity);
      if (run == tile.first_run && begin == tile.begin) {
        state = part;
      } else {
        const auto before =
            select(first_lanes<W>(1), fold_lanes<Phase>(walk.task.context, state), identity);
        state = walk.template combine<Phase>(before, part);
      }
      begin += count * length;
    }
  }
  return state;
}

/// A state whose lanes are still to be combined, in order. `unroll` counts the accumulators, or
/// for `ordered` the elements of one loop iteration. `one_chunk` promises that the tile is one,
/// with runs of at least a register.
template <class Phase, bool ordered, int unroll, int width, bool one_chunk = false, class Problem,
          int W, class Segment>
SF_INLINE auto fold_along(Walk<Problem, W>& walk, const Segment& segment,
                          const Place<Problem>& start) {
  if constexpr (ordered) {
    return fold_in_order<Phase, unroll>(walk, segment, start);
  } else if constexpr (one_chunk) {
    return Interleaved<Problem, W, width>{walk, segment}.template fold_chunk<Phase, unroll, true>(
        start, walk.tile);
  } else {
    return Interleaved<Problem, W, width>{walk, segment}.template fold<Phase, unroll>(start);
  }
}

}  // namespace sf

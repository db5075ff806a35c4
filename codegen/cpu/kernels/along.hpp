// The lanes share one segment, or a few narrow columns, and fold a tile of it together.
#pragma once

#include "codegen/cpu/kernels/block.hpp"

namespace sf {

/// Lane i takes every (W / width)-th element of segment `i % width`, from element `i / width` on.
/// With a `width` above 1, each stream is either flat (the segments of one element are adjacent,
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
  SF_INLINE auto map(const Place<Problem>& place, i64 element, Count count) const {
    const auto address = [&](auto stream) {
      return place[stream] + element * walk.element_stride(stream);
    };
    walk.template prefetch_inputs<Phase>(
        [&](auto stream) { return address(stream) + walk.lead[stream]; });
    return walk.template map<Phase>(
        segment, first_lanes<W>(count),
        [&]<class Stream>(Stream stream, auto& record) {
          if constexpr (width > 1 && Stream::segment_step == Step::none) {
            load<Stream, Stream::element_step>(record, address(stream), walk.element_stride(stream),
                                               ceil_divide<int>(count, width));
            Stream::fields([](auto, auto& value) { value = permute(value, element_of_lane()); },
                           record);
          } else {
            load<Stream, lane_step<Stream>>(record, address(stream), lane_stride(stream), count);
          }
        },
        [&]<class Stream>(Stream stream, const auto& record) {
          store<Stream, lane_step<Stream>>(record, address(stream), lane_stride(stream), count,
                                           walk.policy);
        });
  }

  /// Folds the tile of the segments at `start`. Long runs use several chunks at once, so that one
  /// step need not wait for the one before.
  template <class Phase, int accumulators>
  SF_INLINE auto fold(const Place<Problem>& start) const {
    const Tile& tile = walk.tile;
    const auto& context = walk.task.context;
    const i64 length = tile.end - tile.begin;
    const auto lane_index = cast<i64>(element_of_lane());

    auto state = walk.template identity<Phase>();
    bool empty = true;
    i64 run = tile.first_run;
    i64 done = 0;
    while (run < tile.end_run && length > 0) {
      Chunk<Phase, W> chunk;
      bool open = true;
      do {
        const auto place = walk.seek(start, run, tile.begin);
        const i64 first = walk.index_of(run, tile.begin);
        if constexpr (accumulators > 1) {
          constexpr int stride = accumulators * advance;
          while (length - done >= least_rounds * stride + reach - advance) {
            const int rounds = lesser<i64>(max_chunk, (length - done - reach + advance) / stride);
            state = fold_rounds<Phase, accumulators>(state, place, done, first, rounds);
            empty = false;
            done += rounds * stride;
          }
        }
        const i64 stop = lesser(length - reach + 1, done + (max_chunk - chunk.steps) * advance);
        for (; done < stop; done += advance) {
          chunk.add(context, map<Phase>(place, done, Whole<W>{}), first + done);
        }
        if (chunk.is_full() && done < length) break;
        if (W > 1 && done < length) {
          const int count = (length - done) * width;
          // The lanes that sit out a chunk's first step cannot join it later.
          open = chunk.steps > 0 || length < reach;
          chunk.add(context, map<Phase>(place, done, count), first + done, first_lanes<W>(count));
        }
        done = 0;
        ++run;
      } while (run < tile.end_run && open && !chunk.is_full() && length <= longest_shared_run);
      if (chunk.steps == 0) continue;
      const auto part = select(chunk.has_items(), chunk.close(context, lane_index),
                               walk.template identity<Phase>());
      state = empty ? part : walk.template combine<Phase>(state, part);
      empty = false;
    }
    return state;
  }

  /// Combines the lanes of each segment, and leaves the result in all of them.
  template <class Phase, class State>
  SF_INLINE State join_lanes(State state) const {
    if constexpr (width == 1) {
      return fold_lanes<Phase>(walk.task.context, state);
    } else {
      SF_ROLLED for (int left = advance; left > 1; left = (left + 1) / 2) {
        const auto partner = add(lane_numbers<W>(), uniform<W>((left + 1) / 2 * width));
        const State joined = walk.template combine<Phase>(
            state, permute(state, bit_and(partner, uniform<W>(W - 1))));
        state = select(first_lanes<W>(left / 2 * width), joined, state);
      }
      return permute(state, segment_of_lane<W, width>());
    }
  }

 private:
  /// Fewer rounds would not repay closing each accumulator.
  static constexpr int least_rounds = 8;
  /// A chunk that spans runs no longer than this has offsets that fit 32 bits.
  static constexpr i64 longest_shared_run = 1 << 16;

  template <class Stream>
  static constexpr Step lane_step = width > 1 ? Step::unit : Stream::element_step;
  template <class Stream>
  SF_INLINE i64 lane_stride(Stream stream) const {
    return width > 1 ? Stream::bytes : walk.element_stride(stream);
  }

  template <class Phase, int accumulators, class State>
  SF_INLINE State fold_rounds(State state, const Place<Problem>& place, i64 done, i64 first,
                              int rounds) const {
    const auto& context = walk.task.context;
    constexpr int stride = accumulators * advance;
    typename Phase::template Local<W> locals[accumulators];
    SF_ROLLED for (int round = 0; round < rounds; ++round) {
      SF_UNROLL for (int a = 0; a < accumulators; ++a) {
        const auto item = map<Phase>(place, done + round * stride + a * advance, Whole<W>{});
        if (SF_RARELY(round == 0)) {
          locals[a] = Phase::template start<W>(context, item);
        } else {
          locals[a] = Phase::template step<W>(context, locals[a], item, uniform<W>(round * stride));
        }
      }
    }
    SF_UNROLL for (int a = 0; a < accumulators; ++a) {
      const auto firsts = add(uniform<W>(first + done + a * advance), cast<i64>(element_of_lane()));
      state = walk.template combine<Phase>(
          state, Phase::template close<W>(context, locals[a], uniform<W>(rounds), firsts));
    }
    return state;
  }
};

/// Keeps operand order: the lanes take consecutive pieces of the tile, W pieces at a time.
template <class Phase, int unroll, class Problem, int W, class Segment>
SF_INLINE auto fold_in_order(Walk<Problem, W>& walk, const Segment& segment,
                             const Place<Problem>& start) {
  const Tile& tile = walk.tile;
  const auto identity = walk.template identity<Phase>();
  auto state = identity;
  for (i64 run = tile.first_run; run < tile.end_run; ++run) {
    for (i64 begin = tile.begin; begin < tile.end;) {
      const i64 left = tile.end - begin;
      const int count = lesser<i64>(left, W);
      const int length = left < W ? 1 : lesser(left / W, walk.schedule.block_length);
      const Block<Problem, W, LanesAre::pieces, 0, unroll> block = {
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
/// for `ordered` the elements of one loop iteration.
template <class Phase, bool ordered, int unroll, int width = 1, class Problem, int W, class Segment>
SF_INLINE auto fold_along(Walk<Problem, W>& walk, const Segment& segment,
                          const Place<Problem>& start) {
  if constexpr (ordered) {
    return fold_in_order<Phase, unroll>(walk, segment, start);
  } else {
    return Interleaved<Problem, W, width>{walk, segment}.template fold<Phase, unroll>(start);
  }
}

}  // namespace sf

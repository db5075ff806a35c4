// The lanes share one segment, or a group of narrow columns, and fold a tile of it together.
//
// `Config::ordered` keeps operand order, with blocked chunks, as a `Scan` does unless it commutes.
// Otherwise they are interleaved, with
// `Config::accumulators` in each lane. `Config::single_chunk` promises that the tile is one chunk,
// with runs of at least a register; without that, short sums take up to 47% longer on a Zen 5.
#pragma once

#include "codegen/cpu/primitives/blocked.hpp"

namespace sf {

/// Each access of narrow columns is flat (the segments of one element are adjacent, and the next
/// element's follow) or the same for all segments.
template <class Flat, int width>
struct NarrowLocation : Flat {
  template <class Access, template <int> class Element, int W>
  SF_INLINE void load(Access access, Element<W>& element) const {
    if constexpr (Access::segment_step == Step::none) {
      sf::load<Access, Access::element_step>(element, this->address(access),
                                             this->space.template element_stride<Access>(),
                                             ceil_divide<int>(this->count, width));
      Access::fields([](auto, auto& value)
                         SF_LAMBDA { value = permute(value, element_of_lane<W, width>()); },
                     element);
    } else {
      Flat::load(access, element);
    }
  }
};

template <class Phase, int width, bool fills, class Problem>
SF_INLINE auto fold_interleaved_chunk(RegularTask<Problem>& task, const SegmentOf<Problem>& segment,
                                      const Addresses<Problem>& start, Elements chunk,
                                      Prefix<Problem, Phase, width>& prefix) {
  constexpr int W = Problem::Config::lanes;
  constexpr Along along = width > 1 ? Along::segments : Along::elements;
  const int length = chunk.end - chunk.begin;
  i64 run = chunk.first_run;
  auto at = task.seek(start, run, chunk.begin);
  ChunkOutputs<Phase, along> outputs(task, at, W % width == 0 ? length * width : 1);

  const auto locate = [&](u64 k, auto count, int turn) SF_LAMBDA {
    auto step = at.moved(task.space, 0, k * (W / width));
    task.template prefetch_ahead<Phase, along>(step, turn);
    auto where = task.template locate<along>(count, step, outputs.policy);
    return Conditional<(width > 1), NarrowLocation<decltype(where), width>, decltype(where)>{where};
  };
  const auto next_run = [&]() SF_LAMBDA {
    if (Problem::element_rank == 1 || ++run == chunk.end_run) return false;
    at = task.seek(start, run, chunk.begin);
    return true;
  };
  ChunkItems items(Phase{}, task, segment, prefix, locate, ceil_divide(length, W), W,
                   (length - 1) % W + 1);
  auto state = fold_interleaved<Phase, Problem::Config::accumulators, width, fills>(
      task, length, task.index_of(run, chunk.begin), items, next_run);
  outputs.send(task, length * width);
  prefix.end_chunk(task);
  return state;
}

template <class Phase, class Problem>
SF_INLINE auto fold_in_order(RegularTask<Problem>& task, const SegmentOf<Problem>& segment,
                             const Addresses<Problem>& start, Prefix<Problem, Phase, 1>& prefix) {
  constexpr int W = Problem::Config::lanes;
  const Elements& tile = task.tile;
  auto identity = task.template identity<Phase>();
  auto state = identity;
  for (i64 run = tile.first_run; run < tile.end_run; ++run) {
    for (i64 begin = tile.begin; begin < tile.end;) {
      const i64 left = tile.end - begin;
      const int count = lesser<i64>(left, W);
      const int length = left < W ? 1 : lesser(left / W, task.given.chunk_steps);
      BlockedChunks<Problem, Along::elements> chunks = {task, task.seek(start, run, begin), count,
                                                        length, task.index_of(run, begin)};
      Prefix<Problem, Phase, W> of_lanes;
      if constexpr (Phase::scans) {
        Prefix<Problem, typename Phase::Scan, W> none;
        of_lanes = prefix.share_out(task, chunks.fold(segment, none), count);
      }
      const auto next = select(first_lanes<W>(count), chunks.fold(segment, of_lanes), identity);
      if (run == tile.first_run && begin == tile.begin) {
        state = next;
      } else {
        const auto before =
            select(first_lanes<W>(1), fold_lanes<Phase>(task.context, state), identity);
        state = task.template combine<Phase>(before, next);
      }
      begin += count * length;
    }
  }
  return state;
}

/// The state of the task's tile of the `width` segments at `start`. Its lanes are still to be
/// combined, in order.
template <class Phase, int width, class Problem>
SF_INLINE auto fold_shared(RegularTask<Problem>& task, const SegmentOf<Problem>& segment,
                           const Addresses<Problem>& start) {
  using Config = typename Problem::Config;
  constexpr int ways = Config::accumulators;
  constexpr bool one_run = Problem::element_rank == 1;
  Prefix<Problem, Phase, width> prefix(task, task.carries);
  if constexpr (Config::ordered || (!Phase::commutative && Config::lanes > 1)) {
    return fold_in_order<Phase>(task, segment, start, prefix);
  } else if constexpr (Config::single_chunk && (one_run || !is_paired<Problem, Phase>)) {
    return fold_interleaved_chunk<Phase, width, true>(task, segment, start, task.tile, prefix);
  } else {
    // The first accumulator also takes the steps that do not make a whole round.
    const i64 longest = (task.given.chunk_steps + 1 - ways) * ways * (Config::lanes / width);
    const i64 runs = one_run || ways > 1 || is_paired<Problem, Phase> ? 1 : task.given.chunk_runs;
    return fold_chunks<Phase>(task, task.tile, longest, runs, [&](Elements chunk) SF_LAMBDA {
      return fold_interleaved_chunk<Phase, width, false>(task, segment, start, chunk, prefix);
    });
  }
}

}  // namespace sf

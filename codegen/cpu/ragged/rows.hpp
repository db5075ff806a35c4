// Ragged segments of rows: the lanes hold columns, and go down one segment at a time.
// With one lane it also serves states that are too large for registers.
#pragma once

#include "codegen/cpu/ragged/tiles.hpp"

namespace sf {

template <class Problem>
struct RowFolder {
  static constexpr int W = Problem::Config::lanes;

  SF_INLINE explicit RowFolder(const Strip<Problem>&) {}

  template <class Phase>
  SF_INLINE auto fold(const OpenSegment<Problem>& open, i64 begin, i64 end,
                      const void* carries = nullptr) const {
    const Strip<Problem>& strip = open.strip;
    typename OpenSegment<Problem>::template States<Phase> states;
    SF_UNROLL for (auto& state : states.of) state = strip.template identity<Phase>();
    Prefix<Problem, Phase, W> prefixes[Problem::Config::registers];
    SF_UNROLL for (int v = 0; v < Problem::Config::registers; ++v) prefixes[v] =
        Prefix<Problem, Phase, W>(strip, carries, v);
    const i64 last = Offsets<Problem>(strip.space.words).last;
    for (i64 first = begin, length = 0; first < end; first += length) {
      length = lesser<i64>(max_chunk, end - first);
      const auto item = [&](u64 k, int v, int) SF_LAMBDA {
        strip.prefetch_row(first + k + strip.prefetch_distance, v);
        strip.template prefetch_gathers<Phase>(open.segments[v], first + k, last, v);
        return strip.template map_row<Phase>(open.segments[v], first + k, v, prefixes[v]);
      };
      Chunk<Phase, W, Problem::Config::registers> chunk;
      chunk.fold(strip.context, 0, length, item, strip.registers());
      open.each([&](int v) SF_LAMBDA {
        auto next =
            chunk.close(strip.context, uniform<W>(i32(length)), uniform<W>(first - open.origin), v);
        states.of[v] = first == begin ? next : strip.template combine<Phase>(states.of[v], next);
        prefixes[v].end_chunk(strip);
      });
    }
    return states;
  }

  SF_INLINE void run(OpenSegment<Problem>& open, const Range& range) const {
    Offsets<Problem> offsets(open.strip.space.words);
    i64 begin = range.begin;
    for (i64 segment = range.first_segment; segment < range.end_segment; ++segment) {
      const i64 end = offsets.within(segment + 1, begin, range.end);
      open.run(*this, segment, begin, end);
      begin = end;
    }
  }
};

template <class Problem>
SF_INLINE void ragged_rows(const Task<Problem>& task) {
  run_ragged<RowFolder<Problem>>(task);
}

}  // namespace sf

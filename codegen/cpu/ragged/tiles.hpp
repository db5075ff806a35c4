// How ragged segments are shared among tasks: by the merge path, as in Merrill and Garland,
// "Merge-Based Parallel Sparse Matrix-Vector Multiplication" (SC 2016).
//
// Elements and segment ends are counted alike and cut into equal tiles, so that neither skew nor
// many empty segments upset the balance. Unlike theirs, a tile's boundary moves back to the start
// of the segment that it falls in, unless that is longer than a tile. Such *split* segments leave
// partial results, at most two to a tile, which a further pass joins in order.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cpu/primitives/strip.hpp"
#include "codegen/cpu/ragged/arguments.hpp"

namespace sf {

template <class Problem>
struct Offsets {
  using Offset = typename Problem::Offset;

  u64 base;
  i64 first;
  i64 last;

  SF_INLINE explicit Offsets(const u64* words)
      : base(words[Problem::offsets_word]),
        first(words[Problem::offsets_word + 1]),
        last(words[Problem::offsets_word + 2]) {}

  SF_INLINE u64 address(i64 segment) const { return base + segment * sizeof(Offset); }

  /// Unchecked offsets are clamped. Each segment then starts where the one before ended, so garbage
  /// costs no more time than valid offsets do.
  SF_INLINE i64 within(i64 segment, i64 low, i64 high) const {
    const Offset offset = read<Offset>(address(segment));
    return Problem::checked ? i64(offset) : clamp_offset(offset, low, high);
  }
  SF_INLINE i64 operator[](i64 segment) const { return within(segment, first, last); }
};

/// Elements `begin` to `end` of the whole array, which are all or part of these segments.
struct Range {
  i64 first_segment;
  i64 end_segment;
  i64 begin;
  i64 end;
};

/// The segment that a strip of up to `Config::registers` is working on.
template <class Problem>
struct OpenSegment {
  static constexpr int W = Problem::Config::lanes;
  static constexpr int registers = Problem::Config::registers;

  template <class Phase>
  struct States {
    StateOf<Phase, W> of[registers];
  };

  Strip<Problem> strip;
  SegmentOf<Problem> segments[registers];
  i64 index;
  /// The position of the segment's first element.
  i64 origin;

  SF_INLINE explicit OpenSegment(const Strip<Problem>& columns) : strip(columns) {}

  /// Calls `f(v)` for each register in use.
  template <class F>
  SF_INLINE void each(F f) const {
    SF_UNROLL for (int v = 0; v < registers; ++v) {
      if (v == 0 || v < strip.registers()) f(v);
    }
  }

  SF_INLINE void enter(i64 segment, i64 begin, i64 end) {
    index = segment;
    origin = begin;
    each([&](int v) SF_LAMBDA {
      segments[v].begin = uniform<W>(begin);
      segments[v].length = uniform<W>(end - begin);
      strip.enter(segments[v], strip.of_segment(index, v));
    });
  }

  template <class Phase>
  SF_INLINE void finish(const States<Phase>& states, bool stores) {
    each([&](int v) SF_LAMBDA {
      strip.template finish<Phase>(segments[v], states.of[v], strip.of_segment(index, v), stores);
    });
  }

  /// Runs every phase on one segment.
  template <class Kernel>
  SF_INLINE void run(Kernel& kernel, i64 segment, i64 begin, i64 end) {
    enter(segment, begin, end);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      finish<Phase>(kernel.template fold<Phase>(*this, begin, end), true);
    });
  }
};

/// Runs a task. The kernel has `fold<Phase>(open, begin, end)` for part of one segment, and
/// `run(open, range)` for whole segments.
template <class Problem>
class RaggedTask {
 public:
  using Open = OpenSegment<Problem>;

  SF_INLINE explicit RaggedTask(const Task<Problem>& task)
      : task_(task),
        given_(task.template arguments<RaggedArguments<i64>>()),
        offsets_(task.space.words),
        tile_(task.index / given_.strips.count),
        strip_(task.index % given_.strips.count) {}

  SF_INLINE Strip<Problem> strip() const { return {task_, given_.strips, strip_}; }

  template <class Kernel>
  SF_INLINE void run(Kernel& kernel) const {
    Open open(strip());
    if (!Problem::checked && elements() > given_.most_elements) return;  // the call fails
    if (given_.pass % 2 == 1) {
      in_this_phase([&](auto phase) SF_LAMBDA { join<phase.value>(open); });
      return;
    }
    const Range whole = given_.pass == 0 ? bound_tile() : Range{};
    SF_ROLLED for (int side = 0; side < 2; ++side) {
      if (side == 1) kernel.run(open, whole);
      if (given_.tiles == 1 || partial(2 * tile_ + side).first_segment < 0) continue;
      in_this_phase([&](auto phase)
                        SF_LAMBDA { fold_partial<phase.value>(kernel, open, 2 * tile_ + side); });
    }
  }

 private:
  struct Boundary {
    i64 segment;
    i64 position;
    bool is_inside;
  };

  template <int phase = 0, class F>
  SF_INLINE void in_this_phase(F f) const {
    if (given_.pass / 2 == phase) f(Tag<phase>{});
    if constexpr (phase + 1 < Problem::phase_count) in_this_phase<phase + 1>(f);
  }

  /// Those of the offsets themselves, so that unchecked ones are cut where checked ones would be.
  SF_INLINE i64 elements() const { return offsets_[task_.space.segment_extent(0)] - offsets_[0]; }

  /// Later boundaries find later segments even among garbage offsets, so each has exactly one task.
  SF_INLINE Boundary boundary(i64 tile, i64 size) const {
    const i64 count = task_.space.segment_extent(0);
    if (tile == 0 || tile == given_.tiles) {
      return {tile == 0 ? 0 : count, offsets_[tile == 0 ? 0 : count], false};
    }
    const i64 first = offsets_[0];
    const i64 target = tile * size;
    i64 segment = 0;
    for (i64 beyond = count + 1; beyond - segment > 1;) {
      const i64 middle = segment + (beyond - segment) / 2;
      (offsets_[middle] - first <= target - middle ? segment : beyond) = middle;
    }
    const i64 begin = offsets_[segment];
    const bool is_inside =
        segment < count && target - segment > begin - first && offsets_[segment + 1] - begin > size;
    return {segment, is_inside ? first + (target - segment) : begin, is_inside};
  }

  /// Records the tile's parts of split segments, and returns the whole segments between them.
  SF_INLINE Range bound_tile() const {
    const i64 size = given_.tile_size(elements() + task_.space.segment_extent(0));
    // Offsets may be near the largest number, so only their differences are compared.
    const auto toward = [](i64 from, i64 to, i64 most)
                            SF_LAMBDA { return from + lesser(to - from, most); };
    Boundary boundaries[2];
    SF_ROLLED for (int side = 0; side < 2; ++side) boundaries[side] = boundary(tile_ + side, size);
    const auto [from, to] = boundaries;
    const i64 first = from.segment + from.is_inside;
    const i64 begin = from.is_inside ? toward(from.position, offsets_[first], size) : from.position;
    const i64 end = to.is_inside ? offsets_[to.segment] : to.position;
    if (given_.tiles > 1) {
      const bool has_tail = to.is_inside && to.segment >= first;
      partial(2 * tile_) = {from.is_inside ? from.segment : -1, first, from.position, begin};
      partial(2 * tile_ + 1) = {has_tail ? to.segment : -1, to.segment + 1, end,
                                toward(end, to.position, size)};
    }
    return {first, to.segment, begin, end < begin ? begin : toward(begin, end, 2 * size)};
  }

  /// A partial result that does not exist has segment -1.
  SF_INLINE Range& partial(i64 index) const {
    const i64 bytes = partial_header_bytes + Problem::phase_count * given_.state_bytes;
    return *reinterpret_cast<Range*>(task_.scratch() + (strip_ * 2 * given_.tiles + index) * bytes);
  }

  /// Those of a partial result, and once they have been joined those of its whole segment.
  template <int phase>
  SF_INLINE auto& states(i64 index) const {
    using States = typename Open::template States<PhaseOf<Problem, phase>>;
    return *reinterpret_cast<States*>(u64(&partial(index)) + partial_header_bytes +
                                      phase * given_.state_bytes);
  }

  /// Enters a partial result's segment, and finishes its first `phases`.
  template <int phases>
  SF_INLINE void resume(Open& open, i64 index) const {
    if constexpr (phases == 0) {
      const i64 segment = partial(index).first_segment;
      open.enter(segment, offsets_[segment], offsets_[segment + 1]);
    } else {
      resume<phases - 1>(open, index);
      open.template finish<PhaseOf<Problem, phases - 1>>(states<phases - 1>(index), false);
    }
  }

  template <int phase, class Kernel>
  SF_INLINE void fold_partial(Kernel& kernel, Open& open, i64 index) const {
    resume<phase>(open, index);
    states<phase>(index) = kernel.template fold<PhaseOf<Problem, phase>>(open, partial(index).begin,
                                                                         partial(index).end);
  }

  template <int phase>
  SF_INLINE void join(Open& open) const {
    using Phase = PhaseOf<Problem, phase>;
    for (i64 first = 0, end = 1; first < 2 * given_.tiles; first = end++) {
      const i64 segment = partial(first).first_segment;
      if (segment < 0) continue;
      auto& total = states<phase>(first);
      for (; end < 2 * given_.tiles && partial(end).first_segment <= segment; ++end) {
        if (partial(end).first_segment < 0) continue;
        SF_ROLLED for (int v = 0; v < Open::registers; ++v) {
          total.of[v] = task_.template combine<Phase>(total.of[v], states<phase>(end).of[v]);
        }
      }
      if constexpr (phase + 1 < Problem::phase_count) {
        for (i64 other = first + 1; other < end; ++other) states<phase>(other) = total;
      }
      resume<phase>(open, first);
      open.template finish<Phase>(total, true);
    }
  }

  const Task<Problem>& task_;
  RaggedArguments<i64> given_;
  Offsets<Problem> offsets_;
  i64 tile_;
  i64 strip_;
};

}  // namespace sf

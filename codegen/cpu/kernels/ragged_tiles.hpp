// How ragged segments are shared among tasks.
//
// Elements and segment ends are counted alike and cut into equal *tiles*, so that neither skew nor
// runs of empty segments upset the balance. A cut moves back to the start of the segment that it
// falls in, unless that is a *giant*: longer than a tile. Giants are folded in *pieces*, at most
// two to a tile, which a further pass joins in order.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cpu/kernels/irregular_schedule.hpp"
#include "codegen/cpu/kernels/kept_columns.hpp"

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
struct Stretch {
  i64 first_segment;
  i64 end_segment;
  i64 begin;
  i64 end;
};

/// Up to `vectors` registers of columns, and the segment that they are working on.
template <class Problem, int W, int vectors>
class RaggedStrip {
 public:
  template <class Phase>
  struct States {
    typename Phase::template State<W> of[vectors];
  };

  SF_INLINE RaggedStrip(const Task<Problem>& given, StripColumns columns)
      : task(given), columns_(columns) {}

  /// Calls `f(v, columns)` for each register in use.
  template <class F>
  SF_INLINE void each(F f) const {
    SF_UNROLL for (int v = 0; v < vectors; ++v) {
      if (v > 0 && v * W >= columns_.count) break;
      f(v, columns_.template part<Problem, W>(v));
    }
  }

  SF_INLINE void enter(i64 segment, i64 begin, i64 end) {
    index_ = segment;
    origin = begin;
    each([&](int v, auto columns) SF_LAMBDA {
      segments[v] = columns.load_inputs(task, segment);
      segments[v].begin = uniform<W>(begin);
      segments[v].length = uniform<W>(end - begin);
      Problem::template enter<W>(task.context, segments[v]);
    });
  }

  template <class Phase>
  SF_INLINE States<Phase> identity() const {
    States<Phase> states;
    SF_UNROLL for (auto& state : states.of) state = Phase::template identity<W>(task.context);
    return states;
  }

  template <class Phase>
  SF_INLINE void finish(const States<Phase>& states) {
    each([&](int v, auto columns) SF_LAMBDA {
      task.template finish<Phase>(segments[v], states.of[v], first_lanes<W>(columns.count));
    });
  }

  template <class Phase>
  SF_INLINE void store_results() const {
    each([&](int v, auto columns)
             SF_LAMBDA { columns.template store_results<Phase>(task, index_, segments[v]); });
  }

  /// Runs every phase on one segment.
  template <class Kernel>
  SF_INLINE void run(Kernel& kernel, i64 segment, i64 begin, i64 end) {
    enter(segment, begin, end);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      finish<Phase>(kernel.template fold<Phase>(*this, begin, end));
      store_results<Phase>();
    });
  }

  const Task<Problem>& task;
  typename Problem::template Segment<W> segments[vectors];
  /// The position of the segment's first element.
  i64 origin;

 private:
  StripColumns columns_;
  i64 index_;
};

/// Runs a task. The kernel has `fold<Phase>(strip, begin, end)` for part of one segment, and
/// `run(strip, stretch)` for whole segments.
template <class Problem, int W, int vectors>
class RaggedTask {
 public:
  using Strip = RaggedStrip<Problem, W, vectors>;

  SF_INLINE explicit RaggedTask(const Task<Problem>& task)
      : task_(task),
        schedule_(task.template arguments<RaggedSchedule<i64>>()),
        offsets_(task.space.words),
        tile_(task.index / schedule_.strips),
        strip_(task.index % schedule_.strips) {}

  SF_INLINE StripColumns columns() const { return {task_.space, strip_, schedule_.strip_columns}; }

  template <class Kernel>
  SF_INLINE void run(Kernel& kernel, Strip& strip) const {
    if (!Problem::checked && elements() > schedule_.most_elements) return;  // the call fails
    if (schedule_.pass % 2 == 1) {
      in_this_phase([&](auto phase) SF_LAMBDA { join<phase.value>(strip); });
      return;
    }
    const Stretch whole = schedule_.pass == 0 ? cut_tile() : Stretch{};
    SF_ROLLED for (int side = 0; side < 2; ++side) {
      if (side == 1) kernel.run(strip, whole);
      if (schedule_.tiles == 1 || piece(2 * tile_ + side).first_segment < 0) continue;
      in_this_phase([&](auto phase)
                        SF_LAMBDA { fold_piece<phase.value>(kernel, strip, 2 * tile_ + side); });
    }
  }

 private:
  struct Cut {
    i64 segment;
    i64 position;
    bool is_inside;
  };

  template <int phase = 0, class F>
  SF_INLINE void in_this_phase(F f) const {
    if (schedule_.pass / 2 == phase) f(Tag<phase>{});
    if constexpr (phase + 1 < Problem::phase_count) in_this_phase<phase + 1>(f);
  }

  /// Those of the offsets themselves, so that unchecked ones are cut where checked ones would be.
  SF_INLINE i64 elements() const { return offsets_[task_.space.segment_extent(0)] - offsets_[0]; }

  /// Later cuts find later segments even among garbage offsets, so each has exactly one task.
  SF_INLINE Cut cut(i64 tile, i64 size) const {
    const i64 count = task_.space.segment_extent(0);
    if (tile == 0 || tile == schedule_.tiles) {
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

  /// Records the tile's pieces, and returns the whole segments between them.
  SF_INLINE Stretch cut_tile() const {
    const i64 size = schedule_.tile_size(elements() + task_.space.segment_extent(0));
    // Offsets may be near the largest number, so only their differences are compared.
    const auto toward = [](i64 from, i64 to, i64 most)
                            SF_LAMBDA { return from + lesser(to - from, most); };
    Cut cuts[2];
    SF_ROLLED for (int side = 0; side < 2; ++side) cuts[side] = cut(tile_ + side, size);
    const auto [from, to] = cuts;
    const i64 first = from.segment + from.is_inside;
    const i64 begin = from.is_inside ? toward(from.position, offsets_[first], size) : from.position;
    const i64 end = to.is_inside ? offsets_[to.segment] : to.position;
    if (schedule_.tiles > 1) {
      const bool has_tail = to.is_inside && to.segment >= first;
      piece(2 * tile_) = {from.is_inside ? from.segment : -1, first, from.position, begin};
      piece(2 * tile_ + 1) = {has_tail ? to.segment : -1, to.segment + 1, end,
                              toward(end, to.position, size)};
    }
    return {first, to.segment, begin, end < begin ? begin : toward(begin, end, 2 * size)};
  }

  /// A piece that does not exist has segment -1.
  SF_INLINE Stretch& piece(i64 index) const {
    const i64 bytes = piece_header_bytes + Problem::phase_count * schedule_.state_bytes;
    return *reinterpret_cast<Stretch*>(task_.template scratch<u8>() +
                                       (strip_ * 2 * schedule_.tiles + index) * bytes);
  }

  /// Those of the piece, and once they have been joined those of its whole segment.
  template <int phase>
  SF_INLINE auto& states(i64 index) const {
    using States = typename Strip::template States<PhaseOf<Problem, phase>>;
    return *reinterpret_cast<States*>(u64(&piece(index)) + piece_header_bytes +
                                      phase * schedule_.state_bytes);
  }

  /// Enters the piece's segment, and finishes its first `phases`.
  template <int phases>
  SF_INLINE void resume(Strip& strip, i64 index) const {
    if constexpr (phases == 0) {
      const i64 segment = piece(index).first_segment;
      strip.enter(segment, offsets_[segment], offsets_[segment + 1]);
    } else {
      resume<phases - 1>(strip, index);
      strip.template finish<PhaseOf<Problem, phases - 1>>(states<phases - 1>(index));
    }
  }

  template <int phase, class Kernel>
  SF_INLINE void fold_piece(Kernel& kernel, Strip& strip, i64 index) const {
    resume<phase>(strip, index);
    states<phase>(index) =
        kernel.template fold<PhaseOf<Problem, phase>>(strip, piece(index).begin, piece(index).end);
  }

  template <int phase>
  SF_INLINE void join(Strip& strip) const {
    using Phase = PhaseOf<Problem, phase>;
    for (i64 first = 0, end = 1; first < 2 * schedule_.tiles; first = end++) {
      const i64 segment = piece(first).first_segment;
      if (segment < 0) continue;
      auto& total = states<phase>(first);
      for (; end < 2 * schedule_.tiles && piece(end).first_segment <= segment; ++end) {
        if (piece(end).first_segment < 0) continue;
        SF_ROLLED for (int v = 0; v < vectors; ++v) {
          total.of[v] =
              Phase::template combine<W>(task_.context, total.of[v], states<phase>(end).of[v]);
        }
      }
      if constexpr (phase + 1 < Problem::phase_count) {
        for (i64 other = first + 1; other < end; ++other) states<phase>(other) = total;
      }
      resume<phase + 1>(strip, first);
      strip.template store_results<Phase>();
    }
  }

  const Task<Problem>& task_;
  RaggedSchedule<i64> schedule_;
  Offsets<Problem> offsets_;
  i64 tile_;
  i64 strip_;
};

}  // namespace sf

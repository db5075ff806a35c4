// How ragged segments are shared among tasks: by the merge path, as in Merrill and Garland,
// "Merge-Based Parallel Sparse Matrix-Vector Multiplication" (SC 2016).
//
// Elements and segment ends are counted alike and cut into equal tiles, so that neither skew nor
// many empty segments upset the balance. Unlike theirs, a tile's boundary moves back to the start
// of the segment that it falls in, unless that is longer than a tile. Such *split* segments leave
// partial results, at most two to a tile, which a further pass joins in order. If they are
// scanned, their tiles form a chain.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cpu/primitives/chain.hpp"
#include "codegen/cpu/primitives/strip.hpp"
#include "codegen/cpu/primitives/write_combining.hpp"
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
        last(words[Problem::offsets_word + 2]) {
    if constexpr (!Problem::checked) first = (*this)[0];  // a concat's places count from there
  }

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

/// Runs a task. The kernel has `fold<Phase>(open, begin, end, carries)` for part of one segment,
/// and `run(open, range)` for whole segments.
template <class Problem>
class RaggedTask {
 public:
  using Open = OpenSegment<Problem>;

  SF_INLINE RaggedTask(const Task<Problem>& task, i64 tile, i64 strip)
      : task_(task),
        given_(task.template arguments<RaggedArguments<i64>>()),
        offsets_(task.space.words),
        tile_(tile),
        strip_(strip) {}

  SF_INLINE Strip<Problem> strip() const { return {task_, given_.strips, strip_}; }

  template <class Kernel>
  SF_INLINE void run(Kernel& kernel, Chain<Problem>& chain) const {
    Open open(strip());
    if (!Problem::checked && elements() > given_.most_elements) return;  // the call fails
    if (given_.pass % 2 == 1) {
      in_this_phase([&](auto phase) SF_LAMBDA { join<phase.value>(open); });
      return;
    }
    Range whole = {};
    if (given_.pass == 0) {
      Parts parts = bound_tile();
      whole = parts.whole;
      if (given_.tiles > 1)
        partial(2 * tile_) = parts.split[0], partial(2 * tile_ + 1) = parts.split[1];
    }
    const void* carries = nullptr;
    in_this_phase([&](auto phase) SF_LAMBDA {
      if constexpr (PhaseOf<Problem, phase.value>::scans) {
        if (given_.tiles > 1) carries = pass_on<phase.value>(kernel, chain);
        // A tile within one segment has just been read, and the next one probably has not.
        if (carries != nullptr && partial(2 * tile_).end - partial(2 * tile_).begin == tile_size())
          open.strip.prefetch_distance =
              (chain.peek() - strip_ * given_.tiles - tile_) * tile_size();
      }
    });
    SF_ROLLED for (int side = 0; side < 2; ++side) {
      if (side == 1) kernel.run(open, whole);
      if (given_.tiles == 1 || partial(2 * tile_ + side).first_segment < 0) continue;
      in_this_phase([&](auto phase) SF_LAMBDA {
        const i64 index = 2 * tile_ + side;
        resume<phase.value>(open, partial(index).first_segment, index);
        states<phase.value>(index) = kernel.template fold<PhaseOf<Problem, phase.value>>(
            open, partial(index).begin, partial(index).end, side == 0 ? carries : nullptr);
      });
    }
  }

 private:
  struct Boundary {
    i64 segment;
    i64 position;
    bool is_inside;
  };

  /// A tile's whole segments, and the parts of split ones before and after them.
  struct Parts {
    Range whole;
    Range split[2];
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

  SF_INLINE i64 tile_size() const {
    return given_.tile_size(elements() + task_.space.segment_extent(0));
  }

  SF_INLINE Parts bound_tile() const {
    const i64 size = tile_size();
    // Offsets may be near the largest number, so only their differences are compared.
    const auto toward = [](i64 from, i64 to, i64 most)
                            SF_LAMBDA { return from + lesser(to - from, most); };
    Boundary boundaries[2];
    SF_ROLLED for (int side = 0; side < 2; ++side) boundaries[side] = boundary(tile_ + side, size);
    const auto [from, to] = boundaries;
    const i64 first = from.segment + from.is_inside;
    const i64 begin = from.is_inside ? toward(from.position, offsets_[first], size) : from.position;
    const i64 end = to.is_inside ? offsets_[to.segment] : to.position;
    const bool has_tail = to.is_inside && to.segment >= first;
    return {{first, to.segment, begin, end < begin ? begin : toward(begin, end, 2 * size)},
            {{from.is_inside ? from.segment : -1, first, from.position, begin},
             {has_tail ? to.segment : -1, to.segment + 1, end, toward(end, to.position, size)}}};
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
  SF_INLINE void resume(Open& open, i64 segment, i64 index) const {
    if constexpr (phases == 0) {
      open.enter(segment, offsets_[segment], offsets_[segment + 1]);
    } else {
      resume<phases - 1>(open, segment, index);
      open.template finish<PhaseOf<Problem, phases - 1>>(states<phases - 1>(index), false);
    }
  }

  /// Publishes the total of the segment that the tile leaves open, if any. Returns the carries of
  /// the one that it finds open.
  template <int phase, class Kernel>
  SF_INLINE const void* pass_on(Kernel& kernel, Chain<Problem>& chain) const {
    using Scan = typename PhaseOf<Problem, phase>::Scan;
    const i64 origin = strip_ * given_.tiles;
    const auto reduce = [&](i64 ticket, void* totals) SF_OUTLINED {
      RaggedTask other(task_, ticket - origin, strip_);
      Parts parts = other.bound_tile();
      const int side = parts.split[1].first_segment >= 0;
      Range part = parts.split[side];
      auto& result = *static_cast<typename Open::template States<Scan>*>(totals);
      if (part.first_segment < 0 || part.first_segment != parts.whole.end_segment) {
        for (auto& state : result.of) state = task_.template identity<Scan>();
        return;
      }
      Open open(strip());
      resume<phase>(open, part.first_segment, 2 * other.tile_ + side);
      result = kernel.template fold<Scan>(open, part.begin, part.end);
    };
    chain.template publish<Scan>(origin + tile_, reduce);
    const i64 segment = partial(2 * tile_).first_segment;
    if (segment < 0) return nullptr;
    const u64 first = (u64(offsets_[segment]) - offsets_[0] + segment) / tile_size();
    return chain.template carries<Scan>(origin + lesser<u64>(first, tile_), origin + tile_,
                                        Open::registers, reduce);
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
      resume<phase>(open, segment, first);
      open.template finish<Phase>(total, true);
    }
  }

  const Task<Problem>& task_;
  RaggedArguments<i64> given_;
  Offsets<Problem> offsets_;
  i64 tile_;
  i64 strip_;
};

template <class Kernel, class Problem>
SF_INLINE void run_ragged(const Task<Problem>& task) {
  auto given = task.template arguments<RaggedArguments<i64>>();
  Chain<Problem> chain(task, given.chain);
  bool is_chained = false;
  for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA { is_chained |= Phase::scans; });
  is_chained &= given.chain.tiles > 0;
  with_combiners(task, [&]() SF_LAMBDA {
    do {
      const i64 ticket = is_chained ? chain.draw() : 0;
      if (ticket < 0) return;
      RaggedTask<Problem> tile(task,
                               is_chained ? ticket % given.tiles : task.index / given.strips.count,
                               is_chained ? ticket / given.tiles : task.index % given.strips.count);
      Kernel kernel(tile.strip());
      tile.run(kernel, chain);
    } while (is_chained);
  });
}

}  // namespace sf

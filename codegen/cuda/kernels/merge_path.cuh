// Shares out ragged segments evenly, whatever their lengths.
//
// The *path* passes each element and each segment's end, in order. A *part* is an equal stretch of
// it: it folds its elements, and finishes the segments whose ends it holds.
//
// Unchecked offsets may be anything. Parts then still share out the segments and the elements, and
// an element is only ever mapped as one of a segment that contains it.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cuda/kernels/batch.cuh"
#include "codegen/cuda/kernels/ragged_arguments.hpp"

namespace sf {

/// A point on the path, after this many segments have ended and before this element.
struct Cut {
  i64 segment;
  i64 position;
};

/// Config: `flat` if a segment's number also counts the columns, of which the kernel then sees one.
/// `covers` if unchecked offsets must span all elements. Their ends are then taken to, so that no
/// output is left unwritten while the error is on its way.
template <class Problem, class Config>
class Path {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  using Segment = typename Thread<Problem>::Segment;

  Thread<Problem> thread;
  const RaggedArguments<i64> arguments;

  SF_DEVICE explicit Path(const u64* words)
      : thread(words),
        arguments(thread.template arguments<RaggedArguments<i64>>()),
        offsets_(words[Problem::offsets_word]),
        first_(words[Problem::offsets_word + 1]),
        last_(words[Problem::offsets_word + 2]),
        part_length_(arguments.part_length) {
    if constexpr (!Problem::checked && !Config::covers) {
      first_ = offset(0);
      const i64 elements = offset(arguments.segments) - first_;
      last_ = elements > arguments.elements ? first_ : first_ + elements;  // too many is an error
      if (elements >= arguments.elements) return;
      const u64 path = elements + segment_weight * arguments.segments;
      part_length_ = clamp<i64>((path - 1) / arguments.wanted_parts + 1, arguments.shortest_part,
                                part_length_);
    }
  }

  SF_DEVICE i64 offset(i64 index) const {
    using Offset = typename Problem::Offset;
    const Offset value = load_cached<Offset>(offsets_ + index * sizeof(Offset));
    if (Config::covers && (index == 0 || index == arguments.segments))
      return index == 0 ? first_ : last_;
    return Problem::checked ? i64(value) : clamp_offset(value, first_, last_);
  }

  /// Where a part starts. The whole warp calls it, and each group of 2^bits lanes searches for one
  /// part, finding that many bits of its segment per round. A probe is clamped between those around
  /// it, so that every search sees the same rising offsets.
  SF_DEVICE Cut cut(i64 part, int bits) const {
    const int lanes = 1 << bits;
    const int own = lane_index() & (lanes - 1);
    const u32 group = all_lanes >> (warp_size - lanes) << (lane_index() - own);
    const i64 target = part * part_length_;
    int shift = 0;
    while (arguments.segments >> shift >= lanes) shift += bits;

    i64 ended = 0;
    i64 low = first_;
    i64 high = last_;
    SF_NO_UNROLL for (; shift >= 0; shift -= bits) {
      const i64 tried = ended + (i64(own + 1) << shift);
      const bool probes = own + 1 < lanes && tried <= arguments.segments;
      i64 end = probes ? offset(tried) : high;
      if constexpr (!Problem::checked) {
        end = clamp(end, low, high);
        SF_NO_UNROLL for (int distance = 1; distance < lanes; distance *= 2) {
          end = maximum(end, shuffle_up(end, distance, lanes));
        }
      }
      const int passed =
          popcount(ballot(probes && end - first_ + segment_weight * (tried - 1) < target) & group);
      const i64 last_passed = shuffle(end, maximum(passed - 1, 0), lanes);
      if (passed > 0) low = last_passed;
      high = shuffle(end, passed, lanes);
      ended += i64(passed) << shift;
    }
    return {ended, first_ + clamp(target - segment_weight * ended, low - first_, high - first_)};
  }

  /// A segment, ready to map its elements from `from` to `to`.
  SF_DEVICE Segment enter_around(i64 segment, i64 column, i64 from, i64 to) const {
    if constexpr (!Phase::uses_segment) return {};
    const i64 begin = offset(segment);
    const i64 end = offset(segment + 1);
    if constexpr (Problem::checked) return enter(segment, column, begin, end);
    return enter(segment, column, minimum(begin, from), maximum(end, to));
  }

  /// Finishes a segment in `count` adjacent columns, which start a vector if they are several.
  template <int count>
  SF_DEVICE void finish(i64 segment, i64 column, const State* states) {
    const i64 begin = offset(segment);
    const i64 end = maximum(begin, offset(segment + 1));
    Segment segments[count];
    unrolled<count>([&](int i) {
      segments[i] = enter(segment, column + i, begin, end);
      thread.template finish<Phase>(segments[i], states[i]);
    });
    Phase::results([&]<class Access>(Access) {
      const auto& space = thread.space;
      const u64 address = Config::flat ? space.template address<Access>(segment)
                                       : space.template address<Access>(segment, column);
      transfer_records<Access, count, Access::segment_step>(
          Global{}, address, space.template segment_stride<Access>(), segments);
    });
  }

 private:
  SF_DEVICE Segment enter(i64 number, i64 column, i64 begin, i64 end) const {
    Segment segment{};
    segment.begin = begin;
    segment.length = end - begin;
    if constexpr (Config::flat) {
      thread.enter(segment, number);
    } else {
      thread.enter(segment, number, column);
    }
    return segment;
  }

  u64 offsets_;
  i64 first_;
  i64 last_;
  i64 part_length_;
};

/// A part, in 32 bits: its segments count from 0, and its positions from `origin`. The segment
/// numbered `ends` is still open at its end.
struct Part {
  i64 first_segment;
  i64 origin;
  int ends;
  int begin;
  int end;

  SF_DEVICE Part(Cut from, Cut to, i64 origin)
      : first_segment(from.segment),
        origin(origin),
        ends(int(to.segment - from.segment)),
        begin(int(from.position - origin)),
        end(int(to.position - origin)) {}

  /// Past `end` for the open segment and those after it.
  template <class Problem, class Config>
  SF_DEVICE int end_of(const Path<Problem, Config>& path, int segment) const {
    if (segment >= ends) return end + 1;
    const i64 position = path.offset(first_segment + 1 + segment) - origin;
    return int(Problem::checked ? position : clamp<i64>(position, begin, end));
  }
};

}  // namespace sf

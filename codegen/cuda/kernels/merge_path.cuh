// Shares out ragged segments evenly, whatever their lengths.
//
// The *path* passes each element and each segment's end, in order. A *part* is an equal stretch of
// it: it folds its elements, and finishes the segments whose ends it holds.
//
// Unchecked offsets may be anything. Parts then still share out the segments and the elements, and
// an element is only ever mapped as one of a segment that contains it.
#pragma once

#include "codegen/cuda/kernels/batch.cuh"
#include "codegen/cuda/kernels/ragged_arguments.hpp"

namespace sf {

/// A point on the path, after this many segments have ended and before this element.
struct Cut {
  i64 segment;
  i64 position;
};

/// Config: `flat` if a segment's number also counts the columns, of which the kernel then sees one.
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
        last_(words[Problem::offsets_word + 2]) {
    if constexpr (!Problem::checked) {
      first_ = offset(0);
      last_ = offset(arguments.segments);
    }
  }

  SF_DEVICE i64 offset(i64 index) const {
    using Offset = typename Problem::Offset;
    const i64 value = load_cached<Offset>(offsets_ + index * sizeof(Offset));
    return Problem::checked ? value : clamp(value, first_, last_);
  }

  /// Where a part starts. Each probe is clamped between those around it, so that every search sees
  /// the same rising offsets.
  SF_DEVICE Cut cut(i64 part) const {
    // Loads that wait together. More would save few rounds, and cost many instructions.
    constexpr int probes = 7;
    const i64 target = first_ + part * arguments.part_length;
    Cut low{0, first_};
    Cut high{arguments.segments, last_};
    while (low.segment < high.segment) {
      const i64 step = u64(high.segment - low.segment) / (probes + 1) + 1;
      Cut ends[probes];
      unrolled<probes>([&](int i) {
        ends[i].segment = minimum(low.segment + (i + 1) * step, high.segment) - 1;
        ends[i].position = offset(ends[i].segment + 1);
      });
      unrolled<probes>([&](int i) {
        const auto [segment, given] = ends[i];
        if (segment < low.segment || segment >= high.segment) return;
        const i64 end = Problem::checked ? given : clamp(given, low.position, high.position);
        if (end + segment_weight * segment < target) {
          low = {segment + 1, end};
        } else {
          high = {segment, end};
        }
      });
    }
    return {low.segment, clamp(target - segment_weight * low.segment, low.position, high.position)};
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
    Phase::results([&]<class Stream>(Stream) {
      const auto& space = thread.space;
      const u64 address = Config::flat ? space.template address<Stream>(segment)
                                       : space.template address<Stream>(segment, column);
      transfer_records<Stream, count, Stream::segment_step>(
          Global{}, address, space.template segment_stride<Stream>(), segments);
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

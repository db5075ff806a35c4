// Finds points on the merge path, and enters and finishes its segments.
//
// Unchecked offsets may be anything. Partitions then still share out the segments and the elements,
// and an element is only ever mapped as one of a segment that contains it.
#pragma once

#include "codegen/common/kernels/offsets.hpp"
#include "codegen/cuda/primitives/running.cuh"
#include "codegen/cuda/primitives/tile.cuh"
#include "codegen/cuda/ragged/config.hpp"

namespace sf {

template <class Problem, class Config>
class MergePath {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using Segment = typename Thread<Problem>::Segment;
  /// The adjacent columns of one worker.
  static constexpr int width = Config::by_rows ? Config::vector : 1;

  Thread<Problem> thread;
  const RaggedArguments<i64> arguments;

  SF_DEVICE explicit MergePath(const u64* words)
      : thread{{words}},
        arguments(arguments_of<RaggedArguments, Problem>(words)),
        offsets_(words[Problem::offsets_word]),
        first_(words[Problem::offsets_word + 1]),
        last_(words[Problem::offsets_word + 2]) {
    if constexpr (!Problem::checked) {
      first_ = offset(0);
      const i64 elements = offset(arguments.segments) - first_;
      last_ = elements > arguments.elements ? first_ : first_ + elements;  // too many is an error
      if (elements >= arguments.elements) return;
      const u64 path = elements + weight * arguments.segments;
      partition_length_ = clamp<i64>((path - 1) / arguments.wanted_partitions + 1,
                                     arguments.shortest_partition, partition_length_);
    }
  }

  SF_DEVICE i64 offset(i64 index) const {
    using Offset = typename Problem::Offset;
    const Offset value = load_cached<Offset>(offsets_ + index * sizeof(Offset));
    return Problem::checked ? i64(value) : clamp_offset(value, first_, last_);
  }

  /// Where a partition starts. The whole warp calls it, and each group of 2^bits lanes searches for
  /// one partition, finding that many bits of its segment per round. A probe is clamped between
  /// those around it, so that every search sees the same rising offsets.
  SF_DEVICE Coordinate search(i64 partition, int bits) const {
    const int lanes = 1 << bits;
    const int own = lane_index() & (lanes - 1);
    const u32 group = all_lanes >> (warp_size - lanes) << (lane_index() - own);
    const i64 diagonal = partition * partition_length_;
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
        const auto larger = [](i64 left, i64 right) { return maximum(left, right); };
        end = warp_scan(clamp(end, low, high), larger, ballot(own == 0));
      }
      const int passed =
          popcount(ballot(probes && end - first_ + weight * (tried - 1) < diagonal) & group);
      const i64 last_passed = shuffle(end, maximum(passed - 1, 0), lanes);
      if (passed > 0) low = last_passed;
      high = shuffle(end, passed, lanes);
      ended += i64(passed) << shift;
    }
    return {ended, first_ + clamp(diagonal - weight * ended, low - first_, high - first_)};
  }

  /// The partition that has a segment's first element.
  SF_DEVICE u64 first_partition(i64 segment) const {
    return u64(offset(segment) - first_ + weight * segment) / partition_length_;
  }

  SF_DEVICE Segment enter(i64 number, i64 column, i64 begin, i64 end) const {
    Segment segment{};
    segment.begin = begin;
    segment.length = end - begin;
    if constexpr (Config::numbers_columns) {
      thread.enter(segment, number);
    } else {
      thread.enter(segment, number, column);
    }
    return segment;
  }

  /// Finishes a segment in `width` adjacent columns.
  SF_DEVICE void finish(i64 segment, i64 column, const StateOf<Phase>* states) {
    const i64 begin = offset(segment);
    const i64 end = maximum(begin, offset(segment + 1));
    Segment segments[width];
    unrolled<width>([&](int i) {
      segments[i] = enter(segment, column + i, begin, end);
      thread.finish(segments[i], states[i]);
    });
    Phase::results([&]<class Access>(Access) {
      const auto& space = thread.space;
      const u64 address = Config::numbers_columns ? space.template address<Access>(segment)
                                                  : space.template address<Access>(segment, column);
      thread.template transfer_across<Access, width>(address, segments);
    });
  }

 private:
  static constexpr int weight = tuning::segment_weight(Scans<Phase> && !Phase::reduces);

  u64 offsets_;
  i64 first_;
  i64 last_;
  i64 partition_length_ = arguments.partition_length;
};

}  // namespace sf

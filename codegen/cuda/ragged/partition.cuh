// What a worker does with its partition, apart from folding elements.
#pragma once

#include "codegen/cuda/primitives/look_back.cuh"
#include "codegen/cuda/ragged/carries.cuh"

namespace sf {

/// It counts in 32 bits: its segments from 0, and its positions from `origin`. The segment numbered
/// `ends` is still open at its end.
template <class Problem, class Config>
struct Partition {
  using Phase = PhaseOf<Problem, 0>;

  MergePath<Problem, Config>& path;
  u32 number;
  i64 column;
  i64 first_segment;
  i64 origin;
  int ends;
  int begin;
  int end;

  /// The origin is `skipped` positions before the first element.
  SF_DEVICE Partition(MergePath<Problem, Config>& path, u32 number, i64 column, Coordinate from,
                      Coordinate to, int skipped = 0)
      : path(path),
        number(number),
        column(column),
        first_segment(from.segment),
        origin(from.position - skipped),
        ends(int(to.segment - from.segment)),
        begin(skipped),
        end(int(to.position - origin)) {}

  SF_DEVICE bool has_carries() const { return Phase::reduces && path.arguments.partitions > 1; }

  /// Past `end` for the open segment and those after it.
  SF_DEVICE int end_of(int segment) const {
    if (segment >= ends) return end + 1;
    const i64 position = path.offset(first_segment + 1 + segment) - origin;
    return int(Problem::checked ? position : clamp<i64>(position, begin, end));
  }

  SF_DEVICE i64 index_in(int segment, int position) const {
    return origin + position - path.offset(first_segment + segment);
  }

  /// A segment in this worker's column `i`, ready to map the elements from `from` to `to`.
  SF_DEVICE typename Thread<Problem>::Segment enter(int segment, int i, int from, int to) const {
    if constexpr (!uses_segment<Phase>) return {};
    const i64 own = first_segment + segment;
    const i64 low = path.offset(own);
    const i64 high = path.offset(own + 1);
    if constexpr (Problem::checked) return path.enter(own, column + i, low, high);
    return path.enter(own, column + i, minimum(low, origin + from), maximum(high, origin + to));
  }

  /// Where the elements of the open segment start.
  SF_DEVICE int open_begin() const { return ends > 0 ? end_of(ends - 1) : begin; }

  /// What earlier partitions add to the scan of the first segment, in this worker's column `i`.
  /// `open` is what this one adds to that of the open segment.
  template <class Scan, int lanes>
  SF_DEVICE StateOf<Scan> before(int i, const StateOf<Scan>& open) const {
    const u32 first = u32(minimum<u64>(path.first_partition(first_segment), number));
    return look_back<Scan, lanes>(path.thread, path.arguments.look_back, column + i, number, open,
                                  first, ends == 0);
  }

  /// The first segment may have begun in an earlier partition, so the tree finishes it.
  SF_DEVICE void end_segment(int segment, const StateOf<Phase>* states) const {
    if (segment == 0 && has_carries()) return CarryTree(path, column).put_leading(number, states);
    path.finish(first_segment + segment, column, states);
  }

  SF_DEVICE void put_carry(const StateOf<Phase>* states) const {
    CarryTree(path, column).put_carry(number, states, ends > 0 ? first_segment : -1);
  }
};

}  // namespace sf

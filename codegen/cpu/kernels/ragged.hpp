// Ragged segments of scalars, taken a *batch* at a time: as many as fit the first-level cache.
//
// A batch's elements are mapped in address order with every lane busy, whatever the segments.
// The items are then folded in one of three ways, by the length of their segment:
//   tiny    A lane each, within their *group*: a register of neighbouring segments.
//   short   A lane each too, but first moved to a dense list, so that none holds up idle lanes.
//   long    Also listed. All lanes share one at a time.
// So no branch depends on the length of a single tiny or short segment.
#pragma once

#include "codegen/cpu/kernels/compress.hpp"
#include "codegen/cpu/kernels/ragged_items.hpp"

namespace sf {

template <class Problem>
class Batch {
 public:
  using Strip = RaggedStrip<Problem, lanes, 1>;

  SF_INLINE Batch(const Task<Problem>& task)
      : task_(task), offsets_(task.space.words), lookahead_{{task.space, 0}, 0, 0} {}

  /// Folds part of one segment, as batches of its own.
  template <class Phase>
  SF_OUTLINED auto fold(const Strip& strip, i64 begin, i64 end) {
    const auto& context = task_.context;
    auto total = Phase::template identity<lanes>(context);
    for (; begin < end; begin += batch_elements) {
      const int length = lesser<i64>(end - begin, batch_elements);
      start_at(begin, length);
      map_range<Phase>(0, length, [&](int, auto) { return strip.segments[0]; });
      if constexpr (Phase::reduces) {
        auto part = fold_long<Phase>(0, length, begin - strip.origin);
        if constexpr (!Phase::commutative) part = fold_lanes<Phase>(context, part);
        total = Phase::template combine<lanes>(context, total, part);
      }
    }
    if constexpr (Phase::commutative) total = fold_lanes<Phase>(context, total);
    return typename Strip::template States<Phase>{{total}};
  }

  SF_INLINE void run(Strip& strip, Stretch left) {
    while (left.first_segment < left.end_segment) {
      const int length = take_segments(left);
      if (segments_ == 0) {
        const i64 end = offsets_.within(left.first_segment + 1, left.begin, left.end);
        strip.run(*this, left.first_segment++, left.begin, end);
        left.begin = end;
        continue;
      }
      start_at(left.begin, length);
      if constexpr (keeps_segments) {
        for (int group = 0; group * lanes < segments_; ++group) entered_[group] = enter(group);
      }
      for_each_phase<Problem>([&]<class Phase>(Phase) {
        map_segments<Phase>(length);
        if constexpr (Phase::reduces) fold_list<Phase>();
        finish_groups<Phase>();
      });
      left.first_segment += segments_;
      left.begin += length;
    }
  }

 private:
  using Segment = typename Problem::template Segment<lanes>;
  using Numbers = Value<i32, lanes>;

  /// Above these lengths, the lanes are better off sharing a segment. Measured on a Zen 5.
  template <class Phase>
  static constexpr int longest_short = Phase::commutative ? 4 * lanes : max_chunk;

  static constexpr bool keeps_segments =
      Problem::phase_count > 1 || PhaseOf<Problem, 0>::uses_segment;
  /// Entered segments are kept on the stack, in about this much of it.
  static constexpr int stack_bytes = 32 << 10;
  static constexpr int most_groups =
      keeps_segments ? lesser<int>(batch_groups, ceil_divide<int>(stack_bytes, sizeof(Segment)))
                     : batch_groups;

  static SF_INLINE Numbers numbers_at(const i32* address) { return read<Numbers>(u64(address)); }
  SF_INLINE int group_size(int group) const { return lesser(lanes, segments_ - group * lanes); }
  SF_INLINE Numbers lengths_of(int group) const { return numbers_at(lengths_ + group * lanes); }

  // The workspace holds the states of the listed segments, then the items.
  template <class Phase>
  SF_INLINE auto* listed_states() const {
    return static_cast<typename Phase::template State<lanes>*>(task_.workspace);
  }
  template <class Phase>
  SF_INLINE Items<Problem, Phase> items() const {
    const u64 end = u64(listed_states<Phase>() + batch_vectors / quad + 1);
    return {task_.context, reinterpret_cast<void*>(ceil_divide<u64>(end, line_bytes) * line_bytes)};
  }

  SF_INLINE void start_at(i64 begin, int length) {
    begin_ = begin;
    const i64 end = begin + length;
    if (lookahead_.position < end || lookahead_.position > end + batch_elements)
      lookahead_.position = end;
    lookahead_.limit = end + batch_elements;
  }

  /// Takes none if the first is too long for a batch. Returns the number of elements.
  /// Groups start at multiples of `lanes` where they can, so that results are written whole.
  SF_INLINE int take_segments(const Stretch& left) {
    const auto end_of = [&](int count, i64 low) {
      return offsets_.within(left.first_segment + count, left.begin + low, left.end) - left.begin;
    };
    const int most = lesser<i64>(
        left.end_segment - left.first_segment,
        left.first_segment % lanes == 0 ? most_groups * lanes : lanes - left.first_segment % lanes);
    first_segment_ = left.first_segment;
    int taken = 0;
    int listed = 0;
    i64 length = 0;
    Mask<lanes> tiny = uniform<lanes>(false);
    while (taken < most && taken % lanes == 0) {
      int count = lesser(lanes, most - taken);
      i64 end = end_of(taken + count, length);
      if (end > batch_elements) {
        if (taken > 0) break;
        for (count = 0; end_of(count + 1, 0) <= batch_elements;) ++count;
        if (count == 0) break;
        end = end_of(count, 0);
      }
      const Numbers ends = load_ends(left.first_segment + taken, count, left.begin, length, end);
      const Numbers begins =
          select(first_lanes<lanes>(1), uniform<lanes>(i32(length)), lanes_up(ends, 1));
      const Numbers lengths = subtract(ends, begins);
      write(u64(begins_ + taken), begins);
      write(u64(lengths_ + taken), lengths);
      const auto is_listed = less(uniform<lanes>(quad), lengths);
      tiny = bit_or(tiny, bit_and(bit_not(is_listed), is_nonzero(lengths)));
      listed_before_[taken / lanes] = listed;
      listed += compress(list_ + listed, bit_or(begins, shift_left(lengths, uniform<lanes>(16))),
                         is_listed);
      taken += count;
      length = end;
    }
    begins_[ceil_divide(taken, lanes) * lanes] = length;
    write(u64(list_ + listed), uniform<lanes>(0));
    segments_ = taken;
    listed_ = listed;
    has_tiny_ = any(tiny);
    return length;
  }

  /// Where a group's segments end, counted from `origin`. They rise from `low` to `high`.
  SF_INLINE Numbers load_ends(i64 segment, int count, i64 origin, int low, int high) const {
    using Offset = typename Problem::Offset;
    auto offsets = from_bits<Offset>(
        load_adjacent<Unsigned<sizeof(Offset)>>(offsets_.address(segment + 1), count));
    if constexpr (!Problem::checked) {
      offsets = minimum(maximum(offsets, uniform<lanes>(Offset(origin + low))),
                        uniform<lanes>(Offset(origin + high)));
    }
    Numbers ends =
        select(first_lanes<lanes>(count), subtract(cast<i32>(offsets), uniform<lanes>(i32(origin))),
               uniform<lanes>(high));
    if constexpr (!Problem::checked) {
      SF_UNROLL for (int distance = 1; distance < lanes; distance *= 2) ends =
          maximum(ends, lanes_up(ends, distance));
    }
    return ends;
  }

  /// Each lane takes the value of a lower one, or of the first.
  static SF_INLINE Numbers lanes_up(Numbers numbers, int distance) {
    return permute(numbers, maximum(subtract(lane_numbers<lanes>(), uniform<lanes>(distance)),
                                    uniform<lanes>(0)));
  }

  /// Calls `f(step, address, stride)` for a group's records, with the `Tag` of their `Step`.
  template <class Stream, class F>
  SF_INLINE void with_records(int group, F f) const {
    const i64 stride = task_.space.words[Stream::word + 1];
    const u64 address = task_.space.template address<Stream>(first_segment_ + group * lanes, 0);
    if (stride == Stream::bytes) {
      f(Tag<Step::unit>{}, address, stride);
    } else {
      f(Tag<Step::other>{}, address, stride);
    }
  }

  SF_INLINE Segment enter(int group) const {
    Segment segment;
    Problem::segment_inputs([&]<class Stream>(Stream) {
      with_records<Stream>(group, [&](auto step, u64 address, i64 stride) {
        load<Stream, step.value>(segment, address, stride, group_size(group));
      });
    });
    const Numbers real = minimum(lane_numbers<lanes>(), uniform<lanes>(group_size(group) - 1));
    segment.begin =
        add(uniform<lanes>(begin_), cast<i64>(permute(numbers_at(begins_ + group * lanes), real)));
    segment.length = cast<i64>(permute(lengths_of(group), real));
    Problem::template enter<lanes>(task_.context, segment);
    return segment;
  }

  /// `segment_at(position, count)` gives each lane the segment of its element.
  template <class Phase, class SegmentAt>
  SF_INLINE void map_range(int begin, int end, SegmentAt segment_at) {
    const auto buffer = items<Phase>();
    const i64 origin = begin_;
    const WritePolicy policy = task_.write_policy();
    Lookahead<Problem> lookahead = lookahead_;
    const auto map = [&](int position, auto count) {
      lookahead.advance(lanes / 2);
      buffer.put(position, lookahead.column.template map<Phase>(task_, segment_at(position, count),
                                                                origin + position, count, policy));
    };
    for (; begin + lanes <= end; begin += lanes) map(begin, Whole<lanes>{});
    if (begin < end) map(begin, end - begin);
    lookahead_.position = lookahead.position;
  }

  template <class Phase>
  SF_INLINE void map_segments(int length) {
    if constexpr (!Phase::uses_segment) {
      map_range<Phase>(0, length, [](int, auto) { return Segment{}; });
    } else {
      for (int group = 0; group * lanes < segments_; ++group) {
        const i32* first = begins_ + group * lanes;
        const Numbers begins = numbers_at(first);
        const Segment segments = entered_[group];
        map_range<Phase>(first[0], first[lanes], [&](int position, auto count) {
          const Numbers wanted = add(uniform<lanes>(position),
                                     minimum(lane_numbers<lanes>(), uniform<lanes>(count - 1)));
          Numbers found = uniform<lanes>(0);
          SF_UNROLL for (int step = lanes / 2; step > 0; step /= 2) {
            const Numbers probe = add(found, uniform<lanes>(step));
            found = select(less_equal(permute(begins, probe), wanted), probe, found);
          }
          return permute(segments, found);
        });
      }
    }
  }

  template <class Phase>
  SF_OUTLINED auto fold_long(int begin, int length, i64 first) {
    Lookahead<Problem> lookahead = lookahead_;
    const auto state = items<Phase>().fold_together(begin, length, first, lookahead);
    lookahead_.position = lookahead.position;
    return state;
  }

  template <class Phase>
  SF_INLINE void fold_list() {
    const auto buffer = items<Phase>();
    for (int first = 0; first < listed_; first += lanes) {
      const Numbers lengths = shift_right(numbers_at(list_ + first), uniform<lanes>(16));
      const auto is_long = less(uniform<lanes>(longest_short<Phase>), lengths);
      Lookahead<Problem> lookahead = lookahead_;
      auto states = buffer.template fold_by_lane<max_chunk>(
          list_ + first, select(is_long, uniform<lanes>(0), lengths), uniform<lanes>(i64(0)),
          lookahead);
      lookahead_.position = lookahead.position;
      for (u32 left = lane_bits(is_long); left != 0; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const auto state = fold_long<Phase>(list_[first + i] & 0xffff, list_[first + i] >> 16, 0);
        states = select(equal(lane_numbers<lanes>(), uniform<lanes>(i)),
                        fold_lanes<Phase>(task_.context, state), states);
      }
      listed_states<Phase>()[first / lanes] = states;
    }
  }

  template <class Phase>
  SF_INLINE auto states_of(int group, Lookahead<Problem>& lookahead) const {
    auto states = Phase::template identity<lanes>(task_.context);
    if constexpr (Phase::reduces) {
      const Numbers lengths = lengths_of(group);
      if (has_tiny_) {
        states = items<Phase>().template fold_by_lane<quad>(begins_ + group * lanes, lengths,
                                                            uniform<lanes>(i64(0)), lookahead);
      }
      if (listed_ > 0) {
        const auto is_listed = less(uniform<lanes>(quad), lengths);
        const u32 before = listed_before_[group];
        const auto* pair = listed_states<Phase>() + before / lanes;
        const Numbers index = add(uniform<lanes>(i32(before % lanes)), ranks(is_listed));
        const Numbers lane = bit_and(index, uniform<lanes>(lanes - 1));
        states = select(is_listed,
                        select(equal(index, lane), permute(pair[0], lane), permute(pair[1], lane)),
                        states);
      }
    }
    return states;
  }

  template <class Phase>
  SF_INLINE void finish_groups() {
    const WritePolicy policy = task_.write_policy();
    Lookahead<Problem> lookahead = lookahead_;
    for (int group = 0; group * lanes < segments_; ++group) {
      prefetch(offsets_.address(first_segment_ + (batch_groups + group) * lanes));
      const int count = group_size(group);
      const auto states = states_of<Phase>(group, lookahead);
      Segment own;
      Segment& segment = keeps_segments ? entered_[group] : own;
      if constexpr (!keeps_segments) own = enter(group);
      task_.template finish<Phase>(segment, states, first_lanes<lanes>(count));
      Phase::results([&]<class Stream>(Stream) {
        with_records<Stream>(group, [&](auto step, u64 address, i64 stride) {
          store<Stream, step.value>(segment, address, stride, count, policy);
        });
      });
    }
    lookahead_.position = lookahead.position;
  }

  const Task<Problem>& task_;
  Offsets<Problem> offsets_;
  Lookahead<Problem> lookahead_;

  i64 first_segment_;
  i64 begin_;
  int segments_;
  int listed_;
  bool has_tiny_;

  // Positions count from `begin_`. Lanes past the last segment hold empty ones at its end.
  alignas(vector_bytes) i32 begins_[(most_groups + 1) * lanes];
  alignas(vector_bytes) i32 lengths_[most_groups * lanes];
  /// The length of each segment that is not tiny, above its begin.
  alignas(vector_bytes) i32 list_[batch_elements / quad + lanes];
  i32 listed_before_[most_groups];
  Segment entered_[keeps_segments ? most_groups : 1];
};

template <class Problem, int W>
SF_INLINE void ragged(const Task<Problem>& task) {
  const RaggedTask<Problem, W, 1> tile(task);
  RaggedStrip<Problem, W, 1> strip(task, 0, 1);
  Batch<Problem> batch(task);
  tile.run(batch, strip);
}

}  // namespace sf

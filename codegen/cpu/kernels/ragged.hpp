// Ragged segments of scalars, a batch at a time.
//
// A batch's elements are mapped in address order with every lane busy, whatever the segments.
// The items are then folded in one of three ways, by the length of their segment:
//   tiny    A lane each, within their group.
//   short   A lane each too, but first moved to a dense list, so that few lanes are idle.
//   long    Also listed. All lanes share one at a time.
// So no branch depends on the length of a single tiny or short segment.
#pragma once

#include "codegen/cpu/kernels/ragged_items.hpp"
#include "codegen/cpu/kernels/ragged_long.hpp"

namespace sf {

/// The map of `busy_phase` takes so long that it does all the prefetching. If that is -1, folds do.
/// `drops_empty` is for stages that neither read nor write anything per segment.
template <class Problem, int busy_phase, bool drops_empty, bool holds_inputs>
class BatchFolder {
 public:
  using Strip = RaggedStrip<Problem, lanes, 1>;

  SF_INLINE explicit BatchFolder(const Task<Problem>& task)
      : task_(task), lookahead_{{task.space, 0}, 0, 0}, batch_(task.space.words) {}

  /// Folds part of one segment.
  template <class Phase>
  SF_OUTLINED auto fold(const Strip& strip, i64 begin, i64 end) {
    typename Strip::template States<Phase> states;
    if constexpr (Phase::commutative) {
      const bool keeps = Problem::phase_count > 1 && is_whole_segment_ && all_commute() &&
                         end - begin <= kept_segment_vectors * lanes;
      LongFold<Problem, Phase> fold(task_, lookahead_.column, strip.segments[0], keeps,
                                    u64(task_.workspace));
      states.of[0] = fold_lanes<Phase>(task_.context, fold.run(strip.origin, begin, end));
    } else {
      states.of[0] = fold_in_batches<Phase>(strip, begin, end);
    }
    return states;
  }

  SF_INLINE void run(Strip& strip, Stretch left) {
    while (left.first_segment < left.end_segment) {
      const int taken = batch_.take(left, all_commute() ? longest_batched : batch_elements);
      if (taken == 0) {
        const i64 end = batch_.offsets.within(left.first_segment + 1, left.begin, left.end);
        is_whole_segment_ = true;
        strip.run(*this, left.first_segment++, left.begin, end);
        is_whole_segment_ = false;
        left.begin = end;
        continue;
      }
      origin_ = left.begin;
      lookahead_.start_batch(origin_ + batch_.length);
      if constexpr (keeps_segments) {
        for (int group = 0; group < batch_.groups(); ++group)
          entered_[group] = enter(group, batch_.group_size(group));
      }
      bool has_owners = false;
      for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
        if (Phase::uses_segment && !has_owners) find_owners();
        has_owners |= Phase::uses_segment;
        map_batch<Phase>();
        if constexpr (Phase::reduces) fold_list<Phase>();
        finish_groups<Phase>();
      });
      left.first_segment += taken;
      left.begin += batch_.length;
    }
  }

 private:
  using Segment = typename Problem::template Segment<lanes>;
  using Element = typename Problem::template Element<lanes>;
  template <class Phase>
  using ItemsOf = Items<Problem, Phase, (busy_phase < 0), holds_inputs>;

  /// Above these lengths, the lanes are better off sharing a segment. Measured on a Zen 5.
  template <class Phase>
  static constexpr int longest_short = Phase::commutative ? 4 * lanes : max_chunk;

  /// Among long neighbours, a longer segment is better off by itself, if its operators commute.
  static constexpr int longest_batched = 8 * lanes;

  static SF_INLINE bool all_commute() {
    bool all = true;
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA { all &= Phase::commutative; });
    return all;
  }

  static constexpr bool keeps_segments =
      Problem::phase_count > 1 || PhaseOf<Problem, 0>::uses_segment;
  /// Entered segments are kept on the stack, in about this much of it.
  static constexpr int stack_bytes = 32 << 10;
  static constexpr int most_groups =
      keeps_segments ? lesser<int>(batch_groups, ceil_divide<int>(stack_bytes, sizeof(Segment)))
                     : batch_groups;

  // The workspace holds two planes for each kept value, the listed segments' states, and the items.
  SF_INLINE Planes kept(int number) const { return Planes{u64(task_.workspace)}.skip(2 * number); }
  template <class Phase>
  SF_INLINE auto* listed_states() const {
    return reinterpret_cast<typename Phase::template State<lanes>*>(
        kept(Problem::saved_count).address);
  }
  template <class Phase>
  SF_INLINE ItemsOf<Phase> items() const {
    const u64 end = u64(listed_states<Phase>() + batch_groups + list_padding);
    return {task_.context, {ceil_divide<u64>(end, line_bytes) * line_bytes}};
  }

  /// Calls `f(step, address, stride)` for a group's records, with the `Tag` of their `Step`.
  template <class Access, class F>
  SF_INLINE void with_records(int group, F f) const {
    const i64 stride = task_.space.words[Access::word + 1];
    const u64 address =
        task_.space.template address<Access>(batch_.first_segment + group * lanes, 0);
    if (SF_RARELY(stride != Access::bytes)) {
      f(Tag<Step::other>{}, address, stride);
    } else {
      f(Tag<Step::unit>{}, address, stride);
    }
  }

  SF_INLINE Segment enter(int group, int count) const {
    Segment segment;
    Problem::segment_inputs([&]<class Access>(Access) SF_LAMBDA {
      with_records<Access>(group, [&](auto step, u64 address, i64 stride) SF_LAMBDA {
        load<Access, step.value>(segment, address, stride, count);
      });
    });
    const auto of_lanes = [&](const i32* numbers) SF_LAMBDA {
      return cast<i64>(permute(numbers_at(numbers + group * lanes), real_lanes(count)));
    };
    segment.begin = add(uniform<lanes>(origin_), of_lanes(batch_.begins));
    segment.length = of_lanes(batch_.lengths);
    Problem::template enter<lanes>(task_.context, segment);
    return segment;
  }

  /// Each segment writes more than it needs to, and those after it overwrite the excess.
  SF_INLINE void find_owners() {
    constexpr int narrow = 16;
    for (int first = 0, size = batch_.size; first < size; first += lanes) {
      const i32* begins = batch_.begins + first;
      Numbers lengths = numbers_at(batch_.lengths + first);
      if (!any(less(uniform<lanes>(narrow), lengths))) {
        SF_UNROLL for (int i = 0; i < lanes; ++i)
            write(u64(owners_ + begins[i]), Vector<u8, narrow>{} + u8(i));
        continue;
      }
      for (u32 left = lane_bits(is_nonzero(lengths)); left != 0; left &= left - 1) {
        const u8 i = __builtin_ctz(left);
        int position = begins[i];
        do {
          write(u64(owners_ + position), Vector<u8>{} + i);
          position += vector_bytes;
        } while (position < begins[i + 1]);
      }
    }
  }

  /// `segment_at(position, count)` gives each lane the segment of its element. Values stay from one
  /// phase to the next only if the batch does, and are otherwise computed again.
  template <class Phase, bool stays, class SegmentAt>
  SF_INLINE void map_range(Lookahead<Problem>& lookahead, i64 origin, int begin, int end,
                           SegmentAt segment_at) const {
    constexpr bool is_busy =
        busy_phase >= 0 &&
        (!stays || is_same<Phase, PhaseOf<Problem, (busy_phase < 0 ? 0 : busy_phase)>>);
    const Column<Problem>& column = lookahead.column;
    auto buffer = items<Phase>();
    const auto map = [&]<class Count>(int position, Count count) SF_LAMBDA {
      lookahead.advance(is_busy ? lanes : busy_phase < 0 ? lanes / 2 : 0);
      Segment segment = segment_at(position, count);
      Element element;
      if constexpr (stays) {
        Phase::reuses(
            [&](auto number, auto& value) SF_LAMBDA {
              kept(number.value).get(position, value);
              if constexpr (is_same<Count, int>) value = permute(value, real_lanes(count));
            },
            element);
      } else {
        column.template recompute_kept<Phase>(task_, segment, element, origin + position, count);
      }
      auto item = column.template map<Phase>(task_, segment, element, origin + position, count);
      buffer.put(position, element, item);
      if constexpr (stays) {
        Phase::saves([&](auto number, const auto& value)
                         SF_LAMBDA { kept(number.value).put(position, value); },
                     element);
      }
    };
    for (; begin + lanes <= end; begin += lanes) map(begin, Whole<lanes>{});
    if (begin < end) map(begin, end - begin);
  }

  template <class Phase>
  SF_INLINE void map_batch() {
    Lookahead<Problem> lookahead = lookahead_;
    if constexpr (!Phase::uses_segment) {
      map_range<Phase, true>(lookahead, origin_, 0, batch_.length,
                             [](int, auto) SF_LAMBDA { return Segment{}; });
    } else {
      for (int group = 0, groups = batch_.groups(); group < groups; ++group) {
        const i32* begins = batch_.begins + group * lanes;
        Segment segments = entered_[group];
        map_range<Phase, true>(lookahead, origin_, begins[0], begins[lanes],
                               [&]<class Count>(int position, Count count) SF_LAMBDA {
                                 Numbers owners = cast<i32>(
                                     load_adjacent<u8>(u64(owners_ + position), Whole<lanes>{}));
                                 if constexpr (is_same<Count, int>)
                                   owners = permute(owners, real_lanes(count));
                                 return permute(segments, owners);
                               });
      }
    }
    lookahead_.position = lookahead.position;
  }

  template <class Phase>
  SF_OUTLINED auto fold_long(int begin, int length, i64 first) {
    Lookahead<Problem> lookahead = lookahead_;
    auto state = items<Phase>().fold_together(begin, length, first, lookahead);
    lookahead_.position = lookahead.position;
    return state;
  }

  template <class Phase>
  SF_INLINE auto fold_in_batches(const Strip& strip, i64 begin, i64 end) {
    const auto& context = task_.context;
    auto total = Phase::template identity<lanes>(context);
    lookahead_.position = begin;
    for (int length = 0; begin < end; begin += length) {
      length = lesser<i64>(end - begin, batch_elements);
      lookahead_.start_batch(begin + length);
      Lookahead<Problem> lookahead = lookahead_;
      map_range<Phase, false>(lookahead, begin, 0, length,
                              [segment = strip.segments[0]](int, auto)
                                  SF_LAMBDA { return segment; });
      lookahead_.position = lookahead.position;
      auto part = fold_lanes<Phase>(context, fold_long<Phase>(0, length, begin - strip.origin));
      total = Phase::template combine<lanes>(context, total, part);
    }
    return total;
  }

  template <class Phase>
  SF_INLINE void fold_list() {
    constexpr int ways = ItemsOf<Phase>::chains;
    static_assert(ways <= list_padding);
    auto* states = listed_states<Phase>();
    for (int first = 0; first < batch_.listed; first += ways * lanes, states += ways) {
      const i32* entries = batch_.list + first;
      Numbers lengths[ways];
      u64 longs = 0;
      SF_UNROLL for (int w = 0; w < ways; ++w) {
        lengths[w] = shift_right(numbers_at(entries + w * lanes), uniform<lanes>(16));
        auto is_long = less(uniform<lanes>(longest_short<Phase>), lengths[w]);
        lengths[w] = select(is_long, uniform<lanes>(0), lengths[w]);
        longs |= u64(lane_bits(is_long)) << w * lanes;
      }
      Lookahead<Problem> lookahead = lookahead_;
      items<Phase>().template fold_by_lane<max_chunk>(states, entries, lengths,
                                                      uniform<lanes>(i64(0)), lookahead);
      lookahead_.position = lookahead.position;
      for (; longs != 0; longs &= longs - 1) {
        const u32 i = __builtin_ctzll(longs);
        auto state = fold_long<Phase>(entries[i] & 0xffff, entries[i] >> 16, 0);
        states[i / lanes] = select(mask_of(1 << i % lanes), fold_lanes<Phase>(task_.context, state),
                                   states[i / lanes]);
      }
    }
  }

  template <class Phase>
  SF_INLINE auto states_of(int group, Lookahead<Problem>& lookahead) const {
    auto states = Phase::template identity<lanes>(task_.context);
    if constexpr (Phase::reduces) {
      Numbers lengths = numbers_at(batch_.lengths + group * lanes);
      if (batch_.has_tiny()) {
        items<Phase>().template fold_by_lane<quad, 1>(&states, batch_.begins + group * lanes,
                                                      {lengths}, uniform<lanes>(i64(0)), lookahead);
      }
      if (batch_.listed > 0) {
        auto is_listed = less(uniform<lanes>(batch_.longest_tiny), lengths);
        // A group's entries lie in two registers of the list, and no two of them in the same lane.
        const u32 before = batch_.listed_before[group];
        const auto* pair = listed_states<Phase>() + before / lanes;
        auto both = select(first_lanes<lanes>(before % lanes), pair[1], pair[0]);
        Numbers from =
            bit_and(add(uniform<lanes>(i32(before)), ranks(is_listed)), uniform<lanes>(lanes - 1));
        states = select(is_listed, permute(both, from), states);
      }
    }
    return states;
  }

  template <class Phase>
  SF_INLINE void finish_groups() {
    WritePolicy policy = task_.write_policy();

    Lookahead<Problem> lookahead = lookahead_;
    for (int group = 0, groups = batch_.groups(); group < groups; ++group) {
      prefetch(batch_.offsets.address(batch_.first_segment + (batch_groups + group) * lanes));
      const int count = batch_.group_size(group);
      auto states = states_of<Phase>(group, lookahead);
      Segment own;
      Segment& segment = keeps_segments ? entered_[group] : own;
      if constexpr (!keeps_segments) own = enter(group, count);
      task_.template finish<Phase>(segment, states, first_lanes<lanes>(count));
      Phase::results([&]<class Access>(Access) SF_LAMBDA {
        with_records<Access>(group, [&](auto step, u64 address, i64 stride) SF_LAMBDA {
          store<Access, step.value>(segment, address, stride, count, policy);
        });
      });
    }
    lookahead_.position = lookahead.position;
  }

  const Task<Problem> task_;
  Lookahead<Problem> lookahead_;
  /// Whether `fold` is called for each phase in turn, and not for a piece of a giant.
  bool is_whole_segment_ = false;
  /// The position of the batch's first element.
  i64 origin_;
  Batch<Problem, most_groups, drops_empty> batch_;
  Segment entered_[keeps_segments ? most_groups : 1];
  /// For each element, the lane of its segment.
  u8 owners_[keeps_segments ? batch_elements + vector_bytes : 1];
};

template <class Problem, int W, int busy_phase, bool drops_empty, bool holds_inputs>
SF_INLINE void ragged(const Task<Problem>& task) {
  const RaggedTask<Problem, W, 1> tile(task);
  RaggedStrip<Problem, W, 1> strip(task, {task.space, 0, 1});
  BatchFolder<Problem, busy_phase, drops_empty, holds_inputs> folder(task);
  tile.run(folder, strip);
}

}  // namespace sf

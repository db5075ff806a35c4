// Ragged segments of scalars, a batch at a time. tiles.hpp shares them among tasks.
//
// A batch's elements are mapped in address order with every lane busy, whatever the segments.
// The items are then folded in one of three ways, by the length of their segment:
//   tiny    A lane each, within their group.
//   short   A lane each too, but first moved to a dense list, so that few lanes are idle.
//   long    Also listed. All lanes share one at a time.
// So no branch depends on the length of a single tiny or short segment.
#pragma once

#include "codegen/cpu/ragged/batch_prefix.hpp"
#include "codegen/cpu/ragged/element_map.hpp"
#include "codegen/cpu/ragged/staged_items.hpp"

namespace sf {

template <class Problem>
class BatchFolder {
 public:
  SF_INLINE explicit BatchFolder(const Strip<Problem>& strip)
      : strip_(strip), batch_(strip.space.words) {}

  /// Folds part of one segment. If its operator commutes, items are folded as they are mapped.
  /// Staging them too makes segments of about 1,000 take 30 to 38% longer on a Zen 5.
  template <class Phase>
  SF_OUTLINED auto fold(const OpenSegment<Problem>& open, i64 begin, i64 end,
                        const void* carries = nullptr) {
    const bool saves = Problem::phase_count > 1 && is_whole_segment_ && Config::all_commute &&
                       end - begin <= tuning::most_saved_registers * lanes;
    // Later phases then find their input in the cache, and fetch what follows it.
    const i64 distance = open.strip.prefetch_distance +
                         (saves && phase_number<Problem, Phase>() > 0 ? end - begin : 0);
    ElementMap<Problem, Phase> whole = {strip_, begin, saves, distance};
    Segment segment = open.segments[0];
    Prefix<Problem, Phase, 1> prefix(strip_, carries);
    const auto own_segment = [&](i64, auto) SF_LAMBDA { return segment; };
    if constexpr (!Phase::reduces) {
      stage<Phase>(whole, 0, end - begin, prefix, own_segment);
      return typename OpenSegment<Problem>::template States<Phase>{};
    }
    auto state = fold_chunks<
        Phase>(whole.strip, {0, end - begin}, batch_elements, 1, [&](Elements chunk) SF_LAMBDA {
      const int length = chunk.end - chunk.begin;
      const i64 first = begin - open.origin + chunk.begin;
      if constexpr (Phase::commutative) {
        auto map = whole;
        auto outputs = map.open_outputs(chunk.begin, length);
        auto next = fold_interleaved<Phase, 1, 1, false>(
            map.strip, length, first, [&](u64 k, auto count, int) SF_LAMBDA {
              ElementOf<Problem> element;
              return map(segment, element, chunk.begin + k * lanes, count, prefix);
            });
        outputs.send(map.strip, length);
        prefix.end_chunk(map.strip);
        return next;
      } else {
        const i64 ahead = distance < batch_elements ? batch_elements : distance;
        stage<Phase>({strip_, begin + chunk.begin, false, ahead}, 0, length, prefix, own_segment);
        return fold_long<Phase>(0, length, first);
      }
    });
    if constexpr (Phase::commutative) state = fold_lanes<Phase>(strip_.context, state);
    return typename OpenSegment<Problem>::template States<Phase>{{state}};
  }

  SF_INLINE void run(OpenSegment<Problem>& open, Range left) {
    while (left.first_segment < left.end_segment) {
      const int taken = batch_.take(left, Config::all_commute && Config::reduces
                                              ? tuning::longest_batched_registers * lanes
                                              : batch_elements);
      if (taken == 0) {
        const i64 end = batch_.offsets.within(left.first_segment + 1, left.begin, left.end);
        is_whole_segment_ = true;
        open.run(*this, left.first_segment++, left.begin, end);
        is_whole_segment_ = false;
        left.begin = end;
        continue;
      }
      origin_ = left.begin;
      for (int group = 0; keeps_segments && group < batch_.groups(); ++group)
        entered_[group] = enter(group);
      bool knows_lanes = false;
      for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
        if (uses_segment<Phase>() && !knows_lanes) batch_.find_segment_lanes(segment_lanes_);
        knows_lanes |= uses_segment<Phase>();
        if constexpr (Phase::scans) {
          using Scan = typename Phase::Scan;
          u8 reaches[batch_elements + vector_bytes];
          batch_.find_reaches(reaches);
          map_batch<Phase>(
              BatchPrefix<Problem, Scan>{reaches, Scan::template empty<lanes>(strip_.context)});
        } else {
          map_batch<Phase>(Prefix<Problem, Phase, 1>{});
        }
        if constexpr (Phase::reduces) fold_list<Phase>();
        finish_groups<Phase>();
      });
      left.first_segment += taken;
      left.begin += batch_.length;
    }
  }

 private:
  using Config = typename Problem::Config;
  using Segment = SegmentOf<Problem>;

  template <class Phase>
  static constexpr bool uses_segment() {
    if constexpr (Phase::scans) return Phase::uses_segment || Phase::Scan::uses_segment;
    return Phase::uses_segment;
  }
  static constexpr bool keeps_segments = Problem::phase_count > 1 ||
                                         uses_segment<PhaseOf<Problem, 0>>();
  static constexpr int most_groups =
      keeps_segments ? lesser(tuning::batch_groups,
                              ceil_divide<int>(tuning::batch_stack_bytes, sizeof(Segment)))
                     : tuning::batch_groups;

  /// Of a group's own records. A `Location` would go by the step from column to column.
  struct GroupLocation {
    Space<Problem> space;
    int count;
    i64 first_segment;
    WritePolicy policy;

    template <class Access>
    SF_INLINE void load(Access, Segment& segment) const {
      const u64 address = space.template address<Access>(first_segment, 0);
      const i64 stride = space.words[Access::word + 1];
      if (SF_RARELY(stride != Access::bytes))
        return sf::load<Access, Step::other>(segment, address, stride, count);
      sf::load<Access, Step::unit>(segment, address, stride, count);
    }
    template <class Access>
    SF_INLINE void store(Access, const Segment& segment) const {
      const u64 address = space.template address<Access>(first_segment, 0);
      const i64 stride = space.words[Access::word + 1];
      if (SF_RARELY(stride != Access::bytes))
        return sf::store<Access, Step::other>(segment, address, stride, count, policy);
      sf::store<Access, Step::unit>(segment, address, stride, count, policy);
    }
  };

  SF_INLINE GroupLocation location(int group, WritePolicy policy = {}) const {
    return {strip_.space, batch_.group_size(group), batch_.first_segment + group * lanes, policy};
  }

  // After the saved values, the workspace holds the listed segments' states, and the items.
  template <class Phase>
  SF_INLINE auto* listed_states() const {
    return reinterpret_cast<StateOf<Phase, lanes>*>(
        saved_values_of(strip_).array(Problem::saved_count));
  }
  template <class Phase>
  SF_INLINE StagedItems<Problem, Phase> items() const {
    const u64 end = u64(listed_states<Phase>() + tuning::batch_groups + 1);
    return {strip_, {ceil_divide<u64>(end, line_bytes) * line_bytes}};
  }

  SF_INLINE Segment enter(int group) const {
    const auto of_lanes = [&](const i32* numbers) SF_LAMBDA {
      return cast<i64>(
          permute(numbers_at(numbers + group * lanes), real_lanes(batch_.group_size(group))));
    };
    Segment segment;
    segment.begin = add(uniform<lanes>(origin_), of_lanes(batch_.begins));
    segment.length = of_lanes(batch_.lengths);
    strip_.enter(segment, location(group));
    return segment;
  }

  /// `segment_at(offset, count)` gives each lane the segment of its element.
  template <class Phase, class Prefix, class SegmentAt>
  SF_INLINE void stage(const ElementMap<Problem, Phase>& whole, i64 begin, i64 end, Prefix& prefix,
                       SegmentAt segment_at) const {
    auto staged = items<Phase>();
    auto map = whole;
    const auto stage_register = [&](i64 offset, auto count) SF_LAMBDA {
      ElementOf<Problem> element;
      auto item = map(segment_at(offset, count), element, offset, count, prefix);
      if constexpr (Config::stages_inputs) {
        staged.put(offset, element);
      } else {
        staged.put(offset, item);
      }
    };
    do {
      // Outputs go in pieces, so that writing overlaps with mapping. Most are then aligned.
      const int most = whole.combines()
                           ? tuning::piece_registers * lanes - u64(whole.origin + begin) % lanes
                           : batch_elements;
      const int length = lesser<i64>(end - begin, most);
      const i64 stop = begin + length;
      map = whole;
      auto outputs = map.open_outputs(begin, length);
      for (; begin + lanes <= stop; begin += lanes) stage_register(begin, Whole<lanes>{});
      if (begin < stop) stage_register(begin, int(stop - begin));
      outputs.send(map.strip, length);
      prefix.end_chunk(map.strip);
      begin = stop;
    } while (begin < end);
  }

  /// It prefetches a whole batch ahead, since folding this one takes a while.
  template <class Phase, class Prefix>
  SF_INLINE void map_batch(Prefix prefix) {
    ElementMap<Problem, Phase> map = {
        strip_, origin_, true, Task<Problem>::template prefetches_in<Phase> ? batch_elements : 0};
    if constexpr (!uses_segment<Phase>()) {
      stage<Phase>(map, 0, batch_.length, prefix, [](i64, auto) SF_LAMBDA { return Segment{}; });
    } else {
      for (int group = 0, groups = batch_.groups(); group < groups; ++group) {
        const i32* begins = batch_.begins + group * lanes;
        Segment segments = entered_[group];
        stage<Phase>(map, begins[0], begins[lanes], prefix, [&](i64 offset, auto count) SF_LAMBDA {
          Numbers from = cast<i32>(load_adjacent<u8>(u64(segment_lanes_ + offset), Whole<lanes>{}));
          return permute(segments, padded(from, count));
        });
      }
    }
  }

  template <class Phase>
  SF_OUTLINED auto fold_long(int begin, int length, i64 first) const {
    return items<Phase>().fold_together(begin, length, first);
  }

  template <class Phase>
  SF_INLINE void fold_list() {
    constexpr int longest_short =
        Phase::commutative ? tuning::longest_short_registers * lanes : max_chunk;
    auto* states = listed_states<Phase>();
    for (int first = 0; first < batch_.listed; first += lanes, ++states) {
      const i32* entries = batch_.list + first;
      Numbers lengths = shift_right(numbers_at(entries), uniform<lanes>(16));
      auto is_long = less(uniform<lanes>(longest_short), lengths);
      *states = items<Phase>().template fold_by_lane<max_chunk>(
          entries, select(is_long, uniform<lanes>(0), lengths), uniform<lanes>(i64(0)));
      for (u32 longs = lane_bits(is_long); longs != 0; longs &= longs - 1) {
        const u32 i = __builtin_ctz(longs);
        *states = select(mask_of(1 << i),
                         fold_long<Phase>(entries[i] & 0xffff, entries[i] >> 16, 0), *states);
      }
    }
  }

  template <class Phase>
  SF_INLINE auto states_of(int group) const {
    auto states = strip_.template identity<Phase>();
    if constexpr (Phase::reduces) {
      Numbers lengths = numbers_at(batch_.lengths + group * lanes);
      if (batch_.has_tiny())
        states = items<Phase>().template fold_by_lane<quad>(batch_.begins + group * lanes, lengths,
                                                            uniform<lanes>(i64(0)));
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
    WritePolicy policy = strip_.write_policy();
    for (int group = 0, groups = batch_.groups(); group < groups; ++group) {
      prefetch(
          batch_.offsets.address(batch_.first_segment + (tuning::batch_groups + group) * lanes));
      auto states = states_of<Phase>(group);
      Segment own;
      if constexpr (!keeps_segments) own = enter(group);
      strip_.template finish<Phase>(keeps_segments ? entered_[group] : own, states,
                                    location(group, policy));
    }
  }

  const Strip<Problem> strip_;
  /// Whether `fold` is called for each phase in turn, and not for part of a split segment.
  bool is_whole_segment_ = false;
  /// The position of the batch's first element.
  i64 origin_;
  Batch<Problem, most_groups> batch_;
  Segment entered_[keeps_segments ? most_groups : 1];
  u8 segment_lanes_[keeps_segments ? batch_elements + vector_bytes : 1];
};

template <class Problem>
SF_INLINE void ragged(const Task<Problem>& task) {
  run_ragged<BatchFolder<Problem>>(task);
}

}  // namespace sf

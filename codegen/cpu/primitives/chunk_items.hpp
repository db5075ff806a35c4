// Maps the elements of a regular chunk, for the chunk loop to fold.
#pragma once

#include "codegen/cpu/primitives/regular_task.hpp"
#include "codegen/cpu/primitives/saved_values.hpp"

namespace sf {

/// A costly map is mostly one long chain of dependent operations, and the processor cannot look
/// past its end to the next. Run on a pair of registers, each operation stands beside its twin, and
/// the two overlap. Without this, Black-Scholes takes 22 to 31% longer on a Zen 5.
template <class Problem, class Phase>
inline constexpr bool is_paired = Problem::Config::paired_phases >> phase_number<Problem, Phase>() &
                                  1;

/// `locate(k, count, turn)` prefetches for step k, and says where its elements are.
template <class Problem, class Phase, class Locate, class Prefix>
class ChunkItems {
 public:
  /// Each of the `steps` has `count` lanes, but for the last. Paired maps all run now, and others
  /// as their items are asked for, which must be once each and in order.
  SF_INLINE ChunkItems(Phase, RegularTask<Problem>& task, const SegmentOf<Problem>& segment,
                       Prefix& prefix, Locate locate, int steps, int count, int last_count)
      : task_(task), segment_(segment), prefix_(prefix), locate_(locate) {
    if constexpr (is_paired<Problem, Phase>) map_in_pairs(steps, count, last_count);
  }

  template <class Count>
  SF_INLINE auto operator()(u64 k, Count count, int turn) const {
    if constexpr (is_paired<Problem, Phase>) {
      return items_[k];
    } else {
      ElementOf<Problem> element;
      saved().template load<Phase>(element, task_.saved_position);
      auto where = locate_(k, count, turn);
      auto item = task_.template map<Phase>(segment(count), element, where, prefix_);
      save(element);
      return item;
    }
  }

 private:
  static constexpr int W = Problem::Config::lanes;

  /// Narrow columns repeat across all lanes, but idle ones must match the element that they repeat.
  template <class Count>
  SF_INLINE decltype(auto) segment(Count count) const {
    if constexpr (1 < Group<Problem>::size && Group<Problem>::size < W) {
      return padded(segment_, count);
    } else {
      return segment_;
    }
  }

  SF_INLINE SavedValues<Problem> saved() const {
    return {task_.workspace + task_.given.saved_offset, task_.given.saved_capacity};
  }
  SF_INLINE void save(const ElementOf<Problem>& element) const {
    saved().template store<Phase>(element, task_.saved_position);
    if constexpr (Problem::saved_count > 0) task_.saved_position += W;
  }

  /// Outlined, since each level that the map is inlined through adds to the compile time.
  SF_OUTLINED void map_in_pairs(int steps, int count, int last_count) {
    SF_ROLLED for (int k = 0; k < steps; k += 2) {
      const int next = lesser(k + 1, steps - 1);  // a last step by itself is its own twin
      auto first = locate_(k, k + 1 < steps ? count : last_count, 0);
      auto second = locate_(next, next + 1 < steps ? count : last_count, 1);
      ElementOf<Problem> low, high;
      saved().template load<Phase>(low, task_.saved_position);
      saved().template load<Phase>(high, task_.saved_position + (next - k) * W);
      task_.template load<Phase>(low, first);
      task_.template load<Phase>(high, second);
      auto both = concatenate(low, high);
      split(Phase::template map<2 * W>(task_.context, concatenate(segment_, segment_), both),
            items_[k], items_[k + 1]);
      split(both, low, high);
      task_.template store<Phase>(low, first);
      save(low);
      if (next == k) break;
      task_.template store<Phase>(high, second);
      save(high);
    }
  }

  RegularTask<Problem>& task_;
  const SegmentOf<Problem>& segment_;
  Prefix& prefix_;
  Locate locate_;
  typename Phase::template Item<W> items_[is_paired<Problem, Phase> ? max_chunk : 1];
};

}  // namespace sf

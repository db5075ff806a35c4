// Maps the elements of ragged segments of scalars, with a lane for each.
#pragma once

#include "codegen/cpu/primitives/saved_values.hpp"
#include "codegen/cpu/ragged/batch.hpp"

namespace sf {

/// They are first in the workspace.
template <class Problem>
SF_INLINE SavedValues<Problem> saved_values_of(const Task<Problem>& task) {
  return {task.workspace, saved_registers * lanes};
}

template <class Problem, class Phase>
struct ElementMap {
  Strip<Problem> strip;
  /// Offsets count from this position.
  i64 origin;
  /// Whether every phase maps these elements, one right after another. Otherwise values that an
  /// earlier phase would have saved are computed again.
  bool saves;
  /// 0 leaves prefetching to another phase.
  i64 prefetch_distance;

  template <class Count, class Prefix>
  SF_INLINE auto operator()(const SegmentOf<Problem>& segment, ElementOf<Problem>& element,
                            i64 offset, Count count, Prefix& prefix) const {
    if (prefetch_distance != 0) strip.prefetch_elements(u64(origin + offset) + prefetch_distance);
    auto where = strip.of_elements(origin + offset, count);
    if (saves) {
      saved_values_of(strip).template load<Phase>(element, offset);
      Phase::reuses([&](auto, auto& value) SF_LAMBDA { value = padded(value, count); }, element);
    } else {
      for_each_phase<Problem>([&]<class Other>(Other) SF_LAMBDA {
        bool is_needed = false;
        Other::saves([&](auto) SF_LAMBDA {
          is_needed = phase_number<Problem, Other>() < phase_number<Problem, Phase>();
        });
        if (!is_needed) return;
        strip.template load<Other>(element, where);
        strip.template compute<Other>(segment, element);
      });
    }
    auto item = strip.template map<Phase>(segment, element, where, prefix);
    if (saves) saved_values_of(strip).template store<Phase>(element, offset);
    return item;
  }
};

}  // namespace sf

// Maps the elements of ragged segments of scalars, with a lane for each.
#pragma once

#include "codegen/cpu/primitives/saved_values.hpp"
#include "codegen/cpu/primitives/write_combining.hpp"
#include "codegen/cpu/ragged/batch.hpp"

namespace sf {

/// They are first in the workspace.
template <class Problem>
SF_INLINE SavedValues<Problem> saved_values_of(const Task<Problem>& task) {
  return {task.workspace, saved_registers * lanes};
}

template <class Problem, class Phase>
struct ElementMap {
  /// The phase has outputs, and all can bypass the cache.
  static SF_INLINE bool combines() {
    int outputs = 0, others = 0;
    Phase::outputs([&]<class Access>(Access)
                       SF_LAMBDA { ++outputs, others += !is_combinable<Problem, Access>; });
    return outputs > 0 && others == 0;
  }

  Strip<Problem> strip;
  /// Offsets count from this position.
  i64 origin;
  /// Whether every phase maps these elements, one right after another. Otherwise values that an
  /// earlier phase would have saved are computed again.
  bool saves;
  /// 0 leaves prefetching to another phase.
  i64 prefetch_distance;
  WritePolicy policy = {};

  /// Until they are sent, it must map one chunk from this offset on, and nothing else.
  SF_INLINE auto open_outputs(i64 offset, int length) {
    auto at = strip.start.moved(strip.space, 0, origin + offset);
    ChunkOutputs<Phase> outputs(strip, at, length);
    if (combines()) policy = outputs.policy;
    at = at.moved(strip.space, 0, -(origin + offset));
    Phase::outputs([&](auto access) SF_LAMBDA { strip.start(access) = at(access); });
    return outputs;
  }

  template <class Count, class Prefix>
  SF_INLINE auto operator()(const SegmentOf<Problem>& segment, ElementOf<Problem>& element,
                            i64 offset, Count count, Prefix& prefix) const {
    if (prefetch_distance != 0) strip.prefetch_elements(u64(origin + offset) + prefetch_distance);
    auto where = strip.of_elements(origin + offset, count, policy);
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

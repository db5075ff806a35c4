// The step of a scanning phase between loading its elements and mapping them.
#pragma once

#include "codegen/cuda/primitives/thread.cuh"
// After thread.cuh, which may outline all functions.
#include "codegen/cuda/primitives/warp.cuh"

namespace sf {

template <class Phase>
concept Scans = requires {
  typename Phase::Scan;
};
/// Whether it is the `Scan` of a phase.
template <class Phase>
concept IsScan = requires {
  Phase::uses_before;
};

template <class Phase>
inline constexpr bool uses_segment = Phase::uses_segment;
template <Scans Phase>
inline constexpr bool uses_segment<Phase> = Phase::uses_segment || Phase::Scan::uses_segment;

/// Puts running values into a segment's elements, which it must be given in order and once each.
/// A copy of an element has the wrong ones, so a scanning phase never maps or stores it.
template <class Problem, class Phase>
struct Running {
  SF_DEVICE void restart(const auto&) {}
  SF_DEVICE void scan_one(const auto&, const auto&, auto&) {}
};

// No `auto` parameters: NVRTC 12.0 loses the members of a specialisation that have them.
template <class Problem, Scans Phase>
struct Running<Problem, Phase> {
  using Scan = typename Phase::Scan;
  using Local = typename Scan::template Local<1>;
  using Segment = typename Thread<Problem>::Segment;
  using Element = typename Thread<Problem>::Element;

  /// Of the segment's elements so far. It must be set before the first.
  StateOf<Scan> carry;

  SF_DEVICE void restart(const Thread<Problem>& thread) {
    carry = thread.template identity<Scan>();
  }

  /// For a thread that goes through a segment by itself.
  SF_DEVICE void scan_one(const Thread<Problem>& thread, const Segment& segment, Element& element) {
    const Local before = narrow(thread);
    carry = thread.template combine<Scan>(carry, close(thread, start(thread, segment, element)));
    Scan::template emit<1>(thread.context, element, before, narrow(thread));
  }

  /// For aligned groups of `lanes` with one carry each, in which a lane has `count` consecutive
  /// `element(i)`. `own(i)` is its `start_if`, and bit i of `heads` is set if it starts a segment.
  /// The whole warp calls it.
  template <int count, bool has_heads = false, class Own, class Elements>
  SF_DEVICE void scan_lanes(const Thread<Problem>& thread, int lanes, Own own, Elements element,
                            u32 heads = 0) {
    const auto join = [&](const Local& left, const Local& right) {
      return Scan::template join<1>(thread.context, left, right);
    };
    Local in_lane[count];
    unrolled<count>([&](int i) {
      in_lane[i] = own(i);
      if (i > 0) assign_if((heads >> i & 1) == 0, in_lane[i], join(in_lane[i - 1], in_lane[i]));
    });
    const bool leads = (lane_index() & (lanes - 1)) == 0;
    const u32 head_lanes = has_heads ? ballot(heads != 0) : 0;
    const Local through = warp_scan<sizeof(Local) <= tuning::max_unrolled_scan_bytes>(
        in_lane[count - 1], join, lanes == warp_size ? head_lanes : ballot(leads));

    Local before_lane = shuffle_up(through, 1);
    if ((head_lanes & lanes_before()) == 0)
      before_lane = leads ? narrow(thread) : join(narrow(thread), before_lane);
    Local before = before_lane;
    unrolled<count>([&](int i) {
      assign_if(!has_heads || heads << (31 - i) == 0, in_lane[i], join(before_lane, in_lane[i]));
      if (heads >> i & 1) before = Scan::template empty<1>(thread.context);
      Scan::template emit<1>(thread.context, element(i), before, in_lane[i]);
      before = in_lane[i];
    });
    const auto total = close(thread, shuffle(through, lanes - 1, lanes));
    carry = head_lanes != 0 ? total : thread.template combine<Scan>(carry, total);
  }

  /// What an element adds to the scan. A copy adds nothing.
  SF_DEVICE Local start_if(bool is_real, const Thread<Problem>& thread, const Segment& segment,
                           Element& element) const {
    Local local = Scan::template empty<1>(thread.context);
    assign_if(is_real, local, start(thread, segment, element));
    return local;
  }
  SF_DEVICE StateOf<Scan> close(const Thread<Problem>& thread, const Local& local) const {
    return Scan::template close<1>(thread.context, local, 1, 0);
  }

 private:
  SF_DEVICE Local start(const Thread<Problem>& thread, const Segment& segment,
                        Element& element) const {
    return Scan::template start<1>(thread.context,
                                   Scan::template map<1>(thread.context, segment, element));
  }
  SF_DEVICE Local narrow(const Thread<Problem>& thread) const {
    return Scan::template narrow<1>(thread.context, carry);
  }
};

}  // namespace sf

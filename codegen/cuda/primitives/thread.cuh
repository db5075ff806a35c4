// What one thread does with a problem: enter a segment, map and fold elements, finish.
#pragma once

#include "codegen/cuda/primitives/accesses.cuh"

// With a huge state, all that follows is compiled once and not at each use: that takes half the
// time or less. With line information, NVRTC 12.0 and 12.1 crash on it.
#if defined(SF_ARENA_ROWS) && (__CUDACC_VER_MAJOR__ > 12 || __CUDACC_VER_MINOR__ >= 2)
#undef SF_DEVICE
#define SF_DEVICE SF_OUTLINED
#endif

namespace sf {

template <class Phase>
using StateOf = typename Phase::template State<1>;
template <class Phase>
using ItemOf = typename Phase::template Item<1>;

template <class Problem, class Phase, int candidate = 0>
SF_DEVICE constexpr int phase_index() {
  if constexpr (is_same<Phase, PhaseOf<Problem, candidate>>) {
    return candidate;
  } else {
    return phase_index<Problem, Phase, candidate + 1>();
  }
}
template <class Problem, class Phase>
inline constexpr bool is_first_phase = is_same<Phase, PhaseOf<Problem, 0>>;
template <class Problem, class Phase>
inline constexpr bool is_last_phase = is_same<Phase, PhaseOf<Problem, Problem::phase_count - 1>>;

/// Calls `f(Access{})` for the inputs of a phase that no earlier phase has.
template <class Problem, class Phase, class F>
SF_DEVICE void for_each_new_input(F f) {
  Phase::inputs([&](auto access) {
    bool is_new = true;
    for_each_phase<Problem>([&]<class Other>(Other) {
      if constexpr (phase_index<Problem, Other>() < phase_index<Problem, Phase>()) {
        Other::inputs([&](auto seen) { is_new &= seen.word != access.word; });
      }
    });
    if (is_new) f(access);
  });
}

/// A kernel's own arguments. They follow the problem's words and the address of the fault records.
template <template <class> class Arguments, class Problem>
SF_DEVICE Arguments<i64> arguments_of(const u64* words) {
  Arguments<i64> own;
  memcpy(&own, words + Problem::word_count + 1, sizeof(own));
  return own;
}

/// One thread's view of a launch. Where a function takes no phase, it means the first.
template <class Problem>
struct Thread {
  using First = PhaseOf<Problem, 0>;
  using Segment = typename Problem::template Segment<1>;
  using Element = typename Problem::template Element<1>;

  Space<Problem> space;
  typename Problem::Context context = Problem::context(space.words);
  /// Of a fault that this thread has met, if `site` is not 0. Noting it takes no branch, which
  /// would hold up the loads that follow.
  u32 site = 0;
  typename Problem::Culprit culprit = 0;

  SF_DEVICE ~Thread() {
    if (site == 0) return;
    const u64 record = space.words[Problem::word_count] + site % 2 * sizeof(FaultRecord);
    if (atomic<Atomic::add>(record, 1u) != 0) return;
    store(record + sizeof(FaultRecord) - sizeof(i64), i64(culprit));
    store(record + sizeof(u32), site);
  }

  /// A scan's first fault is the one whose culprit is known.
  template <class Phase>
  SF_DEVICE void note(bool fault, u32 its_site, typename Problem::Culprit its_culprit) {
    if constexpr (Phase::scans) fault &= site == 0;
    site = fault ? its_site : site;
    culprit = fault ? its_culprit : culprit;
  }

  /// Moves a vector of one segment's elements, or one element of adjacent segments.
  template <class Access, int count, class Record>
  SF_DEVICE void transfer_along(u64 address, Record* records) const {
    transfer<Access, count, Access::element_step>(address, records,
                                                  space.template element_stride<Access>());
  }
  template <class Access, int count, class Record>
  SF_DEVICE void transfer_across(u64 address, Record* records) const {
    transfer<Access, count, Access::segment_step>(address, records,
                                                  space.template segment_stride<Access>());
  }

  /// `where` is what `Space::address` takes.
  template <class... Where>
  SF_DEVICE void enter(Segment& segment, Where... where) const {
    Problem::segment_inputs([&]<class Access>(Access) {
      transfer<Access>(space.template address<Access>(where...), &segment);
    });
    Problem::template enter<1>(context, segment);
  }

  /// For real elements only, since it notes their faults.
  template <class Phase = First>
  SF_DEVICE ItemOf<Phase> map(const Segment& segment, Element& element) {
    if constexpr (requires { element.is_real; }) element.is_real = true;
    const auto item = Phase::template map<1>(context, segment, element);
    // A bad index may well lead to a bad key, so it is noted last.
    if constexpr (Phase::key_faults)
      note<Phase>(element.key_fault, element.key_site, element.key_culprit);
    if constexpr (Phase::index_faults)
      note<Phase>(element.index_fault, element.index_site, element.index_culprit);
    return item;
  }

  template <class Phase = First>
  SF_DEVICE StateOf<Phase> identity() const {
    return Phase::template identity<1>(context);
  }

  template <class Phase = First>
  SF_DEVICE StateOf<Phase> combine(const StateOf<Phase>& left, const StateOf<Phase>& right) const {
    if constexpr (is_bulky<StateOf<Phase>>) {
      return combine_outlined<Phase>(context, left, right);
    } else {
      return Phase::template combine<1>(context, left, right);
    }
  }

  /// `combine`, as the operator that reductions and scans across threads take.
  template <class Phase = First>
  SF_DEVICE auto combiner() const {
    return [this](const auto& left, const auto& right) { return combine<Phase>(left, right); };
  }

  /// The state of one element, whose index in its segment is `index`.
  template <class Phase = First>
  SF_DEVICE StateOf<Phase> lift(const ItemOf<Phase>& item, i64 index) const {
    return Phase::template close<1>(context, Phase::template start<1>(context, item), 1, index);
  }

  /// The same for an element in memory. `address(Access{})` says where its records are.
  template <class Phase, class F>
  SF_DEVICE StateOf<Phase> fold_one(const Segment& segment, i64 index, F address) {
    Element element;
    const auto move = [&]<class Access>(Access access) {
      transfer<Access>(address(access), &element);
    };
    Phase::inputs(move);
    const auto item = map<Phase>(segment, element);
    Phase::outputs(move);
    return lift<Phase>(item, index);
  }

  /// `state` must be that of a whole, real segment, since it notes the segment's fault.
  template <class Phase = First>
  SF_DEVICE void finish(Segment& segment, const StateOf<Phase>& state) {
    Phase::template finish<1>(context, segment, state);
    if constexpr (Phase::segment_faults)
      note<Phase>(segment.index_fault, segment.index_site, segment.index_culprit);
  }

  template <class Phase = First, class... Where>
  SF_DEVICE void store_results(Segment& segment, Where... where) const {
    Phase::results([&]<class Access>(Access) {
      transfer<Access>(space.template address<Access>(where...), &segment);
    });
  }

 private:
  template <class Phase>
  static SF_OUTLINED StateOf<Phase> combine_outlined(typename Problem::Context context,
                                                     const StateOf<Phase>& left,
                                                     const StateOf<Phase>& right) {
    return Phase::template combine<1>(context, left, right);
  }
};

/// Folds 1 to `max_chunk` items in the phase's cheap local state. An `offset` is an element's index
/// minus that of the chunk's first.
template <class Phase>
struct Chunk {
  typename Phase::template Local<1> local{};
  i32 count = 0;

  SF_DEVICE void add(const auto& thread, const ItemOf<Phase>& item, i32 offset, bool is_first) {
    if (is_first) {
      local = Phase::template start<1>(thread.context, item);
      count = 1;
    } else {
      local = Phase::template step<1>(thread.context, local, item, offset);
      ++count;
    }
  }

  /// Maps and adds a vector of consecutive elements: the inner loop of every regular strategy.
  template <int vector>
  SF_DEVICE void fold(auto& thread, const auto& segment, auto* elements, i32 offset,
                      bool is_first) {
    SF_UNROLL for (int i = 0; i < vector; ++i) {
      add(thread, thread.template map<Phase>(segment, elements[i]), offset + i, is_first && i == 0);
    }
  }

  /// The same where a thread past the end holds a copy of real elements. It maps those again and
  /// drops the items, since a branch would hold up its loads.
  template <int vector>
  SF_DEVICE void fold_if(bool is_real, auto& thread, const auto& segment, auto* elements,
                         i32 offset, bool is_first) {
    Chunk longer = *this;
    longer.template fold<vector>(thread, segment, elements, offset, is_first);
    assign_if(is_real, local, longer.local);
    count = select(is_real, longer.count, count);
  }

  SF_DEVICE StateOf<Phase> close(const auto& thread, i64 first) const {
    return Phase::template close<1>(thread.context, local, count, first);
  }
};

}  // namespace sf

// What one thread does with a problem: enter a segment, map and fold elements, finish.
#pragma once

#include "codegen/cuda/kernels/accesses.cuh"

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

template <class Problem, class Phase>
inline constexpr bool is_first_phase = is_same<Phase, PhaseOf<Problem, 0>>;
template <class Problem, class Phase>
inline constexpr bool is_last_phase = is_same<Phase, PhaseOf<Problem, Problem::phase_count - 1>>;

template <class Problem, class Phase, int candidate = 0>
SF_DEVICE constexpr int phase_index() {
  if constexpr (is_same<Phase, PhaseOf<Problem, candidate>>) {
    return candidate;
  } else {
    return phase_index<Problem, Phase, candidate + 1>();
  }
}

/// Calls `f(Access{})` for the inputs of a phase that no earlier phase has.
template <class Problem, class Phase, class F>
SF_DEVICE void for_each_new_input(F f) {
  if constexpr (is_first_phase<Problem, Phase>) {
    Phase::inputs(f);
  } else {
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
}

/// From a segment's first record to that of the element `index`.
template <class Access, class Problem>
SF_DEVICE i64 element_offset(const Space<Problem>& space, u64 index) {
  const u64 stride = space.template element_stride<Access>();
  if constexpr (Problem::element_rank == 1) {
    return index * stride;
  } else {
    const u64 run = index / space.run_length();
    return space.template run_offset<Access>(run) + (index - run * space.run_length()) * stride;
  }
}

template <int count>
struct Words {
  u64 word[count];
};

/// One thread's view of a launch. The words are the problem's, the address of the fault flags,
/// then the kernel's own arguments.
template <class Problem>
struct Thread {
  using Segment = typename Problem::template Segment<1>;
  using Element = typename Problem::template Element<1>;

  Space<Problem> space;
  typename Problem::Context context;
  bool index_fault = false;
  bool key_fault = false;

  SF_DEVICE explicit Thread(const u64* words) : space{words}, context(Problem::context(words)) {}
  SF_DEVICE Thread(const u64* words, const typename Problem::Context& made)
      : space{words}, context(made) {}
  Thread(const Thread&) = delete;

  /// Reports the faults that this thread has met.
  SF_DEVICE ~Thread() {
    if (index_fault) store(space.words[Problem::word_count], 1u);
    if (key_fault) store(space.words[Problem::word_count] + 4, 1u);
  }

  /// The kernel's own arguments, as a struct of 64-bit members.
  template <class Arguments>
  SF_DEVICE Arguments arguments() const {
    Arguments own;
    memcpy(&own, space.words + Problem::word_count + 1, sizeof(own));
    return own;
  }

  /// `where` is what `Space::address` takes.
  template <class... Where>
  SF_DEVICE void enter(Segment& segment, Where... where) const {
    Problem::segment_inputs([&](auto access) {
      using Access = decltype(access);
      load_one<Access>(space.template address<Access>(where...), segment);
    });
    Problem::template enter<1>(context, segment);
  }

  /// For real elements only, since it notes their faults.
  template <class Phase>
  SF_DEVICE ItemOf<Phase> map(const Segment& segment, Element& element) {
    const auto item = Phase::template map<1>(context, segment, element);
    if constexpr (Phase::index_faults) index_fault |= element.index_fault;
    if constexpr (Phase::key_faults) key_fault |= element.key_fault;
    return item;
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> identity() const {
    return Phase::template identity<1>(context);
  }

  template <class Phase>
  SF_DEVICE StateOf<Phase> combine(const StateOf<Phase>& left, const StateOf<Phase>& right) const {
    if constexpr (is_bulky<StateOf<Phase>>) {
      return combine_outlined<Phase>(context, left, right);
    } else {
      return Phase::template combine<1>(context, left, right);
    }
  }

  /// The state of one element, whose index in its segment is `index`.
  template <class Phase>
  SF_DEVICE StateOf<Phase> lift(const ItemOf<Phase>& item, i64 index) const {
    return Phase::template close<1>(context, Phase::template start<1>(context, item), 1, index);
  }

  /// `state` must be that of a whole, real segment, since it notes the segment's fault.
  template <class Phase>
  SF_DEVICE void finish(Segment& segment, const StateOf<Phase>& state) {
    Phase::template finish<1>(context, segment, state);
    if constexpr (Phase::segment_faults) index_fault |= segment.fault;
  }

  template <class Phase, class... Where>
  SF_DEVICE void store_results(Segment& segment, Where... where) const {
    Phase::results([&](auto access) {
      using Access = decltype(access);
      store_one<Access>(space.template address<Access>(where...), segment);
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

/// Folds 1 to `max_chunk` items in the phase's narrow local state.
template <class Phase>
struct Chunk {
  typename Phase::template Local<1> local{};
  i32 count = 0;

  /// `offset` is the element's index minus that of the chunk's first.
  template <class Problem>
  SF_DEVICE void add(const Thread<Problem>& thread, const ItemOf<Phase>& item, i32 offset,
                     bool is_first) {
    if (is_first) {
      local = Phase::template start<1>(thread.context, item);
      count = 1;
    } else {
      local = Phase::template step<1>(thread.context, local, item, offset);
      ++count;
    }
  }

  /// Becomes `longer` if `condition` holds.
  SF_DEVICE void extend_if(bool condition, Chunk longer) {
    assign_if(condition, local, longer.local);
    count = select(condition, longer.count, count);
  }

  template <class Problem>
  SF_DEVICE StateOf<Phase> close(const Thread<Problem>& thread, i64 first) const {
    return Phase::template close<1>(thread.context, local, count, first);
  }
};

}  // namespace sf

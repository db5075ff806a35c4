// What every kernel starts from: its words, read as codegen/cpu/launcher.cpp lays them out.
#pragma once

#include "codegen/cpu/kernels/accesses.hpp"
#include "codegen/cpu/kernels/pairs.hpp"
#include "codegen/cpu/kernels/records.hpp"

namespace sf {

template <class Problem>
struct Task {
  Space<Problem> space;
  typename Problem::Context context;
  i64 index;
  void* workspace;

  SF_INLINE Task(const u64* words, i64 task, void* memory)
      : space{words}, context(Problem::context(words)), index(task), workspace(memory) {}

  SF_INLINE WritePolicy write_policy() const { return {own_words()[2]}; }
  template <class T>
  SF_INLINE T* scratch() const {
    return reinterpret_cast<T*>(own_words()[1]);
  }
  /// The kernel's own arguments, as a struct of 64-bit members.
  template <class Arguments>
  SF_INLINE Arguments arguments() const {
    return *reinterpret_cast<const Arguments*>(own_words() + 3);
  }

  /// A costly map is compiled once and called, since a kernel maps in several places.
  template <class Phase, class Segment, template <int> class Element, int W>
  SF_INLINE auto map(const Segment& segment, Element<W>& element) const {
    if constexpr (SF_OUTLINED_PHASES >> phase_number<Phase>() & 1) {
      return outlined_map<Phase, W>(context, segment, element);
    } else {
      return Phase::template map<W>(context, segment, element);
    }
  }

  /// Whether the phase's map gains from `map_both`.
  template <class Phase>
  static constexpr bool is_paired() {
    return SF_PAIRED_PHASES >> phase_number<Phase>() & 1;
  }

  /// Maps two registers of elements side by side. Call it straight from an outlined function:
  /// each level that it is inlined through adds to the compile time.
  template <class Phase, class Segment, class Element, class Item>
  SF_INLINE void map_both(const Segment& segment, Element (&elements)[2], Item (&items)[2]) const {
    auto both = pair_of(elements[0], elements[1]);
    split(Phase::template map<paired>(context, pair_of(segment, segment), both), items[0],
          items[1]);
    split(both, elements[0], elements[1]);
  }

  /// Reports the faults that `map` found in the `active` lanes.
  template <class Phase, class Element, int W>
  SF_INLINE void check(const Element& element, Mask<W> active) const {
    if constexpr (Phase::index_faults) report(0, bit_and(element.index_fault, active));
    if constexpr (Phase::key_faults) report(1, bit_and(element.key_fault, active));
  }

  /// Calls the phase's `finish`, and reports the faults that it found in the `active` lanes.
  template <class Phase, class Segment, class State, int W>
  SF_INLINE void finish(Segment& segment, const State& state, Mask<W> active) const {
    Phase::template finish<W>(context, segment, state);
    if constexpr (Phase::segment_faults) report(0, bit_and(segment.fault, active));
  }

 private:
  template <class Phase, int number = 0>
  static constexpr int phase_number() {
    if constexpr (is_same<Phase, PhaseOf<Problem, number>>) {
      return number;
    } else {
      return phase_number<Phase, number + 1>();
    }
  }

  template <class Phase, int W, class Segment, class Element>
  static SF_OUTLINED auto outlined_map(const typename Problem::Context& context,
                                       const Segment& segment, Element& element) {
    return Phase::template map<W>(context, segment, element);
  }

  SF_INLINE const u64* own_words() const { return space.words + Problem::word_count; }

  template <int W>
  SF_INLINE void report(int kind, Mask<W> faults) const {
    if (SF_RARELY(any(faults))) {
      __atomic_store_n(reinterpret_cast<u32*>(own_words()[0]) + kind, 1, __ATOMIC_RELAXED);
    }
  }
};

}  // namespace sf

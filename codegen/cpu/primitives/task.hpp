// What every kernel starts from: its words, as `CpuStage::launch` lays them out, and the functions
// of its problem with the loads, stores and checks around them.
#pragma once

#include "codegen/cpu/primitives/accesses.hpp"
#include "codegen/cpu/primitives/records.hpp"
#include "codegen/cpu/tuning.hpp"

namespace sf {

/// What kernels call `Problem`: the generated type, and what its planner compiled in. Every
/// `Config` has `lanes`, `prefetches`, the room for a state in `state_bytes`, and a bit per phase
/// in `outlined_phases`.
template <class Generated, class Choices>
struct Configured : Generated {
  using Config = Choices;
};

template <class Problem, int W = Problem::Config::lanes>
using SegmentOf = typename Problem::template Segment<W>;
template <class Problem>
using ElementOf = typename Problem::template Element<Problem::Config::lanes>;
template <class Phase, int W>
using StateOf = typename Phase::template State<W>;

template <class Phase, class Owner>
inline constexpr bool is_scan_of = requires {
  requires is_same<Phase, typename Owner::Scan>;
};

/// A `Scan` has that of its phase.
template <class Problem, class Phase, int number = 0>
constexpr int phase_number() {
  using Other = PhaseOf<Problem, number>;
  if constexpr (is_same<Phase, Other> || is_scan_of<Phase, Other>) {
    return number;
  } else {
    return phase_number<Problem, Phase, number + 1>();
  }
}

/// See write_combining.hpp. Ragged rows of 200 that go through several phases lose 10% by it.
template <class Problem, class Access>
inline constexpr bool is_combinable = Problem::Config::lanes > 1 && Problem::element_rank == 1 &&
                                      (!Problem::ragged || Problem::phase_count == 1) &&
                                      Access::bytes <= tuning::most_combined_record_bytes;

/// A `where` below is a `Location`, or anything else with its `count`, `load` and `store`.
template <class Problem>
struct Task {
  using Config = typename Problem::Config;
  static constexpr int W = Config::lanes;

  Space<Problem> space;
  typename Problem::Context context;
  i64 index;
  u64 workspace;

  SF_INLINE Task(const u64* words, i64 task, void* memory)
      : space{words}, context(Problem::context(words)), index(task), workspace(u64(memory)) {}

  SF_INLINE u64 scratch() const { return own_words()[1]; }
  /// Zero when the launch starts.
  SF_INLINE u64 counters() const { return own_words()[2]; }
  SF_INLINE WritePolicy write_policy() const { return {own_words()[3]}; }
  SF_INLINE u64 combiners() const { return workspace + own_words()[4]; }
  /// The kernel's own arguments, as a struct of 64-bit members.
  template <class Arguments>
  SF_INLINE Arguments arguments() const {
    return *reinterpret_cast<const Arguments*>(own_words() + 5);
  }

  template <Along along, class Count, class Address>
  SF_INLINE auto locate(Count count, Address address, WritePolicy policy = {}) const {
    return Location<along, Space<Problem>, Count, Address>{space, count, address, policy};
  }

  /// Where phases follow each other in the cache, the first is short, and the second does the
  /// prefetching for the next input.
  template <class Phase>
  static constexpr bool prefetches_in = phase_number<Problem, Phase>() ==
                                        (Problem::phase_count > 1);

  /// Prefetches a register of adjacent records at `address(access)`, for each input. `turn` counts
  /// through an unrolled loop, in which one prefetch per cache line is enough.
  template <Along along, class Address>
  SF_INLINE void prefetch(const Address& address, int turn = 0) const {
    const auto fetch = [&]<class Access>(Access access) SF_LAMBDA {
      if constexpr (Config::prefetches && Access::role != Role::induction &&
                    step_along<Access, along> == Step::unit) {
        constexpr int bytes = W * Access::bytes;
        if (turn * bytes % line_bytes >= bytes) return;
        SF_UNROLL for (int byte = 0; byte < bytes; byte += line_bytes)
            sf::prefetch(address(access) + byte);
      }
    };
    PhaseOf<Problem, 0>::inputs(fetch);
    // Unless these bypass the cache, their lines are read too.
    if constexpr (Problem::ragged && along == Along::elements) {
      for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
        Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
          if (!is_combinable<Problem, Access> || !write_policy().bypasses()) fetch(access);
        });
      });
    }
  }

  /// Prefetches the rows that a register of elements will gather, if the lanes hold their columns.
  template <class Phase, class Where>
  SF_INLINE void prefetch_rows(const SegmentOf<Problem>& segment, const Where& where) const {
    if constexpr (requires(ElementOf<Problem> element) {
                    Phase::template prefetch_rows<W>(context, segment, element);
                  }) {
      ElementOf<Problem> element;
      load<Phase>(element, where);
      Phase::template prefetch_rows<W>(context, segment, element);
    }
  }

  /// Loads a register of elements, maps it, stores its outputs and returns its item. A phase that
  /// scans needs a `Prefix`.
  template <class Phase, class Where, class Prefix = int>
  SF_INLINE auto map(const SegmentOf<Problem>& segment, ElementOf<Problem>& element,
                     const Where& where, Prefix&& prefix = {}) const {
    load<Phase>(element, where);
    if constexpr (Phase::scans) {
      using Scan = typename Phase::Scan;
      prefix(*this, element, Scan::template start<W>(context, compute<Scan>(segment, element)),
             where.count);
    }
    auto item = compute<Phase>(segment, element);
    store<Phase>(element, where);
    return item;
  }

  template <class Phase, class Where>
  SF_INLINE void load(ElementOf<Problem>& element, const Where& where) const {
    Phase::inputs([&](auto access) SF_LAMBDA { where.load(access, element); });
    if constexpr (Phase::scatters) element.is_real = first_lanes<W>(where.count);
  }

  /// A costly map is compiled once and called, since a kernel maps in several places.
  template <class Phase>
  SF_INLINE auto compute(const SegmentOf<Problem>& segment, ElementOf<Problem>& element) const {
    if constexpr (Config::outlined_phases >> phase_number<Problem, Phase>() & 1) {
      return outlined_map<Phase>(context, segment, element);
    } else {
      return Phase::template map<W>(context, segment, element);
    }
  }

  /// It also reports the faults that the map found.
  template <class Phase, class Where>
  SF_INLINE void store(const ElementOf<Problem>& element, const Where& where) const {
    if constexpr (Phase::index_faults)
      report(element.index_fault, element.index_site, element.index_culprit, where.count);
    if constexpr (Phase::key_faults)
      report(element.key_fault, element.key_site, element.key_culprit, where.count);
    Phase::outputs([&](auto access) SF_LAMBDA { where.store(access, element); });
  }

  /// Loads the inputs of some segments, beside what `segment` holds already, and enters them.
  template <int width = W, class Where>
  SF_INLINE void enter(SegmentOf<Problem, width>& segment, const Where& where) const {
    Problem::segment_inputs([&](auto access) SF_LAMBDA { where.load(access, segment); });
    Problem::template enter<width>(context, segment);
  }

  /// Finishes a phase of these segments, reports its faults, and stores its results if asked to.
  template <class Phase, int width = W, class Where>
  SF_INLINE void finish(SegmentOf<Problem, width>& segment, const StateOf<Phase, width>& state,
                        const Where& where, bool stores = true) const {
    Phase::template finish<width>(context, segment, state);
    if constexpr (Phase::segment_faults)
      report(segment.index_fault, segment.index_site, segment.index_culprit, where.count);
    if (stores) Phase::results([&](auto access) SF_LAMBDA { where.store(access, segment); });
  }

  template <class Phase, int width = W>
  SF_INLINE auto identity() const {
    static_assert(sizeof(StateOf<Phase, W>) <= Config::state_bytes);
    return Phase::template identity<width>(context);
  }
  template <class Phase, template <int> class State, int width>
  SF_INLINE State<width> combine(const State<width>& left, const State<width>& right) const {
    return Phase::template combine<width>(context, left, right);
  }

 private:
  template <class Phase>
  static SF_OUTLINED auto outlined_map(const typename Problem::Context& context,
                                       const SegmentOf<Problem>& segment,
                                       ElementOf<Problem>& element) {
    return Phase::template map<W>(context, segment, element);
  }

  SF_INLINE const u64* own_words() const { return space.words + Problem::word_count; }

  template <int width, class Culprit>
  SF_INLINE void report(Mask<width> faults, Value<u32, width> sites, Value<Culprit, width> culprits,
                        int count) const {
    const u32 found = lane_bits(bit_and(faults, first_lanes<width>(count)));
    if (SF_RARELY(found != 0)) {
      // Copies, so that nothing has to be in memory on the common path. A call would spill too.
      const Value<u32, width> own_sites[] = {sites};
      const Value<Culprit, width> own_culprits[] = {culprits};
      const u32 site = lane(own_sites[0], __builtin_ctz(found));
      FaultRecord& record = reinterpret_cast<FaultRecord*>(own_words()[0])[site & 1];
      if (__atomic_load_n(&record.claims, __ATOMIC_RELAXED) != 0 ||
          __atomic_fetch_add(&record.claims, 1, __ATOMIC_RELAXED) != 0)
        return;
      record.site = site;
      record.culprit = lane(own_culprits[0], __builtin_ctz(found));
    }
  }
};

}  // namespace sf

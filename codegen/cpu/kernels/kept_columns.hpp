// Ragged and keyed stages: the kept columns of one segment or bin that share a register.
#pragma once

#include "codegen/cpu/kernels/walk.hpp"

namespace sf {

template <class Problem, int W>
struct KeptColumns {
  using Segment = typename Problem::template Segment<W>;

  /// Numbered in row-major order over the kept axes. They are neighbours along the innermost.
  i64 first;
  /// The other lanes repeat one of them.
  int count;

  /// Sets the per-segment inputs, which is all that a keyed stage needs before `Problem::enter`.
  SF_INLINE Segment load_inputs(const Task<Problem>& task, i64 index) const {
    Segment segment;
    Problem::segment_inputs([&]<class Access>(Access) SF_LAMBDA {
      load<Access, Access::segment_step>(segment, task.space.template address<Access>(index, first),
                                         task.space.template segment_stride<Access>(), count);
    });
    return segment;
  }

  template <class Phase>
  SF_INLINE void store_results(const Task<Problem>& task, i64 index, const Segment& segment) const {
    Phase::results([&]<class Access>(Access) SF_LAMBDA {
      store<Access, Access::segment_step>(
          segment, task.space.template address<Access>(index, first),
          task.space.template segment_stride<Access>(), count, task.write_policy());
    });
  }

  /// The item of these columns of one element, whose records are at `address(access)`.
  template <class Phase, class Address>
  SF_INLINE auto map(const Task<Problem>& task, const Segment& segment, Address address) const {
    typename Problem::template Element<W> element;
    Phase::inputs([&]<class Access>(Access access) SF_LAMBDA {
      load<Access, Access::segment_step>(element, address(access),
                                         task.space.template segment_stride<Access>(), count);
    });
    auto item = task.template map<Phase>(segment, element);
    task.template check<Phase>(element, first_lanes<W>(count));
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      store<Access, Access::segment_step>(element, address(access),
                                          task.space.template segment_stride<Access>(), count,
                                          task.write_policy());
    });
    return item;
  }
};

/// A *strip* is the neighbouring columns, along the innermost kept axis, that one task takes.
struct StripColumns {
  i64 first;
  int count;

  template <class Problem>
  SF_INLINE StripColumns(Space<Problem> space, i64 strip, i64 most_columns) {
    const i64 inner = space.segment_extent(Problem::segment_rank - 1);
    const i64 strips_per_row = ceil_divide(inner, most_columns);
    const i64 column = strip % strips_per_row * most_columns;
    first = strip / strips_per_row * inner + column;
    count = lesser(most_columns, inner - column);
  }

  /// Those of one register.
  template <class Problem, int W>
  SF_INLINE KeptColumns<Problem, W> part(int index) const {
    return {first + index * W, W == 1 ? 1 : lesser(W, count - index * W)};
  }
};

/// One column of the per-element accesses.
template <class Problem>
class Column {
 public:
  SF_INLINE Column(Space<Problem> space, i64 column)
      : start_(Place<Problem>::of([&]<class Access>(Access) SF_LAMBDA {
          return space.template address<Access>(0, column);
        })),
        strides_(Place<Problem>::of([&]<class Access>(Access) SF_LAMBDA {
          return space.template element_stride<Access>();
        })) {}

  template <class Access>
  SF_INLINE u64 address(Access access, i64 position) const {
    return start_[access] + position * stride(access);
  }

  /// The same, so many columns further along the innermost kept axis.
  template <class Access>
  SF_INLINE u64 address(Access access, i64 position, Space<Problem> space, i64 columns) const {
    return address(access, position) + columns * space.template segment_stride<Access>();
  }

  /// The inputs of W such columns, where they are adjacent.
  template <class Phase, int W>
  SF_INLINE void prefetch_columns(Space<Problem> space, i64 position, i64 columns) const {
    Phase::inputs([&]<class Access>(Access access) SF_LAMBDA {
      if constexpr (Access::role == Role::input && Access::segment_step == Step::unit) {
        prefetch_records<Access, W>(address(access, position, space, columns));
      }
    });
  }

  /// The item of `count` elements from `position` on, a lane for each.
  template <class Phase, class Segment, template <int> class Element, int W, class Count>
  SF_INLINE auto map(const Task<Problem>& task, const Segment& segment, Element<W>& element,
                     i64 position, Count count) const {
    load_inputs<Phase>(element, position, count);
    auto item = task.template map<Phase>(segment, element);
    task.template check<Phase>(element, first_lanes<W>(count));
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      store<Access, Access::element_step>(element, address(access, position), stride(access),
                                          count);
    });
    return item;
  }

  /// Gives the element the values that the phases before this one keep.
  template <class Phase, class Segment, template <int> class Element, int W, class Count>
  SF_INLINE void recompute_kept(const Task<Problem>& task, const Segment& segment,
                                Element<W>& element, i64 position, Count count) const {
    bool is_earlier = true;
    for_each_phase<Problem>([&]<class Other>(Other) SF_LAMBDA {
      is_earlier &= !is_same<Other, Phase>;
      bool keeps = false;
      Other::saves([&](auto) SF_LAMBDA { keeps = true; });
      if (!is_earlier || !keeps) return;
      load_inputs<Other>(element, position, count);
      task.template map<Other>(segment, element);
    });
  }

  /// The inputs and outputs of W elements, where they are adjacent.
  template <int W>
  SF_INLINE void prefetch_accesses(i64 position) const {
    const auto fetch = [&]<class Access>(Access access) SF_LAMBDA {
      if constexpr (Access::role != Role::induction && Access::element_step == Step::unit) {
        prefetch_records<Access, W>(address(access, position));
      }
    };
    PhaseOf<Problem, 0>::inputs(fetch);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA { Phase::outputs(fetch); });
  }

 private:
  template <class Access, int W>
  static SF_INLINE void prefetch_records(u64 first) {
    SF_UNROLL for (int byte = 0; byte < W * Access::bytes; byte += line_bytes)
        prefetch(first + byte);
  }

  template <class Phase, class Element, class Count>
  SF_INLINE void load_inputs(Element& element, i64 position, Count count) const {
    Phase::inputs([&]<class Access>(Access access) SF_LAMBDA {
      load<Access, Access::element_step>(element, address(access, position), stride(access), count);
    });
  }

  template <class Access>
  SF_INLINE i64 stride(Access access) const {
    return Access::element_step == Step::unit ? Access::bytes : strides_[access];
  }

  Place<Problem> start_;
  Place<Problem> strides_;
};

}  // namespace sf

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
    Problem::segment_inputs([&]<class Stream>(Stream) SF_LAMBDA {
      load<Stream, Stream::segment_step>(segment, task.space.template address<Stream>(index, first),
                                         task.space.template segment_stride<Stream>(), count);
    });
    return segment;
  }

  template <class Phase>
  SF_INLINE void store_results(const Task<Problem>& task, i64 index, const Segment& segment) const {
    Phase::results([&]<class Stream>(Stream) SF_LAMBDA {
      store<Stream, Stream::segment_step>(
          segment, task.space.template address<Stream>(index, first),
          task.space.template segment_stride<Stream>(), count, task.write_policy());
    });
  }

  /// The item of these columns of one element, whose records are at `address(stream)`.
  template <class Phase, class Address>
  SF_INLINE auto map(const Task<Problem>& task, const Segment& segment, Address address) const {
    typename Problem::template Element<W> element;
    Phase::inputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      load<Stream, Stream::segment_step>(element, address(stream),
                                         task.space.template segment_stride<Stream>(), count);
    });
    auto item = task.template map<Phase>(segment, element);
    task.template check<Phase>(element, first_lanes<W>(count));
    Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      store<Stream, Stream::segment_step>(element, address(stream),
                                          task.space.template segment_stride<Stream>(), count,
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

/// One column of the per-element streams.
template <class Problem>
class Column {
 public:
  SF_INLINE Column(Space<Problem> space, i64 column)
      : start_(Place<Problem>::of([&]<class Stream>(Stream) SF_LAMBDA {
          return space.template address<Stream>(0, column);
        })),
        strides_(Place<Problem>::of([&]<class Stream>(Stream) SF_LAMBDA {
          return space.template element_stride<Stream>();
        })) {}

  template <class Stream>
  SF_INLINE u64 address(Stream stream, i64 position) const {
    return start_[stream] + position * stride(stream);
  }

  /// The same, so many columns further along the innermost kept axis.
  template <class Stream>
  SF_INLINE u64 address(Stream stream, i64 position, Space<Problem> space, i64 columns) const {
    return address(stream, position) + columns * space.template segment_stride<Stream>();
  }

  /// The inputs of W such columns, where they are adjacent.
  template <class Phase, int W>
  SF_INLINE void prefetch_columns(Space<Problem> space, i64 position, i64 columns) const {
    Phase::inputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      if constexpr (Stream::role == Role::input && Stream::segment_step == Step::unit) {
        prefetch_records<Stream, W>(address(stream, position, space, columns));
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
    Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      store<Stream, Stream::element_step>(element, address(stream, position), stride(stream),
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
      Other::keeps([&](auto) SF_LAMBDA { keeps = true; });
      if (!is_earlier || !keeps) return;
      load_inputs<Other>(element, position, count);
      task.template map<Other>(segment, element);
    });
  }

  /// The inputs and outputs of W elements, where they are adjacent.
  template <int W>
  SF_INLINE void prefetch_streams(i64 position) const {
    const auto fetch = [&]<class Stream>(Stream stream) SF_LAMBDA {
      if constexpr (Stream::role != Role::counter && Stream::element_step == Step::unit) {
        prefetch_records<Stream, W>(address(stream, position));
      }
    };
    PhaseOf<Problem, 0>::inputs(fetch);
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA { Phase::outputs(fetch); });
  }

 private:
  template <class Stream, int W>
  static SF_INLINE void prefetch_records(u64 first) {
    SF_UNROLL for (int byte = 0; byte < W * Stream::bytes; byte += line_bytes)
        prefetch(first + byte);
  }

  template <class Phase, class Element, class Count>
  SF_INLINE void load_inputs(Element& element, i64 position, Count count) const {
    Phase::inputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      load<Stream, Stream::element_step>(element, address(stream, position), stride(stream), count);
    });
  }

  template <class Stream>
  SF_INLINE i64 stride(Stream stream) const {
    return Stream::element_step == Step::unit ? Stream::bytes : strides_[stream];
  }

  Place<Problem> start_;
  Place<Problem> strides_;
};

}  // namespace sf

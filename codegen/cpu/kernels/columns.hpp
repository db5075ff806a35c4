// columns: each lane has a segment, and neighbouring segments are adjacent in memory. To read
// memory in order, a task takes a few rows at a time across a *strip* of groups, whose
// accumulators wait in the workspace.
#pragma once

#include "codegen/cpu/kernels/partials.hpp"

namespace sf {

template <class Problem, int W>
class Strip {
 public:
  SF_INLINE Strip(Walk<Problem, W>& walk, i64 first_group)
      : walk_(walk),
        first_group_(first_group),
        size_(lesser(capacity(walk.schedule), walk.end_group - first_group)),
        columns_(walk.template workspace<Column>(walk.schedule.own_offset)) {
    Group<Problem, W> group(walk.task.space, first_group);
    for (int c = 0; c < size_; ++c, group.next()) {
      columns_[c].segment = enter_group<W>(walk.task, group);
      spots()[c] = {walk.place_of(group), group.count()};
    }
  }

  /// The groups in a full strip. Only the kernel knows how many fit the workspace.
  static SF_INLINE i64 capacity(const Schedule<i64>& schedule) {
    int accumulator_bytes = 0;
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      accumulator_bytes +=
          sizeof(typename Phase::template State<W>) + sizeof(typename Phase::template Local<W>);
    });
    constexpr int padding = 3 * line_bytes;
    return lesser<i64>(
        schedule.strip_groups,
        (schedule.own_bytes - padding) / (sizeof(Column) + sizeof(Spot) + accumulator_bytes));
  }

  template <class Phase, class Tiles>
  SF_INLINE void run_phase() {
    const Tile& tile = walk_.tile;
    for (int c = 0; c < size_; ++c) states<Phase>()[c] = walk_.template identity<Phase>();
    for (i64 run = tile.first_run; run < tile.end_run; ++run) {
      for (i64 begin = tile.begin; begin < tile.end; begin += max_chunk) {
        fold_chunk<Phase>(run, begin, lesser<i64>(max_chunk, tile.end - begin));
      }
    }
    Group<Problem, W> group(walk_.task.space, first_group_);
    for (int c = 0; c < size_; ++c, group.next()) {
      Tiles::template accept<Phase>(walk_, first_group_ + c, group, columns_[c].segment,
                                    states<Phase>()[c]);
    }
  }

 private:
  struct alignas(vector_bytes) Column {
    typename Problem::template Segment<W> segment;
  };
  struct Spot {
    Place<Problem> start;
    int count;
  };

  // Separate arrays keep what the inner loop touches dense.
  template <class T, class Before>
  SF_INLINE T* after(Before* array) const {
    return reinterpret_cast<T*>(ceil_divide<u64>(u64(array + size_), line_bytes) * line_bytes);
  }
  SF_INLINE Spot* spots() const { return after<Spot>(columns_); }
  template <class Phase>
  SF_INLINE auto* states() const {
    return after<typename Phase::template State<W>>(spots());
  }

  /// Where to prefetch while the block at this row is folded: further down, or in the next strip.
  SF_INLINE Place<Problem> block_ahead(i64 run, i64 row) const {
    const Schedule<i64>& schedule = walk_.schedule;
    row += schedule.lead_elements;
    const bool wraps = row >= walk_.tile.end && schedule.lead_segments > 0;
    auto place =
        walk_.seek(spots()[0].start, run, row - (wraps ? walk_.tile.end - walk_.tile.begin : 0));
    return Place<Problem>::of([&](auto stream) SF_LAMBDA {
      return place[stream] + (wraps ? schedule.lead_segments : 0) * walk_.segment_stride(stream);
    });
  }

  template <class Phase>
  SF_INLINE void fold_chunk(i64 run, i64 begin, int length) {
    const auto& context = walk_.task.context;
    auto* totals = states<Phase>();
    auto* locals = after<typename Phase::template Local<W>>(totals);
    auto first = uniform<W>(walk_.index_of(run, begin));

    for (int row = 0; row < length; row += walk_.schedule.block_length) {
      const int rows = lesser<i64>(walk_.schedule.block_length, length - row);
      auto offset = walk_.seek(Place<Problem>{}, run, begin + row);
      // Memory is fastest in address order, so prefetches go along one row after another.
      auto ahead = block_ahead(run, begin + row);
      i64 ahead_group = 0;
      for (int c = 0; c < size_; ++c) {
        Spot spot = spots()[c];
        auto segment = columns_[c].segment;
        auto item = [&](i64 k, auto count) SF_LAMBDA {
          walk_.template prefetch_inputs<Phase>(0, [&](auto stream) SF_LAMBDA {
            return ahead[stream] + (ahead_group + k) * W * walk_.segment_stride(stream);
          });
          return map<Phase>(segment, spot, offset, k, count);
        };
        auto local = row == 0 ? Phase::template start<W>(context, item(0, spot.count)) : locals[c];
        auto fold_rows = [&](auto count) SF_LAMBDA {
          SF_ROLLED for (i64 k = row == 0; k < rows; ++k) {
            local =
                Phase::template step<W>(context, local, item(k, count), uniform<W>(i32(row + k)));
          }
        };
        if (SF_RARELY(spot.count < W)) {
          fold_rows(spot.count);
        } else {
          fold_rows(Whole<W>{});
        }
        if (row + rows < length) {
          locals[c] = local;
        } else {
          totals[c] = walk_.template combine<Phase>(
              totals[c], Phase::template close<W>(context, local, uniform<W>(length), first));
        }
        ahead_group += rows;
        while (ahead_group >= size_ && c + 1 < size_) {
          ahead_group -= size_;
          ahead = walk_.seek(ahead, 0, 1);
        }
      }
    }
  }

  template <class Phase, class Segment, class Count>
  SF_INLINE auto map(const Segment& segment, const Spot& spot, const Place<Problem>& offset,
                     i64 row, Count count) {
    auto address = [&](auto stream) SF_LAMBDA {
      return spot.start[stream] + offset[stream] + row * walk_.element_stride(stream);
    };
    return walk_.template map<Phase>(
        segment, first_lanes<W>(count),
        [&]<class Stream>(Stream stream, auto& element) SF_LAMBDA {
          load<Stream, Stream::segment_step>(element, address(stream), walk_.segment_stride(stream),
                                             count);
        },
        [&]<class Stream>(Stream stream, const auto& element) SF_LAMBDA {
          store<Stream, Stream::segment_step>(element, address(stream),
                                              walk_.segment_stride(stream), count, walk_.policy);
        });
  }

  Walk<Problem, W>& walk_;
  i64 first_group_;
  int size_;
  Column* columns_;
};

template <class Problem, int W, bool atomic>
SF_INLINE void columns(const Task<Problem>& task) {
  using Tiles = Finish<Problem, W, W, atomic>;
  Walk<Problem, W> walk(task);
  if constexpr (Problem::phase_count == 1) {
    if (Pass(walk.schedule.pass) != Pass::fold) return Tiles::run(walk);
  }
  const i64 capacity = Strip<Problem, W>::capacity(walk.schedule);
  for (i64 first = walk.first_group; first < walk.end_group; first += capacity) {
    Strip<Problem, W> strip(walk, first);
    for_each_phase<Problem>([&]<class Phase>(Phase)
                                SF_LAMBDA { strip.template run_phase<Phase, Tiles>(); });
  }
}

}  // namespace sf

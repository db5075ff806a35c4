// columns: each lane has a segment, and neighbouring segments are adjacent in memory. To read
// memory in order, a task takes a few rows at a time across a *strip* of groups, whose
// accumulators wait in the workspace.
#pragma once

#include "codegen/cpu/kernels/partials.hpp"

namespace sf {

template <class Problem, int W>
class Strip {
 public:
  /// Takes as many of the task's groups as fit, from this one to the end of its row.
  SF_INLINE Strip(Walk<Problem, W>& walk, i64 first_group)
      : walk_(walk),
        first_group_(first_group),
        columns_(walk.template workspace<Column>(walk.schedule.own_offset)) {
    Group<Problem, W> group(walk.task.space, first_group);
    start_ = walk.place_of(group);
    width_ = lesser(W * lesser(capacity(walk.schedule), walk.end_group - first_group),
                    group.left_in_row());
    size_ = ceil_divide(width_, W);
    for (int c = 0; c < size_; ++c, group.next())
      columns_[c].segment = enter_group<W>(walk.task, group);
  }

  SF_INLINE int size() const { return size_; }

  /// The groups in a full strip. Only the kernel knows how many fit the workspace.
  static SF_INLINE i64 capacity(const Schedule<i64>& schedule) {
    int accumulator_bytes = 0;
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      accumulator_bytes +=
          sizeof(typename Phase::template State<W>) + sizeof(typename Phase::template Local<W>);
    });
    constexpr int padding = 2 * line_bytes;
    return lesser<i64>(schedule.strip_groups,
                       (schedule.own_bytes - padding) / (sizeof(Column) + accumulator_bytes));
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

  // Separate arrays keep what the inner loop touches dense.
  template <class T, class Before>
  SF_INLINE T* after(Before* array) const {
    return reinterpret_cast<T*>(ceil_divide<u64>(u64(array + size_), line_bytes) * line_bytes);
  }
  template <class Phase>
  SF_INLINE auto* states() const {
    return after<typename Phase::template State<W>>(columns_);
  }

  /// From a group's records to those to prefetch, once the lead passes the end of the strip: in
  /// the block further down, or at the top of the next strip.
  SF_INLINE Place<Problem> wrapped_lead(i64 row, int rows) const {
    const Tile& tile = walk_.tile;
    if (walk_.schedule.lead_segments == 0) return walk_.lead;
    const bool is_last = row + rows >= tile.end;
    return Place<Problem>::of([&](auto access) SF_LAMBDA {
      return walk_.lead[access] +
             (is_last ? tile.begin - row : rows) * walk_.element_stride(access) -
             (is_last ? 0 : width_) * walk_.segment_stride(access);
    });
  }

  template <class Phase>
  SF_INLINE void fold_chunk(i64 run, i64 begin, int length) {
    const auto& context = walk_.task.context;
    auto* totals = states<Phase>();
    auto* locals = after<typename Phase::template Local<W>>(totals);
    auto first = uniform<W>(walk_.index_of(run, begin));
    const int wrapping = size_ - walk_.schedule.lead_segments / W;

    // Stepped, not sought: an address made from spilled values waits for the stores before it.
    auto next = walk_.seek(start_, run, begin);
    for (int row = 0; row < length; row += walk_.schedule.block_length) {
      const int rows = lesser<i64>(walk_.schedule.block_length, length - row);
      auto place = next;
      next = walk_.seek(next, 0, walk_.schedule.block_length);
      auto wrapped = wrapped_lead(begin + row, rows);
      const auto fold_group = [&](i64 c, auto count) SF_LAMBDA {
        auto segment = columns_[c].segment;
        auto item = [&](i64 k) SF_LAMBDA {
          auto address = [&](auto access) SF_LAMBDA {
            return place[access] + c * W * walk_.segment_stride(access) +
                   k * walk_.element_stride(access);
          };
          walk_.template prefetch_inputs<Phase>(0, [&](auto access) SF_LAMBDA {
            return address(access) + (c < wrapping ? walk_.lead[access] : wrapped[access]);
          });
          return map<Phase>(segment, address, count);
        };
        auto leading = item(0);
        auto local = row == 0
                         ? Phase::template start<W>(context, leading)
                         : Phase::template step<W>(context, locals[c], leading, uniform<W>(row));
        SF_ROLLED for (i64 k = 1; k < rows; ++k) {
          local = Phase::template step<W>(context, local, item(k), uniform<W>(i32(row + k)));
        }
        locals[c] = local;
      };
      SF_ROLLED for (i64 c = 0; c < width_ / W; ++c) fold_group(c, Whole<W>{});
      if (width_ % W != 0) fold_group(width_ / W, width_ % W);
    }
    SF_ROLLED for (int c = 0; c < size_; ++c) {
      totals[c] = walk_.template combine<Phase>(
          totals[c], Phase::template close<W>(context, locals[c], uniform<W>(length), first));
    }
  }

  template <class Phase, class Segment, class Address, class Count>
  SF_INLINE auto map(const Segment& segment, Address address, Count count) {
    return walk_.template map<Phase>(
        segment, first_lanes<W>(count),
        [&]<class Access>(Access access, auto& element) SF_LAMBDA {
          load<Access, Access::segment_step>(element, address(access), walk_.segment_stride(access),
                                             count);
        },
        [&]<class Access>(Access access, const auto& element) SF_LAMBDA {
          store<Access, Access::segment_step>(element, address(access),
                                              walk_.segment_stride(access), count, walk_.policy);
        });
  }

  Walk<Problem, W>& walk_;
  i64 first_group_;
  Column* columns_;
  /// The first element of the first column.
  Place<Problem> start_;
  /// In columns, and in groups.
  int width_;
  int size_;
};

template <class Problem, int W, bool atomic>
SF_INLINE void columns(const Task<Problem>& task) {
  using Tiles = Finish<Problem, W, W, atomic>;
  Walk<Problem, W> walk(task);
  if constexpr (Problem::phase_count == 1) {
    if (Pass(walk.schedule.pass) != Pass::fold) return Tiles::run(walk);
  }
  for (i64 first = walk.first_group; first < walk.end_group;) {
    Strip<Problem, W> strip(walk, first);
    for_each_phase<Problem>([&]<class Phase>(Phase)
                                SF_LAMBDA { strip.template run_phase<Phase, Tiles>(); });
    first += strip.size();
  }
}

}  // namespace sf

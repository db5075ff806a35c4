// columns: each lane has a segment, and neighbouring segments are adjacent in memory. To read
// memory in order, a task takes a few rows at a time across a strip of groups, whose accumulators
// wait in the workspace. This is ordinary cache blocking.
#pragma once

#include "codegen/cpu/primitives/regular_passes.hpp"

namespace sf {

/// The array that follows one of `size` elements. Separate arrays keep the inner loop's data dense.
template <class T, class Before>
SF_INLINE T* array_after(Before* array, int size) {
  return reinterpret_cast<T*>(ceil_divide<u64>(u64(array + size), line_bytes) * line_bytes);
}

/// Runs a phase on the `width` columns from `group`'s first on.
template <class Phase, class Problem>
SF_INLINE void fold_strip(const RegularTask<Problem>& task, Group<Problem> group, int width,
                          SegmentOf<Problem>* segments) {
  constexpr int W = Problem::Config::lanes;
  const int size = ceil_divide(width, W);
  const i64 rows_at_once = task.given.rows_at_once;
  auto* totals = array_after<StateOf<Phase, W>>(segments, size);
  auto* chunks = array_after<Chunk<Phase, W>>(totals, size);
  auto* prefixes = array_after<Prefix<Problem, Phase, W>>(chunks, size);
  static_assert(sizeof(*segments) + sizeof(*totals) + sizeof(*chunks) + sizeof(*prefixes) <=
                Problem::Config::group_bytes);
  auto start = Addresses<Problem>::of(group);

  const auto fold_chunk = [&](i64 run, i64 begin, int length) SF_LAMBDA {
    // Stepped, not sought: an address made from spilled values waits for the stores before it.
    auto at = task.seek(start, run, begin);
    for (int row = 0; row < length;
         row += rows_at_once, at = at.moved(task.space, 0, rows_at_once)) {
      const int rows = lesser<i64>(rows_at_once, length - row);
      bool has_gaps = i64(rows) * width > tuning::most_combined_records;
      Phase::outputs([&]<class Access>(Access) SF_LAMBDA {
        has_gaps |=
            rows > 1 && task.space.template element_stride<Access>() != width * Access::bytes;
      });
      auto redirected = at;
      ChunkOutputs<Phase, Along::segments> outputs(task, redirected, has_gaps ? 0 : width);
      Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
        // The lines at the strip's edges are shared with its neighbours, and so must be read.
        const i64 stride = task.space.template element_stride<Access>();
        if (!outputs.is_combined || stride == width * Access::bytes) return;
        prefetch(at(access) + tuning::edge_prefetch_rows * stride);
        prefetch(at(access) + tuning::edge_prefetch_rows * stride + width * Access::bytes - 1);
      });
      WritePolicy policy = has_gaps ? task.policy : outputs.policy;
      const auto fold_group = [&](i64 g, auto count) SF_LAMBDA {
        auto segment = segments[g];
        auto chunk = chunks[g];
        auto prefix = prefixes[g];
        const auto item = [&](u64 k, int, int) SF_LAMBDA {
          auto step = redirected.moved(task.space, g * W, k - row);
          task.template prefetch_ahead<Phase, Along::segments>(step, 0);
          const i64 ahead =
              lesser<i64>(tuning::gather_prefetch_rows, task.tile.end - 1 - begin - k);
          task.template prefetch_rows<Phase>(segment, task.template locate<Along::segments>(
                                                          count, step.moved(task.space, 0, ahead)));
          ElementOf<Problem> element;
          return task.template map<Phase>(
              segment, element, task.template locate<Along::segments>(count, step, policy), prefix);
        };
        chunk.fold(task.context, row, row + rows, item);
        chunks[g] = chunk;
        prefixes[g].resume(prefix);
      };
      SF_ROLLED for (i64 g = 0; g < width / W; ++g) fold_group(g, Whole<W>{});
      if (width % W != 0) fold_group(width / W, width % W);
      outputs.send(task, rows * width);
    }
    SF_ROLLED for (int g = 0; g < size; ++g) {
      auto state =
          chunks[g].close(task.context, uniform<W>(length), uniform<W>(task.index_of(run, begin)));
      totals[g] = task.template combine<Phase>(totals[g], state);
      prefixes[g].end_chunk(task);
    }
  };

  for (int g = 0; g < size; ++g) {
    totals[g] = task.template identity<Phase>();
    prefixes[g] = Prefix<Problem, Phase, W>(task, task.carries, group.index - task.first_group + g);
  }
  for (i64 run = task.tile.first_run; run < task.tile.end_run; ++run) {
    for (i64 begin = task.tile.begin; begin < task.tile.end; begin += max_chunk)
      fold_chunk(run, begin, lesser<i64>(max_chunk, task.tile.end - begin));
  }
  for (int g = 0; g < size; ++g, group.next())
    task.template deliver<Phase>(group, segments[g], totals[g]);
}

/// Prefetches the first rows that the groups from `ahead` to a little past `next` will gather.
/// `fold_strip` looks ahead only within a column, so those of up to 100 rows gain 1.4 to 8 times.
template <class Problem>
SF_INLINE void prefetch_first_rows(const RegularTask<Problem>& task, Group<Problem>& ahead,
                                   i64 next) {
  const i64 rows = lesser<i64>(tuning::gather_prefetch_rows, task.tile.end - task.tile.begin);
  for (;
       ahead.index < task.end_group && (ahead.index - next) * rows < tuning::gather_prefetch_lines;
       ahead.next()) {
    const auto segment = ahead.enter(task);
    const auto start = Addresses<Problem>::of(ahead);
    const auto first = task.seek(start, task.tile.first_run, task.tile.begin);
    SF_ROLLED for (i64 row = 0; row < rows; ++row) {
      task.template prefetch_rows<PhaseOf<Problem, 0>>(
          segment,
          task.template locate<Along::segments>(ahead.count(), first.moved(task.space, 0, row)));
    }
  }
}

template <class Problem>
SF_INLINE void columns(const Task<Problem>& given) {
  constexpr int W = Problem::Config::lanes;
  run_regular(given, [](RegularTask<Problem>& task, auto phases) SF_LAMBDA {
    auto* segments = reinterpret_cast<SegmentOf<Problem>*>(task.workspace + task.given.own_offset);
    Group<Problem> ahead(task.space, task.first_group);
    for (Group<Problem> next = ahead; next.index < task.end_group;) {
      // A strip stops at the end of a row.
      auto first = next;
      const int width = lesser(W * lesser(task.given.strip_groups, task.end_group - first.index),
                               first.left_in_row());
      for (int g = 0; g * W < width; ++g, next.next()) segments[g] = next.enter(task);
      if constexpr (Problem::Config::gathers_rows) prefetch_first_rows(task, ahead, next.index);
      phases([&]<class Phase>(Phase)
                 SF_LAMBDA { fold_strip<Phase>(task, first, width, segments); });
    }
  });
}

}  // namespace sf

// Segments that are all short: `lanes` lanes hold one in their registers, through every phase.
#pragma once

#include "codegen/cuda/primitives/tile.cuh"
#include "codegen/cuda/ragged/config.hpp"

namespace sf {

/// Runs one column of a segment. A lane has every `lanes`-th element, and past the end copies of
/// the last.
template <class Problem, class Config>
SF_DEVICE void fold_short(Thread<Problem>& thread, i64 index, i64 column, i64 begin, int length,
                          bool is_real) {
  constexpr int lanes = Config::lanes, count = Config::count;
  const int lane = thread_index() % lanes;
  typename Thread<Problem>::Segment segment{};
  segment.begin = begin;
  segment.length = length;
  thread.enter(segment, index, column);

  typename Thread<Problem>::Element elements[count];
  const auto transfer_all = [&]<class Access>(Access) {
    const u64 start = computed_once(element_address<Access>(thread.space, begin, column));
    const u64 own = start + element_offset<Access>(thread.space, lane);
    unrolled<count>([&](int i) {
      if constexpr (Access::role != Role::output) {
        const u32 place = minimum(lane + i * lanes, length - 1);
        transfer<Access>(start + element_offset<Access>(thread.space, place), elements + i);
      } else if (i * lanes < length - lane) {
        transfer<Access>(own + element_offset<Access>(thread.space, i * lanes), elements + i);
      }
    });
  };
  for_each_phase<Problem>([&]<class Phase>(Phase) {
    auto state = thread.template identity<Phase>();
    if (lane < length) {
      for_each_new_input<Problem, Phase>(transfer_all);
      Chunk<Phase> chunk;
      unrolled<count>([&](int i) {
        chunk.template fold_if<1>(i == 0 || i * lanes < length - lane, thread, segment,
                                  elements + i, i * lanes, i == 0);
      });
      if (is_real) Phase::outputs(transfer_all);
      state = chunk.close(thread, lane);
    }
    if constexpr (Phase::reduces && lanes > 1) {
      SF_UNROLL for (int distance = 1; distance < lanes; distance *= 2) state =
          thread.template combine<Phase>(state, shuffle_down(state, distance));
      state = shuffle(state, 0, lanes);
    }
    thread.template finish<Phase>(segment, state);
    if (lane == 0 && is_real) thread.template store_results<Phase>(segment, index, column);
  });
}

/// A group that is left over repeats the last segment.
template <class Problem, class Config>
SF_DEVICE void ragged_short(const u64* words) {
  using Offset = typename Problem::Offset;
  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<ShortArguments, Problem>(words);
  const u32 all = u32(arguments.groups);
  const u32 columns = Config::has_columns ? u32(arguments.columns) : 1;
  const auto offset = [&](u32 group, int side) {
    const u32 segment = minimum(group, all - 1) / columns;
    return load_cached<Offset>(words[Problem::offsets_word] + u64(segment) * sizeof(Offset) +
                               side * sizeof(Offset));
  };
  constexpr u32 block_groups = Config::threads / Config::lanes;
  const u32 stride = block_count() * block_groups;
  u32 group = block_index() * block_groups + thread_index() / Config::lanes;
  // Offsets are loaded a round ahead, so that a round waits for memory once.
  Offset begin = offset(group, 0), end = offset(group, 1);
  SF_NO_UNROLL for (u32 first = block_index() * block_groups; first < all;
                    first += stride, group += stride) {
    const Offset next_begin = offset(group + stride, 0), next_end = offset(group + stride, 1);
    const u32 own = minimum(group, all - 1);
    fold_short<Problem, Config>(thread, own / columns, own % columns, begin, int(end - begin),
                                group < all);
    begin = next_begin;
    end = next_end;
  }
}

}  // namespace sf

// What the kernels for regular segments share: a task's groups and tile, and where its states go.
#pragma once

#include "codegen/cpu/primitives/chunk.hpp"
#include "codegen/cpu/primitives/groups.hpp"
#include "codegen/cpu/primitives/regular_arguments.hpp"

namespace sf {

template <class Problem>
struct AllPhases {
  template <class F>
  SF_INLINE void operator()(F f) const {
    for_each_phase<Problem>(f);
  }
};

/// With `Config::splits`, which needs one phase, segments may have several tiles. Each then leaves
/// a partial result in scratch memory, and a second pass folds those in order. For scans, see
/// regular_passes.hpp.
template <class Problem>
struct RegularTask : Task<Problem> {
  using Config = typename Problem::Config;
  using Task<Problem>::space;

  RegularArguments<i64> given;
  WritePolicy policy;
  i64 first_group;
  i64 end_group;
  i64 tile_index;
  Elements tile;
  /// In bytes.
  Addresses<Problem> prefetch_distance;
  /// That of the next register's saved values. Every phase cuts a tile into the same registers.
  i64 saved_position = 0;
  /// If a scan has several tiles, a state for each group: of all before this tile, and of the tile.
  const void* carries = nullptr;
  void* totals = nullptr;

  SF_INLINE explicit RegularTask(const Task<Problem>& task)
      : Task<Problem>(task),
        given(task.template arguments<RegularArguments<i64>>()),
        policy(task.write_policy()) {
    // A small call has one task, and would feel the division.
    tile_index = !Config::splits || task.index < given.tasks_per_tile
                     ? 0
                     : task.index / given.tasks_per_tile;
    first_group = (task.index - tile_index * given.tasks_per_tile) * given.groups_per_task;
    end_group = lesser(first_group + given.groups_per_task, given.groups);

    constexpr bool one_run = Problem::element_rank == 1;
    tile.first_run = one_run ? 0 : tile_index / given.tiles_per_run * given.tile_runs;
    tile.end_run = one_run ? 1 : lesser(tile.first_run + given.tile_runs, given.runs);
    tile.begin = (one_run ? tile_index : tile_index % given.tiles_per_run) * given.tile_length;
    tile.end = lesser(tile.begin + given.tile_length, space.run_length());

    prefetch_distance =
        Addresses<Problem>::of([&]<class Access>(Access) SF_LAMBDA {
          return one_run ? 0
                         : given.prefetch_runs *
                               space.words[Access::word + Addresses<Problem>::access_words - 2];
        }).moved(space, given.prefetch_segments, given.prefetch_elements);
  }

  /// From a segment's first element to a chunk's.
  SF_INLINE Addresses<Problem> seek(const Addresses<Problem>& start, i64 run, i64 element) const {
    return Addresses<Problem>::of([&]<class Access>(Access access) SF_LAMBDA {
      return start(access) + space.template run_offset<Access>(run) +
             element * space.template element_stride<Access>();
    });
  }
  SF_INLINE i64 index_of(i64 run, i64 element) const { return run * space.run_length() + element; }

  /// Prefetches another task's tile in place of what follows this one.
  SF_INLINE void prefetch_from(const RegularTask& other) {
    const auto start = [](const RegularTask& task) SF_LAMBDA {
      return task.seek(Addresses<Problem>::of(Group<Problem>(task.space, task.first_group)),
                       task.tile.first_run, task.tile.begin);
    };
    auto from = start(*this), to = start(other);
    prefetch_distance =
        Addresses<Problem>::of([&](auto access) SF_LAMBDA { return to(access) - from(access); });
  }

  template <class Phase, Along along, class Address>
  SF_INLINE void prefetch_ahead(const Address& address, int turn) const {
    if constexpr (Task<Problem>::template prefetches_in<Phase>) {
      this->template prefetch<along>(
          [&](auto access) SF_LAMBDA { return address(access) + prefetch_distance(access); }, turn);
    }
  }

  /// Calls `f(phase, group, segment, start)` for these phases of each of the task's groups.
  template <class Phases, class F>
  SF_INLINE void for_each_group(Phases phases, F f) {
    for (Group<Problem> group(space, first_group); group.index < end_group; group.next()) {
      auto segment = group.enter(*this);
      auto start = Addresses<Problem>::of(group);
      phases([&](auto phase) SF_LAMBDA {
        saved_position = 0;
        f(phase, group, segment, start);
      });
    }
  }

  /// Takes the state of a group's tile, with a segment in each lane.
  template <class Phase, class State>
  SF_INLINE void deliver(const Group<Problem>& group, SegmentOf<Problem>& segment,
                         const State& state) const {
    if constexpr (is_scan_of<Phase, PhaseOf<Problem, 0>>) {
      static_cast<State*>(totals)[group.index - first_group] = state;
    } else if (Config::splits && Phase::reduces && given.tiles > 1) {
      reinterpret_cast<State*>(this->scratch())[tile_index * given.groups + group.index] = state;
    } else if (tile_index == 0) {
      this->template finish<Phase>(segment, state, group.location(*this));
    }
  }

  /// Runs the second pass, if this is a task of it.
  SF_INLINE bool fold_partials() {
    if constexpr (Config::splits && PhaseOf<Problem, 0>::reduces) {
      if (given.folds_partials == 0) return false;
      for_each_group(AllPhases<Problem>{}, [&]<class Phase>(Phase, const auto& group, auto& segment,
                                                            const auto&) SF_LAMBDA {
        auto* partials =
            reinterpret_cast<StateOf<Phase, Config::lanes>*>(this->scratch()) + group.index;
        auto state = partials[0];
        for (i64 next = 1; next < given.tiles; ++next)
          state = this->template combine<Phase>(state, partials[next * given.groups]);
        this->template finish<Phase>(segment, state, group.location(*this));
      });
      return true;
    }
    return false;
  }
};

}  // namespace sf

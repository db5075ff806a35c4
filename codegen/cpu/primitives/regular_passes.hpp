// The passes that a regular kernel makes over its tiles.
#pragma once

#include "codegen/cpu/primitives/chain.hpp"
#include "codegen/cpu/primitives/regular_task.hpp"
#include "codegen/cpu/primitives/write_combining.hpp"

namespace sf {

/// Calls `kernel(task, phases)` on the tiles of a stage with one phase, which scans. Each is
/// reduced with the phase's `Scan` first.
template <class Problem, class Kernel>
SF_INLINE void run_chained(const RegularTask<Problem>& whole, Kernel kernel) {
  using Scan = typename PhaseOf<Problem, 0>::Scan;
  const i64 tiles = whole.given.tiles;
  const auto task_of = [base = Task<Problem>(whole), tiles,
                        units = whole.given.tasks_per_tile](i64 ticket) SF_LAMBDA {
    Task<Problem> task = base;
    task.index = ticket % tiles * units + ticket / tiles;
    return RegularTask<Problem>(task);
  };
  const auto reduce = [=](i64 ticket, void* totals) SF_OUTLINED {
    auto task = task_of(ticket);
    task.totals = totals;
    kernel(task, [](auto f) SF_LAMBDA { f(Scan{}); });
  };

  Chain<Problem> chain(whole, whole.given.chain);
  for (i64 ticket = tiles > 1 ? chain.draw() : whole.index; ticket >= 0;
       ticket = tiles > 1 ? chain.draw() : -1) {
    auto task = task_of(ticket);
    if (tiles > 1) {
      if (task.tile_index + 1 < tiles) chain.template publish<Scan>(ticket, reduce);
      task.carries = chain.template carries<Scan>(ticket - task.tile_index, ticket,
                                                  task.end_group - task.first_group, reduce);
      if (const i64 next = chain.peek(); next >= 0) task.prefetch_from(task_of(next));
    }
    kernel(task, AllPhases<Problem>{});
  }
}

/// Runs a task. `kernel(task, phases)` takes a tile through the phases that `phases(f)` names.
template <class Problem, class Kernel>
SF_INLINE void run_regular(const Task<Problem>& given, Kernel kernel) {
  RegularTask<Problem> task(given);
  if (task.fold_partials()) return;
  with_combiners(task, [&]() SF_LAMBDA {
    if constexpr (Problem::Config::splits && PhaseOf<Problem, 0>::scans) {
      run_chained(task, kernel);
    } else {
      kernel(task, AllPhases<Problem>{});
    }
  });
}

}  // namespace sf

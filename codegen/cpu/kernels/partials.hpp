// How the tiles of a segment meet. Only a stage of one phase is cut into several.
#pragma once

#include "codegen/cpu/kernels/walk.hpp"

namespace sf {

/// Each tile leaves a state in scratch memory, and a second pass folds those in order.
template <class Problem, int W, int width>
struct TreeFinish {
  /// Takes the state of a group's tile.
  template <class Phase, class Segment, class State>
  static SF_INLINE void accept(const Walk<Problem, W>& walk, i64 index,
                               const Group<Problem, width>& group, Segment& segment,
                               const State& state) {
    if (Problem::phase_count > 1 || walk.schedule.tiles == 1) {
      finish_group<Phase>(walk.task, group, segment, state);
    } else {
      walk.task.template scratch<State>()[walk.tile_index * walk.schedule.groups + index] = state;
    }
  }

  /// Runs a pass other than `fold`.
  static SF_INLINE void run(const Walk<Problem, W>& walk) {
    using Phase = PhaseOf<Problem, 0>;
    const auto* partials = walk.task.template scratch<typename Phase::template State<W>>();
    Group<Problem, width> group(walk.task.space, walk.first_group);
    for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
      auto state = partials[index];
      for (i64 tile = 1; tile < walk.schedule.tiles; ++tile) {
        state = walk.template combine<Phase>(state, partials[tile * walk.schedule.groups + index]);
      }
      auto segment = enter_group<W>(walk.task, group);
      finish_group<Phase>(walk.task, group, segment, state);
    }
  }
};

template <Operator op, class T>
SF_INLINE Value<T, 1> apply(Value<T, 1> a, Value<T, 1> b) {
  if constexpr (op == Operator::add) return add(a, b);
  if constexpr (op == Operator::multiply) return multiply(a, b);
  if constexpr (op == Operator::minimum) return minimum(a, b);
  if constexpr (op == Operator::maximum) return maximum(a, b);
  if constexpr (op == Operator::bit_and) return bit_and(a, b);
  if constexpr (op == Operator::bit_or) return bit_or(a, b);
  if constexpr (op == Operator::bit_xor) return bit_xor(a, b);
}

template <Operator op, class T>
SF_INLINE void apply_atomically(Value<T, 1>& total, Value<T, 1> value) {
  auto seen = __atomic_load_n(total.part, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(total.part, &seen,
                                      apply<op>(Value<T, 1>{{seen}}, value).part[0], true,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

/// Each tile updates one total per segment. For exact operators only.
template <class Problem, int W, int width>
struct AtomicFinish {
  using Total = typename PhaseOf<Problem, 0>::template State<1>;

  template <class Phase, class Segment, class State>
  static SF_INLINE void accept(const Walk<Problem, W>& walk, i64,
                               const Group<Problem, width>& group, Segment&, const State& state) {
    Total* totals = walk.task.template scratch<Total>() + group.first_segment();
    SF_ROLLED for (int i = 0; i < group.count(); ++i) {
      Total part = lane(state, i);
      Phase::operators([]<Operator op>(Tag<op>, auto& total, const auto& value)
                           SF_LAMBDA { apply_atomically<op>(total, value); },
                       totals[i], part);
    }
  }

  static SF_INLINE void run(const Walk<Problem, W>& walk) {
    using Phase = PhaseOf<Problem, 0>;
    const Task<Problem>& task = walk.task;
    Group<Problem, width> group(task.space, walk.first_group);
    for (i64 index = walk.first_group; index < walk.end_group; ++index, group.next()) {
      SF_ROLLED for (int i = 0; i < group.count(); ++i) {
        Total& total = task.template scratch<Total>()[group.first_segment() + i];
        if (Pass(walk.schedule.pass) == Pass::clear) {
          total = Phase::template identity<1>(task.context);
        } else {
          Group<Problem, 1> single(task.space, group.first_segment() + i);
          auto segment = enter_group<1>(task, single);
          finish_group<Phase>(task, single, segment, total);
        }
      }
    }
  }
};

template <class Problem, int W, int width, bool atomic>
using Finish = Conditional<atomic, AtomicFinish<Problem, W, width>, TreeFinish<Problem, W, width>>;

}  // namespace sf

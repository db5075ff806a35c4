// The mapped items of a batch of ragged segments, and the two ways to fold them.
#pragma once

#include "codegen/cpu/ragged/batch.hpp"

namespace sf {

/// Folds read past a segment's end, where they find other items or none, and discard what that
/// gives. With `Config::stages_inputs` they find inputs in place of items, and map them on the way.
template <class Problem, class Phase>
struct StagedItems {
  using Item = typename Phase::template Item<lanes>;
  using State = StateOf<Phase, lanes>;
  static constexpr bool stages_inputs = Problem::Config::stages_inputs;
  using Staged = Conditional<stages_inputs, ElementOf<Problem>, Item>;

  const Task<Problem>& task;
  StagingArray arrays;

  SF_INLINE void put(int position, const Staged& staged) const {
    each_member([&](StagingArray array, const auto& value)
                    SF_LAMBDA { array.put(position, value); },
                staged);
  }

  /// Lane i folds `lengths[i]` items in order, from the position in the low half of `begins[i]`,
  /// but stops after `longest`. `firsts` are their indices within their segments.
  template <int longest>
  SF_INLINE State fold_by_lane(const i32* begins, Numbers lengths, Value<i64, lanes> firsts) const {
    // Every lane keeps running, and its result is picked up on the way: no step waits for that.
    Chunk<Phase, lanes> running, result;
    Numbers offset = uniform<lanes>(0);
    const auto fold_quad = [&](bool is_first, int done) SF_LAMBDA {
      asm("" : "+r"(begins));  // there are too few registers to hold them all
      Staged staged[quad];
      each_member([&](StagingArray array, auto&... values)
                      SF_LAMBDA { array.get_quads(begins, done, values...); },
                  staged[0], staged[1], staged[2], staged[3]);
      SF_UNROLL for (int k = 0; k < quad; ++k, offset = add(offset, uniform<lanes>(1))) {
        if (is_first && k == 0) {
          running.start(task.context, item_of(staged[0]));
          result = running;
        } else {
          running.step(task.context, item_of(staged[k]), offset);
          result.locals[0] = select(less(offset, lengths), running.locals[0], result.locals[0]);
        }
      }
    };
    fold_quad(true, 0);
    SF_ROLLED for (int done = quad; longest > quad && any(less(offset, lengths)); done += quad)
        fold_quad(false, done);
    return select(is_nonzero(lengths), result.close(task.context, lengths, firsts),
                  task.template identity<Phase>());
  }

  /// All lanes share a segment's items, which fill a register if they commute. The result is in
  /// every lane.
  SF_INLINE State fold_together(int begin, int length, i64 first) const {
    if constexpr (Phase::commutative) {
      const auto item = [&](u64 k, auto, int) SF_LAMBDA {
        Staged staged;
        each_member([&](StagingArray array, auto& value)
                        SF_LAMBDA { array.get(begin + k * lanes, value); },
                    staged);
        return item_of(staged);
      };
      return fold_lanes<Phase>(task.context,
                               fold_interleaved<Phase, 1, 1, true>(task, length, first, item));
    } else {
      Numbers share = uniform<lanes>(ceil_divide(length, quad * lanes) * quad);
      Numbers skipped = minimum(multiply(lane_numbers<lanes>(), share), uniform<lanes>(length));
      Numbers begins = add(uniform<lanes>(begin), skipped);
      return fold_lanes<Phase>(
          task.context,
          fold_by_lane<max_chunk>(reinterpret_cast<const i32*>(&begins),
                                  minimum(share, subtract(uniform<lanes>(length), skipped)),
                                  add(uniform<lanes>(first), cast<i64>(skipped))));
    }
  }

 private:
  /// Calls `f(array, members...)` for each member that is staged.
  template <class F, class... Records>
  SF_INLINE void each_member(F f, Records&... staged) const {
    StagingArray array = arrays;
    const auto visit = [&](auto& value, auto&... others) SF_LAMBDA {
      f(array, value, others...);
      array.address += value.parts * StagingArray::bytes;
    };
    if constexpr (stages_inputs) {
      Phase::inputs([&](auto access) SF_LAMBDA {
        access.fields([&](auto, auto&... values) SF_LAMBDA { visit(values...); }, staged...);
      });
    } else {
      Item::each(visit, staged...);
    }
  }

  SF_INLINE Item item_of(Staged& staged) const {
    if constexpr (stages_inputs) {
      return Phase::template map<lanes>(task.context, {}, staged);
    } else {
      return staged;
    }
  }
};

}  // namespace sf

// Folds items into a `State` by way of the phase's cheaper `Local`.
#pragma once

#include "codegen/cpu/kernels/records.hpp"

namespace sf {

/// Each lane folds its own items. Those added at `index` have the indices `index + lane_index`.
/// Indices rise, by less than 2^24 at a time. The state is up to date only after `flush`.
template <class Phase, int W>
struct Chunk {
  using Item = typename Phase::template Item<W>;
  using Local = typename Phase::template Local<W>;
  using State = typename Phase::template State<W>;

  Local local;
  Value<i32, W> missed;  // steps that a lane sat out
  i64 first;
  int steps = 0;

  /// Lanes outside `active` have no item. A lane that has none at the chunk's first step must have
  /// none until the next `flush`.
  template <class Context>
  SF_INLINE void add(const Context& context, const Item& item, i64 index, Mask<W> active) {
    if (steps == 0) {
      add(context, item, index);
    } else {
      local = select(active, stepped(context, item, index), local);
      ++steps;
    }
    missed = select(active, missed, sf::add(missed, uniform<W>(1)));
  }

  template <class Context>
  SF_INLINE void add(const Context& context, const Item& item, i64 index) {
    if (SF_RARELY(steps == 0)) {
      start(context, item, index);
    } else {
      step(context, item, index);
    }
  }

  /// The two cases of `add`, for loops that know which applies.
  template <class Context>
  SF_INLINE void start(const Context& context, const Item& item, i64 index) {
    local = Phase::template start<W>(context, item);
    missed = uniform<W>(0);
    first = index;
    steps = 1;
  }
  template <class Context>
  SF_INLINE void step(const Context& context, const Item& item, i64 index) {
    local = stepped(context, item, index);
    ++steps;
  }

  /// A full chunk must be flushed before it takes another item.
  SF_INLINE bool is_full() const { return steps == max_chunk; }

  SF_INLINE Mask<W> has_items() const { return less(missed, uniform<W>(steps)); }

  /// The state of a chunk that is not empty, in the lanes that have items.
  template <class Context>
  SF_INLINE State close(const Context& context, Value<i64, W> lane_index) const {
    return Phase::template close<W>(context, local, subtract(uniform<W>(steps), missed),
                                    sf::add(uniform<W>(first), lane_index));
  }

  /// Combines the chunk into `state`, from the right, and empties it.
  template <class Context>
  SF_INLINE void flush(const Context& context, State& state, Value<i64, W> lane_index) {
    if (steps == 0) return;
    const State joined = Phase::template combine<W>(context, state, close(context, lane_index));
    state = select(has_items(), joined, state);
    steps = 0;
  }

 private:
  template <class Context>
  SF_INLINE Local stepped(const Context& context, const Item& item, i64 index) const {
    return Phase::template step<W>(context, local, item, uniform<W>(i32(index - first)));
  }
};

}  // namespace sf

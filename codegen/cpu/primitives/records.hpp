// Operations on whole records: the `Segment`, `Element`, `Item`, `Local` and `State` of a problem.
#pragma once

#include "codegen/cpu/primitives/prelude.hpp"

namespace sf {

template <int W, template <int> class Record>
SF_INLINE Record<W> splat(const Record<1>& record) {
  Record<W> result;
  Record<W>::each([](auto& to, const auto& from) SF_LAMBDA { to = splat<W>(from); }, result,
                  record);
  return result;
}

template <template <int> class Record, int W>
SF_INLINE Record<1> lane(const Record<W>& record, int index) {
  Record<1> result;
  Record<W>::each([&](auto& to, const auto& from) SF_LAMBDA { to = scalar(lane(from, index)); },
                  result, record);
  return result;
}

template <template <int> class Record, int W>
SF_INLINE Record<W> select(Mask<W> mask, const Record<W>& then, const Record<W>& otherwise) {
  Record<W> result;
  Record<W>::each([&](auto& to, const auto& a, const auto& b)
                      SF_LAMBDA { to = select(mask, a, b); },
                  result, then, otherwise);
  return result;
}

template <template <int> class Record, int W>
SF_INLINE Record<W> permute(const Record<W>& record, Value<i32, W> from) {
  Record<W> result;
  Record<W>::each([&](auto& to, const auto& value) SF_LAMBDA { to = permute(value, from); }, result,
                  record);
  return result;
}

template <int side, template <int> class Record>
SF_INLINE Record<lanes> unzip(const Record<lanes>& left, const Record<lanes>& right) {
  Record<lanes> result;
  Record<lanes>::each([](auto& to, const auto& a, const auto& b)
                          SF_LAMBDA { to = unzip<side>(a, b); },
                      result, left, right);
  return result;
}

/// The lanes of `low`, then those of `high`. And back.
template <template <int> class Record>
SF_INLINE Record<2 * lanes> concatenate(const Record<lanes>& low, const Record<lanes>& high) {
  Record<2 * lanes> both;
  Record<lanes>::each(
      []<class V>(auto& to, const V& a, const V& b) SF_LAMBDA {
        to.part[0] = a.part[0], to.part[V::parts - 1] = a.part[V::parts - 1];
        to.part[V::parts] = b.part[0], to.part[2 * V::parts - 1] = b.part[V::parts - 1];
      },
      both, low, high);
  return both;
}
template <template <int> class Record>
SF_INLINE void split(const Record<2 * lanes>& both, Record<lanes>& low, Record<lanes>& high) {
  Record<lanes>::each(
      []<class V>(const auto& from, V& a, V& b) SF_LAMBDA {
        a.part[0] = from.part[0], a.part[V::parts - 1] = from.part[V::parts - 1];
        b.part[0] = from.part[V::parts], b.part[V::parts - 1] = from.part[2 * V::parts - 1];
      },
      both, low, high);
}

/// Combines neighbouring lanes: the lower half of the result is from `left`, the upper from
/// `right`.
template <class Phase, class Context, class State>
SF_INLINE State fold_neighbours(const Context& context, const State& left, const State& right) {
  return Phase::template combine<lanes>(context, unzip<0>(left, right), unzip<1>(left, right));
}

/// Combines the lanes in order, and leaves the result in all of them.
template <class Phase, class Context, template <int> class State, int W>
SF_INLINE State<W> fold_lanes(const Context& context, State<W> state) {
  if constexpr (W > 1) {
    SF_ROLLED for (int left = W; left > 1; left /= 2) state =
        fold_neighbours<Phase>(context, state, state);
  }
  return state;
}

/// Lane i of the result combines, in order, the lanes of `states[i]`. It costs one `combine` for
/// each of the W states, which it overwrites.
template <class Phase, class Context, template <int> class State, int W>
SF_INLINE State<W> fold_each(const Context& context, State<W>* states) {
  if constexpr (W > 1 && sizeof(State<W>) <= 2 * vector_bytes) {
    // These fit the registers, which gains short sums 13%.
    State<W> level[W / 2];
    SF_UNROLL for (int i = 0; i < W / 2; ++i) level[i] =
        fold_neighbours<Phase>(context, states[2 * i], states[2 * i + 1]);
    SF_UNROLL for (int size = W / 4; size > 0; size /= 2) {
      SF_UNROLL for (int i = 0; i < size; ++i) level[i] =
          fold_neighbours<Phase>(context, level[2 * i], level[2 * i + 1]);
    }
    return level[0];
  } else if constexpr (W > 1) {
    // A queue in a ring: each step takes the two oldest states and adds their fold.
    SF_ROLLED for (unsigned i = 0; i < W - 1; ++i) {
      states[i] = fold_neighbours<Phase>(context, states[2 * i % W], states[2 * i % W + 1]);
    }
  }
  return states[W > 1 ? W - 2 : 0];
}

}  // namespace sf

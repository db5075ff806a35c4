// The mapped items of a batch of ragged segments, and the two ways to fold them.
#pragma once

#include "codegen/cpu/kernels/planes.hpp"
#include "codegen/cpu/kernels/ragged_batch.hpp"

namespace sf {

/// Prefetches the next batch a little at a time, so that memory stays busy while this one folds.
template <class Problem>
struct Lookahead {
  Column<Problem> column;
  i64 position;
  i64 limit;

  SF_INLINE void start_batch(i64 end) {
    limit = end + batch_elements;
    if (position < end) position = end;
  }

  SF_INLINE void advance(int elements) {
    SF_UNROLL for (int done = 0; done < elements; done += lanes) {
      column.template prefetch_accesses<lanes>(position + done);
    }
    if (elements > 0) position = lesser(position + elements, limit);
  }
};

/// Folds read past a segment's end, where they find other items or none, and discard what that
/// gives. With `prefetches` they advance a lookahead by about as many elements as they fold.
/// With `holds_inputs` they find inputs in place of items, and map them on the way.
template <class Problem, class Phase, bool prefetches, bool holds_inputs>
class Items {
 public:
  using Element = typename Problem::template Element<lanes>;
  using Item = typename Phase::template Item<lanes>;
  using Local = typename Phase::template Local<lanes>;
  using State = typename Phase::template State<lanes>;
  using Firsts = Value<i64, lanes>;

  /// A step waits for the one before, so small states take turns in this many chains.
  static constexpr int chains = sizeof(Local) <= 2 * vector_bytes ? 2 : 1;

  SF_INLINE Items(const typename Problem::Context& context, Planes planes)
      : context_(context), planes_(planes) {}

  SF_INLINE void put(int position, const Element& element, const Item& item) const {
    const auto put_member = [&](Planes planes, const auto& value)
                                SF_LAMBDA { planes.put(position, value); };
    if constexpr (holds_inputs) {
      each_member(put_member, element);
    } else {
      each_member(put_member, item);
    }
  }

  /// Lane i of `ways` registers folds `lengths[i]` items in order, from the position in the low
  /// half of `begins[i]`, but stops after `longest`. `firsts` are their indices within their
  /// segments.
  template <int longest, int ways>
  SF_INLINE void fold_by_lane(State* states, const i32* begins, const Numbers (&lengths)[ways],
                              Firsts firsts, Lookahead<Problem>& lookahead) const {
    // Every lane keeps running, and its result is picked up on the way: no step waits for that.
    Local running[ways];
    Local results[ways];
    Numbers offset = uniform<lanes>(0);
    Numbers most = lengths[0];
    SF_UNROLL for (int w = 1; w < ways; ++w) most = maximum(most, lengths[w]);
    const auto fold_quads = [&](auto is_first, int done) SF_LAMBDA {
      lookahead.advance(prefetches ? ways * quad * lanes / 2 : 0);
      asm("" : "+r"(begins));  // there are too few registers to hold them all
      Held items[ways][quad];
      SF_UNROLL for (int w = 0; w < ways; ++w) {
        each_member([&](Planes planes, auto&... values)
                        SF_LAMBDA { planes.get_quads(begins + w * lanes, done, values...); },
                    items[w][0], items[w][1], items[w][2], items[w][3]);
      }
      SF_UNROLL for (int k = 0; k < quad; ++k) {
        SF_UNROLL for (int w = 0; w < ways; ++w) {
          if (is_first.value && k == 0) {
            results[w] = running[w] = start(items[w][0]);
          } else {
            running[w] = step(running[w], items[w][k], offset);
            results[w] = select(less(offset, lengths[w]), running[w], results[w]);
          }
        }
        offset = add(offset, uniform<lanes>(1));
      }
    };
    fold_quads(Tag<true>{}, 0);
    SF_ROLLED for (int done = quad; longest > quad && any(less(offset, most)); done += quad) {
      fold_quads(Tag<false>{}, done);
    }
    SF_UNROLL for (int w = 0; w < ways; ++w) states[w] =
        close_or_identity<Phase>(context_, results[w], lengths[w], firsts);
  }

  /// All lanes share one segment's items. They are still to be combined, in order.
  SF_INLINE State fold_together(int begin, int length, i64 first,
                                Lookahead<Problem>& lookahead) const {
    if constexpr (Phase::commutative) {
      return fold_interleaved(begin, length, first, lookahead);
    } else {
      Numbers share = uniform<lanes>(ceil_divide(length, quad * lanes) * quad);
      Numbers skipped = minimum(multiply(lane_numbers<lanes>(), share), uniform<lanes>(length));
      Numbers begins = add(uniform<lanes>(begin), skipped);
      State state;
      fold_by_lane<max_chunk, 1>(&state, reinterpret_cast<const i32*>(&begins),
                                 {minimum(share, subtract(uniform<lanes>(length), skipped))},
                                 add(uniform<lanes>(first), cast<i64>(skipped)), lookahead);
      return state;
    }
  }

 private:
  using Held = Conditional<holds_inputs, Element, Item>;

  /// Calls `f(planes, members...)` for each member that is held.
  template <class F, class... Records>
  SF_INLINE void each_member(F f, Records&... held) const {
    Planes planes = planes_;
    const auto visit = [&](auto& value, auto&... others) SF_LAMBDA {
      f(planes, value, others...);
      planes = planes.skip(sizeof(value) == 2 * vector_bytes ? 2 : 1);
    };
    if constexpr (holds_inputs) {
      Phase::inputs([&](auto access) SF_LAMBDA {
        access.fields([&](auto, auto&... values) SF_LAMBDA { visit(values...); }, held...);
      });
    } else {
      Item::each(visit, held...);
    }
  }

  SF_INLINE Held get(int position) const {
    Held held;
    each_member([&](Planes planes, auto& value) SF_LAMBDA { planes.get(position, value); }, held);
    return held;
  }

  SF_INLINE Item item_of(const Held& held) const {
    if constexpr (holds_inputs) {
      Element element = held;
      return Phase::template map<lanes>(context_, {}, element);
    } else {
      return held;
    }
  }

  SF_INLINE State fold_interleaved(int begin, int length, i64 first,
                                   Lookahead<Problem>& lookahead) const {
    constexpr int stride = chains * lanes;
    Local locals[chains];
    SF_UNROLL for (int c = 0; c < chains; ++c) locals[c] = start(get(begin + c * lanes));
    int done = stride;
    for (; done + stride <= length; done += stride) {
      lookahead.advance(prefetches ? stride : 0);
      SF_UNROLL for (int c = 0; c < chains; ++c) {
        locals[c] = step(locals[c], get(begin + done + c * lanes), uniform<lanes>(done));
      }
    }
    State total;
    SF_UNROLL for (int c = 0; c < chains; ++c) {
      Numbers index = add(lane_numbers<lanes>(), uniform<lanes>(c * lanes));
      Local local =
          select(less(index, uniform<lanes>(length - done)),
                 step(locals[c], get(begin + done + c * lanes), uniform<lanes>(done)), locals[c]);
      State state =
          close_or_identity<Phase>(context_, local, interleaved_counts<stride>(length - c * lanes),
                                   add(uniform<lanes>(first), cast<i64>(index)));
      total = c == 0 ? state : Phase::template combine<lanes>(context_, total, state);
    }
    return total;
  }

  SF_INLINE Local start(const Held& held) const {
    return Phase::template start<lanes>(context_, item_of(held));
  }
  SF_INLINE Local step(const Local& local, const Held& held, Numbers offset) const {
    return Phase::template step<lanes>(context_, local, item_of(held), offset);
  }

  const typename Problem::Context& context_;
  Planes planes_;
};

}  // namespace sf

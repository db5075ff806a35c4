// A sum of floats whose bits depend only on the multiset of its elements.
//
// The exponent range is cut into bins at fixed places, after Demmel and Nguyen. Each bin's sum is
// an exact integer, and only those in a window below the largest element's bin count. Neither the
// window nor the integers depend on the order, so the monoid is exactly associative.
#include "ir/library/parts.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;
using enum Type;

/// How one format is binned. A chunk sums each bin of its window in an f64, and `Local` is the
/// largest key so far, then those sums.
struct Binning {
  int window = 0;
  Function start;
  Combine step;
  /// The top bin (i32), from a chunk's key.
  std::function<Value(const Value& key)> top_of;
  /// A chunk's sum at a place of the window, in the units of that place.
  std::function<Value(const Value& sum, const Value& top, int place)> in_units;
  /// Values by place, once the top has risen. The bins that enter the window are zero.
  std::function<Values(const Values& places, const Value& from, const Value& to)> raised;
  /// The integer at a place counts units of 2^`unit`, and the total is scaled by 2^`scale`.
  std::function<Value(const Value& top, int place)> unit;
  std::function<Value(const Value& top)> scale;
  /// The place that infinities and NaN reach.
  int special_place = 0;
};

/// A float goes whole into one bin, of 64/3 exponents, so that it has at most 45 bits there. Bin b
/// has place b mod 4, and a step adds to that place whatever it holds: the elements of lower bins
/// are under 2^-40 of a unit there, so they vanish when the chunk's sum is rounded. Nothing has to
/// move as the top rises, which halves the work. What is dropped is under 2^-63 of the largest.
Binning float_binning(const Math& m) {
  constexpr int window = 4;
  constexpr int bin_shift = 29;
  const auto integer = [=](int value) { return m.integer(i32, value); };
  const auto bin_at = [=](const Value& top, int place) {
    return m(subtract, top, m(bit_and, m(subtract, top, integer(place)), integer(window - 1)));
  };
  const auto unit = [=](const Value& top, int place) {
    // 683/32 stands for 64/3.
    const Value least = m(shift_right, m(multiply, bin_at(top, place), integer(683)), integer(5));
    return m(subtract, least, integer(Format(f32).bias + Format(f32).fraction_bits));
  };
  // The key is the bits without their sign, doubled, and the bin is the top of three times those.
  const auto step = [=](const Values& local, const Values& x) {
    const Value bits = m.bits_as(u32, x[0]);
    const Value key = m(add, bits, bits);
    const auto bin_bit = [&](int bit) {
      return m(bit_and, m(add, key, bits), m.integer(u32, 1 << (bin_shift + bit)));
    };
    // Three masks serve the four places, since AVX-512 makes only one in a cycle.
    const Value zero = m.integer(u32, 0);
    const Value whole = m.to(f64, x[0]);
    const Value upper =
        m(Primitive::select, m(not_equal, bin_bit(1), zero), whole, m.number(f64, 0));
    const Value lower = m(subtract, whole, upper);
    Values next{m(maximum, local[0], key)};
    for (int place = 0; place < window; ++place) {
      const Value& sum = local[1 + place];
      const Value is_own = m(place % 2 == 0 ? equal : not_equal, bin_bit(0), zero);
      next.push_back(m(Primitive::select, is_own, m(add, sum, place < 2 ? lower : upper), sum));
    }
    return next;
  };
  Values empty(1 + window, m.number(f64, 0));
  empty[0] = m.integer(u32, 0);
  return {.window = window,
          .start = [=](const Values& x) { return step(empty, x); },
          .step = step,
          .top_of =
              [=](const Value& key) {
                const auto shifted = [&](const Value& bits, int count) {
                  return m(shift_right, bits, m.integer(u32, count));
                };
                return m.to(i32, shifted(m(add, shifted(key, 1), shifted(key, 2)), bin_shift - 1));
              },
          .in_units =
              [=](const Value& sum, const Value& top, int place) {
                return m(multiply, sum, power_of_two(m, f64, m(negate, unit(top, place))));
              },
          .raised =
              [=](Values places, const Value& from, const Value& to) {
                for (int place = 0; Value & value : places) {
                  value = m(Primitive::select, m(less_equal, bin_at(to, place++), from), value,
                            m.integer(value.type(), 0));
                }
                return places;
              },
          .unit = unit,
          .scale = [=](const Value&) { return integer(0); },
          .special_place = window - 1};
}

/// A double is sliced at the edges of bins of 44 exponents, and place p holds the bin p below the
/// top. What is dropped is at most 2^-88 of the largest.
Binning double_binning(const Math& m) {
  constexpr int window = 3;
  constexpr int width = 44;
  const auto integer = [=](int value) { return m.integer(i32, value); };
  // An element is under half a unit of the bin above its own, where it so rounds to zero.
  const auto scale = [=](const Value& top) {
    return m(subtract, m(multiply, top, integer(width)), integer(Format(f64).bias - 1));
  };
  const auto bin_of = [=](const Value& x) {
    // 1490/65536 stands for 1/44.
    const Value exponent = m(bit_and, biased_exponent(m, x), integer(2 * Format(f64).bias + 1));
    return m(shift_right, m(multiply, exponent, integer(1490)), integer(16));
  };
  const auto slices = [=](const Value& x, const Value& top) {
    Values local{top};
    Value rest = m(multiply, x, power_of_two(m, f64, m(negate, scale(top))));
    for (int place = 0; place < window; ++place) {
      local.push_back(m(round, rest));
      rest = m(multiply, m(subtract, rest, local.back()), m.number(f64, 1LL << width));
    }
    return local;
  };
  const auto raised = [=](const Values& places, const Value& from, const Value& to) {
    Values moved(window, m.integer(places[0].type(), 0));
    for (int rise = 0; rise < window; ++rise) {
      const Value applies = m(equal, m(subtract, to, from), integer(rise));
      for (int place = rise; place < window; ++place)
        moved[place] = m(Primitive::select, applies, places[place - rise], moved[place]);
    }
    return moved;
  };
  return {.window = window,
          .start = [=](const Values& x) { return slices(x[0], bin_of(x[0])); },
          .step =
              [=](const Values& local, const Values& x) {
                Values next = slices(x[0], m(maximum, local[0], bin_of(x[0])));
                const Values sums = raised({local.begin() + 1, local.end()}, local[0], next[0]);
                for (int place = 0; place < window; ++place)
                  next[1 + place] = m(add, sums[place], next[1 + place]);
                return next;
              },
          .top_of = std::identity(),
          .in_units = [](const Value& sum, const Value&, int) { return sum; },
          .raised = raised,
          .unit = [=](const Value&, int place) { return integer(-width * place); },
          .scale = scale};
}

/// The integers have 96 bits, which is room for 2^50 elements.
struct State {
  State() = default;
  explicit State(const Values& all)
      : low(all.begin(), all.begin() + std::ssize(all) / 2 - 1),
        high(all.begin() + std::ssize(low), all.end() - 2),
        top(all.end()[-2]),
        specials(all.back()) {}

  Values flat() const {
    Values all = low;
    all.insert(all.end(), high.begin(), high.end());
    all.insert(all.end(), {top, specials});
    return all;
  }

  Values low;   // u64
  Values high;  // i32
  Value top;
  /// 1 if an element was +inf, 2 if one was -inf, and both for NaN.
  Value specials;
};

/// The nearest i64 to an f64 below 2^52. Unlike a cast, it has nothing to saturate.
Value nearest(const Math& m, const Value& x) {
  const Value magic = m.number(f64, 0x1p52);
  const Value size = m(subtract, m.bits_as(i64, m(add, m(abs, x), magic)), m.bits_as(i64, magic));
  const Value sign = m(shift_right, m.bits_as(i64, x), m.integer(i64, 63));
  return m(subtract, m(bit_xor, size, sign), sign);
}

/// `a + b`, and what rounding took from that.
std::pair<Value, Value> two_sum(const Math& m, const Value& a, const Value& b) {
  const Value sum = m(add, a, b);
  const Value b_part = m(subtract, sum, a);
  return {sum, m(add, m(subtract, a, m(subtract, sum, b_part)), m(subtract, b, b_part))};
}

Value total_of(const Math& m, const Binning& binning, const State& state) {
  constexpr int half = 48;
  Value total = m.number(f64, 0);
  Value lost = total;
  for (int place = 0; place < binning.window; ++place) {
    const Value upper =
        m(bit_or, m(shift_left, m.to(i64, state.high[place]), m.integer(i64, 64 - half)),
          m.to(i64, m(shift_right, state.low[place], m.integer(u64, half))));
    const Value lower = m(bit_and, m.to(i64, state.low[place]), m.integer(i64, (1LL << half) - 1));
    const auto [integer, rest] =
        two_sum(m, m(multiply, m.to(f64, upper), m.number(f64, 1LL << half)), m.to(f64, lower));
    const Value unit = power_of_two(m, f64, binning.unit(state.top, place));
    const auto [sum, error] = two_sum(m, total, m(multiply, integer, unit));
    total = sum;
    lost = m(add, lost, m(fma, rest, unit, error));
  }
  return m(multiply, m(add, total, lost), power_of_two(m, f64, binning.scale(state.top)));
}

}  // namespace

Part reproducible_sum_part(const Math& m, Type element) {
  if (!is_float(element)) return sum_part(m, element);
  const Binning binning = element == f64 ? double_binning(m) : float_binning(m);

  State empty;
  empty.top = empty.specials = m.integer(i32, 0);
  empty.low.assign(binning.window, m.integer(u64, 0));
  empty.high.assign(binning.window, empty.top);
  Monoid monoid{empty.flat(), {}, true};
  monoid.prepare = casts_to(m, computed_as(element));
  monoid.combine = [=](const Values& left, const Values& right) {
    State a(left);
    State b(right);
    const Value top = m(maximum, a.top, b.top);
    for (State* side : {&a, &b}) {
      side->low = binning.raised(side->low, side->top, top);
      side->high = binning.raised(side->high, side->top, top);
    }
    for (int place = 0; place < binning.window; ++place) {
      a.low[place] = m(add, a.low[place], b.low[place]);
      const Value carry = m.to(i32, m(less, a.low[place], b.low[place]));
      a.high[place] = m(add, m(add, a.high[place], b.high[place]), carry);
    }
    a.top = top;
    a.specials = m(bit_or, a.specials, b.specials);
    return a.flat();
  };

  const auto close = [=](const Values& local) {
    State state;
    state.top = binning.top_of(local[0]);
    for (int place = 0; place < binning.window; ++place) {
      const Value integer = nearest(m, binning.in_units(local[1 + place], state.top, place));
      state.low.push_back(m.to(u64, integer));
      state.high.push_back(m.to(i32, m(shift_right, integer, m.integer(i64, 63))));
    }
    const Value& special = local[1 + binning.special_place];
    const auto unless = [&](const Value& condition, int flag) {
      return m(Primitive::select, condition, m.integer(i32, 0), m.integer(i32, flag));
    };
    state.specials = m(bit_or, unless(m(less, special, m.number(f64, infinity)), 1),
                       unless(m(less, m.number(f64, -infinity), special), 2));
    return state.flat();
  };
  monoid.fold = ChunkFold{
      binning.start,
      [=](const Values& local, const Values& x, const Value&) { return binning.step(local, x); },
      [=](const Values& local, const Value&, const Value&) { return close(local); }};

  const auto finish = [=](const Values& all) {
    const State state(all);
    Value result = m.to(element, total_of(m, binning, state));
    // Constants, since the bits of a computed NaN differ between devices.
    for (int flags = 1;
         const double special : {infinity, -infinity, std::numeric_limits<double>::quiet_NaN()}) {
      result = m(Primitive::select, m(equal, state.specials, m.integer(i32, flags++)),
                 m.number(element, special), result);
    }
    return Values{result};
  };
  monoid.finish = [=](const Values& state, const Value&) { return finish(state); };
  monoid.finish_from = [=](const Values& initial, const Values& state) {
    return finish(monoid.combine(close(binning.start(monoid.prepare(initial))), state));
  };
  return {monoid, std::size_t(1 + binning.window)};
}

}  // namespace segfold::dynamic

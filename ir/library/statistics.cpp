// Mean, variance and the product of floats: the reductions whose obvious state would overflow, or
// lose the answer, where the answer itself fits its type. docs/semantics.md states their bounds.
#include <cmath>
#include <vector>

#include "ir/library/parts.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;
using enum Type;

/// Whether the element has the whole range of the type that its mean and product are computed in.
bool spans_working_type(Type element) { return element == f64 || element == bf16; }

/// `x / count`. Short rows share the count, and so its reciprocal, whose second rounding is lost in
/// a `result` type that is narrower.
Value per_element(const Math& m, const Value& x, const Value& count, Type result) {
  const Value divisor = m.to(x.type(), count);
  if (size_of(result) >= size_of(x.type())) return m(divide, x, divisor);
  return m(multiply, x, m(divide, m.number(x.type(), 1), divisor));
}

/// Sums each of the `count` terms of an element: in their own type within a chunk, then in `state`.
Part sums_of(const Math& m, Type item, Type state, std::size_t count, const Function& terms) {
  const auto add_each = [=](Values a, const Values& b) {
    for (std::size_t term = 0; term < count; ++term) a[term] = m(add, a[term], b[term]);
    return a;
  };
  Monoid monoid{Values(count, m.number(state, 0)), add_each, true};
  monoid.prepare = casts_to(m, item);
  monoid.fold = ChunkFold{
      terms,
      [=](const Values& local, const Values& x, const Value&) { return add_each(local, terms(x)); },
      [=](Values local, const Value&, const Value&) {
        for (Value& sum : local) sum = m.to(state, sum);
        return local;
      }};
  return {monoid, count};
}

/// Each 16 bits have their own sum, which is exact.
Part integer_mean_part(const Math& m, Type element) {
  constexpr int limb_bits = 16;
  const int limbs = 8 * size_of(element) / limb_bits;
  Part part = sums_of(m, element, i64, limbs, [=](const Values& x) {
    Values terms;
    for (int limb = limbs - 1; limb >= 0; --limb) {
      const Value bits = m(shift_right, x[0], m.integer(element, limb * limb_bits));
      terms.push_back(m.to(i32, terms.empty() ? bits : m.to(u16, bits)));
    }
    return terms;
  });
  part.monoid.finish = [=](const Values& sums, const Value& count) {
    Value total = m.to(f64, sums[0]);
    for (int limb = 1; limb < limbs; ++limb)
      total = m(fma, total, m.number(f64, 1 << limb_bits), m.to(f64, sums[limb]));
    return Values{m(divide, total, m.to(f64, count))};
  };
  return part;
}

/// No sum of floats overflows a double.
Part float_mean_part(const Math& m) {
  Part part = sums_of(m, f32, f64, 1, casts_to(m, f64));
  part.monoid.widens = true;
  part.monoid.finish = [=](const Values& sum, const Value& count) {
    return Values{m.to(f32, per_element(m, sum[0], count, f32))};
  };
  return part;
}

/// A second sum, of shrunk elements, stands in if the first overflows.
Part spanning_mean_part(const Math& m, Type element) {
  constexpr double shrink = 0x1p-41;
  const Type type = computed_as(element);
  Part part = sums_of(m, type, type, 2, [=](const Values& x) {
    return Values{x[0], m(multiply, x[0], m.number(type, shrink))};
  });
  part.monoid.finish = [=](const Values& sums, const Value& count) {
    const Value fits = is_finite(m, sums[0]);
    const Value mean = m(divide, m(Primitive::select, fits, sums[0], sums[1]), m.to(type, count));
    // Rounding can carry the mean of finite elements out of range. The bits of an infinity are one
    // more than those of the largest number.
    const Value grown = m(multiply, mean, m.number(type, 1 / shrink));
    const Value bits = m.bits_as(Format(type).bits, grown);
    const Value largest = m.bits_as(type, m(subtract, bits, m.integer(bits.type(), 1)));
    const Value kept =
        m(Primitive::select, m(bit_and, is_finite(m, mean), m(bit_not, is_finite(m, grown))),
          largest, grown);
    return Values{m.to(element, m(Primitive::select, fits, mean, kept))};
  };
  return part;
}

/// The sums of bytes and of their squares are exact.
Part byte_variance_part(const Math& m) {
  Part part = sums_of(m, i32, i64, 2, [=](const Values& x) {
    return Values{x[0], m(multiply, x[0], x[0])};
  });
  part.monoid.finish = [=](const Values& sums, const Value& elements) {
    // count * squares - sum * sum, with nothing rounded before the two have cancelled.
    const Value count = m.to(f64, elements);
    const Value sum = m.to(f64, sums[0]);
    const Value low_bits = m(bit_and, sums[1], m.integer(i64, (1 << (64 - 53)) - 1));
    const Value high = m.to(f64, m(subtract, sums[1], low_bits));
    const Value low = m.to(f64, low_bits);
    const Value rounded = m(negate, m(multiply, sum, sum));
    const Value rest = m(fma, count, low, m(negate, m(fma, sum, sum, rounded)));
    return Values{m(divide, m(add, m(fma, count, high, rounded), rest), m(multiply, count, count))};
  };
  return part;
}

bool is_long_integer(Type type) { return type == i64 || type == u64; }

/// `x - pivot` in the working type, rounded once. Between 64-bit integers it may need 65 bits.
Value deviation(const Math& m, const Value& x, const Value& pivot) {
  if (!is_long_integer(x.type())) return m(subtract, m.to(pivot.type(), x), pivot);
  const Value distance =
      m.to(f64, m.to(u64, m(subtract, m(maximum, x, pivot), m(minimum, x, pivot))));
  return m(Primitive::select, m(less, x, pivot), m(negate, distance), distance);
}

/// The state is the count, the mean, and the sum of squared deviations, merged as Chan, Golub and
/// LeVeque do. The mean is the sum of two numbers, since the data may vary by less than the last
/// place of one. A chunk sums deviations from a pivot, which needs no division.
///
/// Elements are multiplied by `unit`. The squares are summed at each of `scales`, and the first of
/// those sums that has not overflowed gives the result.
Part moments_part(const Math& m, Type element, double unit, const std::vector<double>& scales) {
  constexpr double negligible = 0x1p-100;
  enum State { count, mean, mean_rest, squares };
  enum Local { pivot, sum, local_squares };
  const Type type = computed_as(real(element));
  const Value zero = m.number(type, 0);
  const auto times = [=](const Value& x, double factor) {
    return factor == 1 ? x : m(multiply, x, m.number(type, factor));
  };

  Monoid monoid{Values(squares + scales.size(), zero), {}, true};
  // No double holds a 64-bit integer, so their mean is counted from one of them.
  const bool has_origin = is_long_integer(element);
  if (has_origin) monoid.identity.push_back(m.integer(element, 0));
  // Doubles keep a shorter result accurate at any depth. For the others, `widen` compensates.
  const bool is_short = real(element) != f64;
  monoid.widens = is_short;
  monoid.prepare = [=](const Values& x) {
    return Values{times(m.to(computed_as(element), x[0]), unit)};
  };
  monoid.combine = [=](const Values& a, const Values& b) {
    const Value total = m(add, a[count], b[count]);
    // So little changes no count, and lets two empty states combine.
    const Value share = m(divide, b[count], m(add, total, m.number(type, negligible)));
    Value main_gap = m(subtract, b[mean], a[mean]);
    Value origin;
    if (has_origin) {
      origin = m(Primitive::select, m(equal, a[count], zero), b.back(), a.back());
      main_gap = m(add, deviation(m, b.back(), origin), main_gap);
    }
    const Value rest_gap = m(subtract, b[mean_rest], a[mean_rest]);
    const Value moved = m(fma, main_gap, share, a[mean]);
    const Value lost = m(fma, main_gap, share, m(subtract, a[mean], moved));
    const Value rest = m(add, m(fma, rest_gap, share, a[mean_rest]), lost);
    Values state{total, moved, rest};
    if (!is_short) {
      // A rest that is kept below the mean's last place does not drift.
      state[mean] = m(add, moved, rest);
      state[mean_rest] = m(subtract, rest, m(subtract, state[mean], moved));
    }
    const Value gap = m(add, main_gap, rest_gap);
    const Value weight = m(multiply, a[count], share);
    for (const double scale : scales) {
      const Value term = m(multiply, m(multiply, gap, times(weight, scale)), gap);
      state.push_back(m(add, a[state.size()], m(add, b[state.size()], term)));
    }
    if (has_origin) state.push_back(origin);
    return state;
  };

  // If the pivot is an outlier, a chunk of n elements magnifies roundings by n^2, which is too much
  // for a float. Its pivot is the latest element, not the first, and its chunk ends with a count.
  const bool pivot_moves = element == f32;
  const Value one = m.number(type, 1);
  monoid.fold.emplace();
  monoid.fold->start = [=](const Values& x) {
    const Value first = has_origin ? x[0] : m.to(type, x[0]);
    // An infinite element must leave NaN.
    Values local{first, is_float(element) ? m(subtract, first, first) : zero, zero};
    // The shrunk squares of ordinary data would be subnormal, which some processors do slowly.
    local.resize(local_squares + scales.size(), m.number(type, negligible));
    if (pivot_moves) local.push_back(one);
    return local;
  };
  monoid.fold->step = [=](const Values& local, const Values& x, const Value&) {
    Values next = local;
    const Value away = deviation(m, x[0], local[pivot]);
    Value factor = away;
    if (pivot_moves) {
      next[pivot] = x[0];
      next[sum] = m(fma, m(negate, away), local.back(), local[sum]);
      next.back() = m(add, local.back(), one);
      factor = m(negate, m(add, local[sum], next[sum]));
    } else {
      next[sum] = m(add, local[sum], away);
    }
    for (std::size_t at = local_squares; const double scale : scales) {
      next[at] = m(fma, times(away, scale), factor, local[at]);
      ++at;
    }
    return next;
  };
  monoid.fold->close = [=](const Values& local, const Value& elements, const Value&) {
    const Value shift = per_element(m, local[sum], elements, real(element));
    Values state{m.to(type, elements), has_origin ? zero : local[pivot], shift};
    for (std::size_t at = local_squares; const double scale : scales)
      state.push_back(m(fma, m(negate, times(shift, scale)), local[sum], local[at++]));
    if (has_origin) state.push_back(local[pivot]);
    return state;
  };

  monoid.finish = [=](const Values& state, const Value&) {
    const auto undo = [&](std::size_t at) {
      return m.number(type, 1 / (unit * unit * scales[at]));
    };
    Value spread = state[squares + scales.size() - 1];
    Value factor = undo(scales.size() - 1);
    for (std::size_t at = scales.size() - 1; at-- > 0;) {
      const Value fits = is_finite(m, state[squares + at]);
      spread = m(Primitive::select, fits, state[squares + at], spread);
      factor = m(Primitive::select, fits, undo(at), factor);
    }
    const Value variance = per_element(m, spread, state[count], real(element));
    // Squares that underflow can leave a sum just below zero.
    return Values{
        m.to(real(element), scales.size() == 1 ? variance : m(abs, m(multiply, variance, factor)))};
  };
  return {monoid, local_squares + scales.size() + (pivot_moves ? 1 : 0)};
}

}  // namespace

Part mean_part(const Math& m, Type element) {
  if (spans_working_type(element)) return spanning_mean_part(m, element);
  if (element == f32) return float_mean_part(m);
  if (size_of(element) > 2) return integer_mean_part(m, element);
  // The sum of these cannot overflow.
  Part part = sum_part(m, element);
  const Type type = computed_as(real(element));
  part.monoid.finish = [=](const Values& sum, const Value& count) {
    return Values{m.to(real(element), m(divide, m.to(type, sum[0]), m.to(type, count)))};
  };
  part.monoid.finish_from = {};
  return part;
}

Part variance_part(const Math& m, Type element) {
  if (size_of(element) == 1) return byte_variance_part(m);
  if (!is_float(element) || element == f16) return moments_part(m, element, 1, {1});
  // In this unit a chunk's sum of deviations cannot overflow. The first scale more than undoes it,
  // so small squares survive, and the second leaves room for 2^40 of the largest.
  constexpr double unit = 0.25 / ChunkFold::max_chunk;
  return moments_part(m, element, unit, {0x1p36, 0x1p-64});
}

/// The state is a significand and a power of two. Each multiplication moves the size that the
/// significand had before it into that power, so the significand is never far outside the range of
/// one element. Elements that span the significand's whole range are normalised first.
Part float_product_part(const Math& m, Type element) {
  const Type type = ir::class_of(element) == ir::halves ? f32 : f64;
  const bool spans_range = spans_working_type(element);
  const int bias = Format(type).bias;
  const auto factor = [=](const Values& x) {
    const Value value = m.to(type, x[0]);
    if (!spans_range) return Values{value, m.integer(i32, 0)};
    const Value scale = normaliser(m, value);
    return Values{m(multiply, value, scale), biased_exponent(m, scale)};
  };

  Monoid monoid{{m.number(type, 1), m.integer(i64, 0)}, {}, true};
  monoid.prepare = casts_to(m, computed_as(element));
  monoid.combine = [=](const Values& a, const Values& b) {
    const Value product = m(multiply, a[0], b[0]);
    const Value scale = normaliser(m, product);
    const Value moved = m(subtract, m.integer(i32, bias), biased_exponent(m, scale));
    return Values{m(multiply, product, scale), m(add, m(add, a[1], b[1]), m.to(i64, moved))};
  };
  // A chunk sums the biased exponents of its scales.
  monoid.fold = ChunkFold{
      factor,
      [=](const Values& local, const Values& x, const Value&) {
        const Values next = factor(x);
        const Value scale = normaliser(m, local[0]);
        return Values{m(multiply, m(multiply, local[0], next[0]), scale),
                      m(add, local[1], m(add, next[1], biased_exponent(m, scale)))};
      },
      [=](const Values& local, const Value& count, const Value&) {
        const Value biases = m(multiply, count, m.integer(i32, spans_range ? 2 * bias : bias));
        return Values{local[0],
                      m.to(i64, m(subtract, m(subtract, biases, m.integer(i32, bias)), local[1]))};
      }};
  monoid.finish = [=](const Values& state, const Value&) {
    return Values{m.to(element, scaled(m, state[0], state[1], spans_range ? 2 : 1))};
  };
  monoid.finish_from = [=](const Values& initial, const Values& state) {
    const Values first = monoid.fold->close(factor(initial), m.integer(i32, 1), {});
    return monoid.finish(monoid.combine(first, state), {});
  };
  return {monoid, 2};
}

}  // namespace segfold::dynamic

#include "tests/property/random_rows.hpp"

namespace segfold::test {

using dynamic::Builder;
using dynamic::Monoid;
using dynamic::Primitive;
using dynamic::Value;
using dynamic::Values;

namespace {

/// One number for each element or row.
Value seeds_of(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  if (xs.rank() == 1 && !draw.one_in(4)) return xs;
  return draw.mix(b.cast(b.iota(b.length(xs)), Type::i32), draw.number(draw.below(100)));
}

/// Keeps none, some, most or all.
Value mask_of(RandomSource& draw, const Value& xs) {
  const Value eighth = draw.wrapped(seeds_of(draw, xs), 8);
  return draw.builder.apply(Primitive::less,
                            {eighth, draw.number(draw.one_of({0, 1, 4, 4, 7, 8}), eighth.type())});
}

/// Each element or row, up to twice.
Value repeated(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  return b.concat(b.map({xs, draw.wrapped(seeds_of(draw, xs), 3)}, [&](const Values& x) {
    return b.map({b.iota(x[1])}, [&](const Values& copy) {
      return Values{b.apply(Primitive::add, {x[0], b.cast(copy[0], Type::i32)})};
    });
  })[0]);
}

/// As many bins as the greatest key needs. With no keys that count is negative.
Value binned(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  const Value keys = b.cast(draw.wrapped(seeds_of(draw, xs), 5), Type::i32);
  const Value greatest = b.reduce({keys}, b.monoid(Primitive::maximum, {Type::i32}))[0];
  const Value bins = b.apply(Primitive::add, {greatest, draw.number(1)});
  return draw.reduction(xs, [&](const Values& items, const Monoid& monoid) {
    return b.reduce_by_index(keys, items, bins, monoid);
  });
}

/// A key for each element or row, with many ties: a narrow one, a float, or a pair that takes two
/// words.
Values keys_of(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  const Value seeds = seeds_of(draw, xs);
  const Value few =
      b.apply(Primitive::subtract, {b.cast(draw.wrapped(seeds, 7), Type::i32), draw.number(3)});
  switch (draw.below(5)) {
    case 0: return {b.cast(few, Type::f32)};
    case 1: return {b.cast(few, Type::i64), b.cast(draw.wrapped(seeds, 2), Type::i64)};
    case 2: return {few};
    default: return {seeds};
  }
}

Value ordered(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  switch (draw.below(3)) {
    case 0: return b.sort({xs}, draw.one_in(2))[0];
    case 1: return b.gather(xs, b.argsort(keys_of(draw, xs), draw.one_in(2)));
    default: {
      const Value fraction = b.constant(Literal::of(draw.one_of({0.0, 0.25, 0.5, 1.0})));
      const Value level = b.cast(b.reduce({xs}, b.quantile(fraction))[0], Type::i32);
      return b.map({xs}, [&](const Values& x) { return Values{draw.mix(x[0], level)}; })[0];
    }
  }
}

}  // namespace

Value grouped(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  const dynamic::Groups groups = b.group_by(keys_of(draw, xs), {xs});
  if (draw.one_in(5)) return b.concat(groups.rows[0]);
  const bool sorts = draw.one_in(4);
  return b.map({groups.keys[0], groups.rows[0]}, [&](const Values& group) {
    const Value total = reduced(draw, sorts ? ordered(draw, group[1]) : group[1]);
    return Values{draw.mix(total, b.cast(group[0], Type::i32))};
  })[0];
}

Value reduced(RandomSource& draw, const Value& xs) {
  return draw.reduction(xs, [&](const Values& items, const Monoid& monoid) {
    return draw.builder.reduce(items, monoid);
  });
}

Value scanned(RandomSource& draw, const Value& xs, int axis) {
  const auto scan = draw.one_of({&Builder::scan, &Builder::scan, &Builder::exclusive_scan});
  const Value initial = draw.number(draw.below(9));
  return draw.reduction(xs, [&](const Values& items, const Monoid& monoid) {
    return (draw.builder.*scan)(items, monoid, monoid.finish ? Values() : Values{initial, initial},
                                axis);
  });
}

Value rearranged(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  switch (draw.below(8)) {
    case 6:
    case 7: return ordered(draw, xs);
    case 0: return b.reverse(xs);
    case 1: return b.reverse(scanned(draw, b.reverse(xs), 0));
    case 2: {
      const Value mask = mask_of(draw, xs);
      const Values kept = b.filter({b.iota(b.length(xs)), xs}, mask);
      return b.scatter({xs}, kept[0], {scanned(draw, kept[1], 0)})[0];
    }
    default: return scanned(draw, xs, 0);
  }
}

Value any_length(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  const auto again = [&](const Value& made) {
    return draw.one_in(6) ? any_length(draw, made) : draw.one_in(5) ? rearranged(draw, made) : made;
  };
  switch (draw.below(10)) {
    case 8: return again(grouped(draw, xs));
    case 9: return again(b.top_k({xs}, draw.number(draw.below(4)))[0]);
    case 0: return again(repeated(draw, xs));
    case 1: return again(binned(draw, xs));
    case 2: return again(b.append(b.gather(xs, mask_of(draw, xs)), xs));
    default: return again(b.gather(xs, mask_of(draw, xs)));
  }
}

Value stepped(RandomSource& draw, const Value& xs, const Value& table) {
  Builder& b = draw.builder;
  if (xs.rank() > 0) {
    return b.map({xs}, [&](const Values& row) { return Values{stepped(draw, row[0], table)}; })[0];
  }
  // A lane that went on after leaving would read before the table.
  const Value steps =
      b.apply(Primitive::minimum, {b.cast(draw.wrapped(xs, 5), Type::i64), b.length(table)});
  const auto has_steps = [&](const Values& state) {
    return b.apply(Primitive::less, {draw.number(0, Type::i64), state[0]});
  };
  return b.loop({steps, xs}, has_steps, [&](const Values& state) {
    const Value left = b.apply(Primitive::subtract, {state[0], draw.number(1, Type::i64)});
    const Value read =
        draw.one_in(3) ? reduced(draw, draw.mix(table, state[1])) : b.gather(table, left);
    return Values{left, draw.mix(state[1], read)};
  })[1];
}

}  // namespace segfold::test

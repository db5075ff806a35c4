#include "tests/property/random_ranges.hpp"

#include "tests/property/random_rows.hpp"

namespace segfold::test {

using dynamic::Builder;
using dynamic::Value;
using dynamic::Values;
using enum dynamic::Primitive;

namespace {

Value constants(RandomSource& draw, std::int64_t rows, std::int64_t width) {
  Values all(rows);
  for (Value& row : all) {
    Values items(width);
    for (Value& item : items) item = draw.number(draw.below(200) - 100);
    row = draw.builder.stack(items);
  }
  return draw.builder.stack(all);
}

}  // namespace

Value part_of(RandomSource& draw, const Value& xs, const Value& seed) {
  Builder& b = draw.builder;
  const Value length = b.length(xs);
  const auto some = [&] {
    const Value wanted = draw.one_in(2) ? draw.number(draw.below(4), Type::i64)
                                        : b.cast(draw.wrapped(seed, 1 + draw.below(90)), Type::i64);
    return b.apply(minimum, {wanted, length});
  };
  const Value begin = draw.one_in(3) ? draw.number(0, Type::i64) : some();
  return b.slice(xs, begin, draw.one_in(3) ? some() : b.apply(subtract, {length, some()}));
}

Value with_neighbours(RandomSource& draw, const Value& xs) {
  Builder& b = draw.builder;
  const Value length = b.length(xs);
  const Value total = reduced(draw, xs);
  return b.map({xs, b.iota(length)}, [&](const Values& element) {
    const Value& x = element[0];
    const auto index = [&](std::int64_t value) { return draw.number(value, Type::i64); };
    Value others = xs;
    switch (draw.below(6)) {
      case 0: others = b.slice(xs, element[1], length); break;
      case 1: {
        const Value begin = b.apply(subtract, {element[1], index(draw.below(4))});
        const Value end = b.apply(add, {element[1], index(draw.below(4))});
        others = b.slice(xs, b.apply(maximum, {begin, index(0)}), b.apply(minimum, {end, length}));
        break;
      }
      case 2: others = b.cast(b.iota(b.cast(draw.wrapped(x, 6), Type::i64)), Type::i32); break;
      case 3: others = b.gather(constants(draw, 3, 14 + draw.below(6)), draw.wrapped(x, 3)); break;
      case 4: others = part_of(draw, b.reverse(xs), x); break;
      default: break;
    }
    if (draw.one_in(5)) others = draw.costly(others, 1);
    others = draw.mix(others, draw.one_in(3) ? total : x);
    if (draw.one_in(5)) others = scanned(draw, others, 0);
    if (draw.one_in(5)) others = draw.mix(others, reduced(draw, others));
    return Values{reduced(draw, others)};
  })[0];
}

}  // namespace segfold::test

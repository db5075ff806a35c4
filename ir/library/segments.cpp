#include "ir/library/segments.hpp"

#include "ir/library/scalar_code.hpp"

namespace segfold::ir {

dynamic::Definition segments_program(SegmentsPass pass, Type input, Type offset) {
  using dynamic::Value;
  using enum dynamic::Primitive;
  dynamic::Builder builder;
  const dynamic::Math m(builder);
  const auto number = [&](std::int64_t value) { return m.integer(Type::i64, value); };
  const auto wide = [&](const Value& value) { return m.to(Type::i64, value); };
  const auto fold = [&](dynamic::Primitive primitive, const Value& array) {
    return builder.reduce({array}, builder.monoid(primitive, {Type::i64}))[0];
  };
  // Where `is_bad[i]` speaks of position `from + i`.
  const auto first_of = [&](const Value& is_bad, std::int64_t from) {
    const Value positions = m(add, builder.iota(builder.length(is_bad)), number(from));
    return fold(minimum, m(select, is_bad, positions, number(largest_offset)));
  };

  const Value all = builder.parameter(input, 1);
  const Value count = builder.length(all);
  const Value before = builder.slice(all, number(0), m(subtract, count, number(1)));
  const Value after = builder.slice(all, number(1), count);
  switch (pass) {
    case SegmentsPass::copy_offsets: {
      Value is_bad = m(less, after, before);
      if (input == Type::u64) is_bad = m(bit_or, is_bad, m(less, wide(after), number(0)));
      const Value first = wide(builder.gather(all, number(0)));
      const Value last = builder.gather(all, m(subtract, count, number(1)));
      const Value bad = m(select, m(less, first, number(0)), number(0), first_of(is_bad, 1));
      builder.result(builder.stack({bad, first, wide(last),
                                    m(maximum, number(0),
                                      wide(builder.reduce({m(subtract, after, before)},
                                                          builder.monoid(maximum, {input}))[0]))}));
      builder.result(before);
      builder.result(last);
      break;
    }
    case SegmentsPass::survey_lengths: {
      // Without its sign, a negative length is too long as well.
      const Value longest = m.to(Type::u64, m(divide, number(largest_offset), count));
      const Value is_bad = m(less, longest, m.to(Type::u64, wide(all)));
      builder.result(
          builder.stack({first_of(is_bad, 0), fold(add, wide(all)), fold(maximum, wide(all))}));
      break;
    }
    case SegmentsPass::place_lengths:
      builder.result(builder.exclusive_scan({m.to(offset, all)}, builder.monoid(add, {offset}))[0]);
      break;
    case SegmentsPass::survey_keys:
      builder.result(
          builder.stack({first_of(m(less, after, before), 1),
                         m(add, fold(add, wide(m(not_equal, after, before))), number(1))}));
      break;
    case SegmentsPass::place_runs: {
      const Value starts = builder.append(builder.stack({builder.constant(Literal::of(true))}),
                                          m(not_equal, after, before));
      for (const Value& kept : builder.filter({m.to(offset, builder.iota(count)), all}, starts))
        builder.result(kept);
    }
  }
  return builder.finish();
}

}  // namespace segfold::ir

#pragma once

#include <map>
#include <string>

#include "segfold/dynamic/builder.hpp"

namespace segfold::test {

/// Small programs that together use every operation of the text form.
inline std::map<std::string, dynamic::Definition> sample_programs() {
  using namespace dynamic;
  using dynamic::Value;
  std::map<std::string, Definition> samples;
  const auto sample = [&](const std::string& name, const std::function<Values(Builder&)>& body) {
    Builder builder;
    for (const Value& value : body(builder)) builder.result(value);
    samples[name] = builder.finish();
  };
  const auto add = [](Builder& b) { return b.monoid(Primitive::add, {Type::f32}); };

  sample("sum", [&](Builder& b) { return b.reduce({b.parameter(Type::f32, 1, "x")}, add(b)); });
  sample("columns", [&](Builder& b) {
    const Value rows = b.parameter(Type::f32, 2);
    return b.reduce({rows}, add(b), {b.parameter(Type::f32, 0)});
  });
  sample("argmax", [](Builder& b) {
    const Value rows = b.parameter(Type::u8, 2);
    return b.segmented_reduce({rows}, b.monoid(Reduction::argmax, {Type::u8}));
  });
  sample("variance", [](Builder& b) {
    const Value cube = b.parameter(Type::f16, 3);
    return b.reduce_axes({cube}, {0, 2}, b.monoid(Reduction::variance, {Type::f16}));
  });
  sample("last", [](Builder& b) {
    const Value zero = b.constant(Literal::of(0));
    const Combine last = [&](const Values& left, const Values& right) {
      const Value missing = b.apply(Primitive::equal, {right[0], zero});
      return Values{b.apply(Primitive::select, {missing, left[0], right[0]})};
    };
    return b.segmented_reduce({b.parameter(Type::i32, 2)}, {{zero}, last});
  });
  sample("views", [](Builder& b) {
    const Value flat = b.flatten(b.transpose(b.parameter(Type::i16, 2)));
    const Value part = b.slice(flat, b.parameter(Type::i32, 0), b.length(flat));
    return Values{b.stack({part, part}), b.iota(b.parameter(Type::i64, 0))};
  });
  sample("product", [&](Builder& b) {
    const Value rows = b.segments_parameter();
    const Value x = b.parameter(Type::f32, 1);
    const Value gathered = b.gather(x, b.parameter(Type::i32, 1));
    return b.segmented_reduce({gathered}, rows, add(b));
  });
  sample("normalise", [&](Builder& b) {
    const Value x = b.parameter(Type::f32, 1);
    const Values rows = b.map({b.split(x, b.segments_parameter())}, [&](const Values& row) {
      return Values{b.apply(Primitive::divide, {row[0], b.reduce(row, add(b))[0]})};
    });
    const Value joined = b.concat(rows[0]);
    return Values{joined, b.length(joined)};
  });
  sample("keyed", [&](Builder& b) {
    const Values fields = b.parameter(Record{12, {{Type::u16, 0}, {Type::f32, 8}}}, 1);
    return b.reduce_by_index(fields[0], {fields[1]}, b.parameter(Type::i64, 0), add(b), true);
  });
  sample("scan", [&](Builder& b) {
    const Values sums = b.scan({b.parameter(Type::f32, 2)}, add(b));
    return b.exclusive_scan(sums, b.monoid(Reduction::argmax, {Type::f32}), {}, 1);
  });
  sample("search", [](Builder& b) {
    const Value sorted = b.parameter(Type::i32, 1);
    return Values{b.lower_bound({sorted}, {b.parameter(Type::i32, 1)})};
  });
  sample("lengths", [&](Builder& b) {
    const Value lengths = b.parameter(Type::u8, 1);
    const Values kept = b.filter({lengths}, b.parameter(Type::boolean, 1));
    return b.segmented_reduce({b.parameter(Type::f32, 1)}, b.segments_from_lengths(kept[0]),
                              add(b));
  });
  sample("top", [](Builder& b) {
    return b.top_k({b.parameter(Type::f32, 1)}, b.parameter(Type::i64, 0));
  });
  sample("unique", [](Builder& b) { return b.unique({b.parameter(Type::i64, 1)}); });
  sample("records", [](Builder& b) {
    const Record pair = {16, {{Type::f64, 0}, {Type::f64, 8}}};
    const Values fields = b.parameter(pair, 2);
    b.result(pair, {b.apply(Primitive::exp, {fields[1]}), fields[0]});
    return Values{};
  });
  return samples;
}

}  // namespace segfold::test

#include "tests/property/random_totals.hpp"

#include "tests/property/random_rows.hpp"

namespace segfold::test {
namespace {

using dynamic::Monoid;
using dynamic::Primitive;
using dynamic::Reduction;
using dynamic::Value;
using dynamic::Values;

class Generator {
 public:
  explicit Generator(std::uint64_t seed)
      : draw_(seed), b_(draw_.builder), rows_(draw_.extent(40)) {}

  RandomTotals run() {
    table_ = draw_.array({1 + draw_.below(5)});
    for (auto results = 1 + draw_.below(2); results > 0; --results) {
      Value result = total(in_step(), 1);
      if (draw_.one_in(3)) result = draw_.mix(result, reduced(in_step()[0]));
      if (result.rank() > 0 && draw_.one_in(3)) result = scanned(draw_, result, 0);
      b_.result(result);
    }
    if (draw_.one_in(4)) add_groups(in_step());
    if (draw_.one_in(4)) add_top(in_step());
    if (draw_.one_in(2)) {
      const Value reals = b_.cast(draw_.wrapped(in_step()[0], 16),
                                  draw_.one_of({Type::f32, Type::f64, Type::f16, Type::i64}));
      const Reduction kind = draw_.one_of({Reduction::mean, Reduction::variance,
                                           Reduction::logsumexp, Reduction::reproducible_sum});
      b_.result(b_.cast(b_.reduce({reals}, b_.monoid(kind, {reals.type()}))[0], Type::f64));
    }
    return {{b_.finish(), std::move(draw_.inputs), false, {}}, chunked_, rows_};
  }

 private:
  Value chunked(const Shape& shape) {
    chunked_.push_back(int(draw_.inputs.size()));
    return draw_.array(shape);
  }

  Value reduced(const Value& xs) {
    return draw_.reduction(
        xs, [&](const Values& items, const Monoid& monoid) { return b_.reduce(items, monoid); });
  }

  Value map(const Value& array, const std::function<Value(const Value&)>& body) {
    return b_.map({array}, [&](const Values& row) { return Values{body(row[0])}; })[0];
  }

  Value is_odd(const Value& x) {
    return b_.cast(b_.apply(Primitive::bit_and, {x, draw_.number(1)}), Type::boolean);
  }

  Value ragged_rows() {
    std::int64_t last = 0;
    chunked_.push_back(int(draw_.inputs.size()));
    const Value segments = draw_.segments(rows_, rows_ == 0 ? 0 : draw_.extent(80), last);
    return b_.split(chunked({last}), segments);
  }

  /// One number for each row.
  Value column() {
    switch (draw_.below(6)) {
      case 0: return map(ragged_rows(), [&](auto& row) { return reduced(any_length(draw_, row)); });
      case 1: return reduced(b_.transpose(chunked({rows_, draw_.below(4)})));
      case 2: return stepped(draw_, chunked({rows_}), table_);
      default: return chunked({rows_});
    }
  }

  /// Two arrays of rank 1 along one chunked axis.
  Values in_step() {
    Values pair;
    if (draw_.one_in(4)) {
      Value rows = draw_.one_in(2) ? ragged_rows() : chunked({rows_, draw_.below(4)});
      if (draw_.one_in(2)) rows = map(rows, [&](auto& row) { return any_length(draw_, row); });
      pair = {b_.concat(rows)};
      pair.push_back(draw_.costly(pair[0], 1));
    } else {
      pair = {column(), column()};
      pair[0] = draw_.mix(pair[0], pair[1]);
    }
    while (draw_.one_in(3)) pair = b_.filter(pair, is_odd(draw_.mix(pair[0], pair[1])));
    return pair;
  }

  Value total(const Values& pair, int depth) {
    const Value& xs = pair[0];
    switch (draw_.below(depth > 0 ? 7 : 5)) {
      case 0: return b_.cast(b_.length(xs), Type::i32);
      case 1: return keyed(pair[1], xs);
      case 2: return b_.max_by(pair[1], {xs})[0];
      case 3: return reduced(b_.transpose(b_.stack(pair)));
      case 4: return reduced(xs);
      case 5: return keyed(pair[1], b_.transpose(b_.stack(pair)));
      default:
        return map(table_, [&](const Value& entry) {
          Values own{draw_.mix(xs, entry), pair[1]};
          return total(draw_.one_in(2) ? own : b_.filter(own, is_odd(own[0])), depth - 1);
        });
    }
  }

  void add_groups(const Values& pair) {
    const dynamic::Groups groups = b_.group_by({draw_.wrapped(pair[1], 9)}, {pair[0]});
    const Primitive primitive = draw_.one_of({Primitive::add, Primitive::minimum});
    b_.result(groups.keys[0]);
    b_.result(map(groups.rows[0], [&](const Value& row) {
      return draw_.mix(b_.reduce({row}, b_.monoid(primitive, {row.type()}))[0],
                       b_.cast(b_.length(row), Type::i32));
    }));
  }

  void add_top(const Values& pair) {
    Values keys{b_.cast(draw_.wrapped(pair[0], 5), Type::i32)};
    if (draw_.one_in(2)) keys.push_back(pair[1]);
    for (const Value& result : b_.top_k(keys, draw_.size(draw_.below(7)))) b_.result(result);
  }

  Value keyed(const Value& seeds, const Value& xs) {
    const std::int64_t count = 1 + draw_.below(6);
    const Value keys = draw_.wrapped(seeds, count);
    const Value bins = draw_.size(count);
    const Value initial = draw_.array(draw_.one_in(2) ? Shape() : Shape{count});
    return draw_.reduction(xs, [&](const Values& items, const Monoid& monoid) {
      return b_.reduce_by_index(keys, items, bins, monoid, false,
                                monoid.finish ? Values() : Values{initial, initial});
    });
  }

  RandomSource draw_;
  dynamic::Builder& b_;
  std::int64_t rows_;
  Value table_;
  std::vector<int> chunked_;
};

}  // namespace

RandomTotals random_totals(std::uint64_t seed) { return Generator(seed).run(); }

}  // namespace segfold::test

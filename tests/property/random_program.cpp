#include <algorithm>
#include <numeric>
#include <utility>

#include "tests/property/random_ranges.hpp"
#include "tests/property/random_rows.hpp"

namespace segfold::test {
namespace {

using dynamic::Monoid;
using dynamic::Primitive;
using dynamic::Reduction;
using dynamic::Value;
using dynamic::Values;

Shape with_outer(std::int64_t extent, Shape shape) {
  shape.insert(shape.begin(), extent);
  return shape;
}

Shape inner(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

/// Builds an expression of a given shape from the top down.
class Generator {
 public:
  Generator(std::uint64_t seed, std::int64_t work) : draw_(seed), b_(draw_.builder), room_(work) {}

  RandomProgram run(bool has_passes) {
    if (has_passes) {
      add_passes();
    } else {
      add_expression();
    }
    // The device of a call comes from its arguments, so there must be one.
    draw_.array({});
    return {b_.finish(), std::move(draw_.inputs), has_bad_index_, long_passes_};
  }

 private:
  struct Known {
    Shape shape;
    Value value;
  };

  void add_expression() {
    Shape shape;
    for (auto rank = draw_.one_of({0, 1, 1, 1, 2, 2, 3}); rank > 0; --rank)
      shape.push_back(draw_.extent(spare(shape) / 2));
    const Value first = make(shape, 2 + int(draw_.below(3)));
    b_.result(first);
    if (draw_.one_in(2)) {
      const Known other = known_[draw_.below(std::ssize(known_))];
      b_.result(
          dynamic::Record{12, {{Type::i32, 0}, {Type::u8, 4}, {Type::f32, 8}}},
          {other.value, b_.cast(make(other.shape, 1), Type::u8), b_.cast(other.value, Type::f32)});
    }
    if (!shape.empty() && draw_.one_in(3)) {
      const Value reals =
          b_.cast(draw_.wrapped(first, 16), draw_.one_of({Type::f32, Type::f64, Type::u8}));
      const Reduction kind =
          draw_.one_of({Reduction::mean, Reduction::variance, Reduction::logsumexp});
      const Monoid statistic = b_.monoid(kind, {reals.type()});
      b_.result(draw_.one_in(4) ? b_.scan({reals}, statistic, {}, -1)[0]
                                : b_.segmented_reduce({reals}, statistic)[0]);
    }
    if (!shape.empty() && draw_.one_in(6)) b_.result(any_length(draw_, first));
    if (shape.size() == 1 && draw_.one_in(4)) b_.result(grouped(draw_, first));
  }

  /// Rows, columns or ragged segments of two inputs, through up to three dependent reductions.
  void add_passes() {
    // Most lengths fill a few registers or warps, and leave a part of one over.
    const std::int64_t longest =
        std::min(draw_.one_of<std::int64_t>({40, 150, 150, 1100}), room_ / 2);
    const std::int64_t length = longest / 4 + draw_.below(longest - longest / 4);
    const Shape shape{1 + draw_.below(std::min<std::int64_t>(spare({length}), 40)), length};
    const bool is_ragged = draw_.one_in(5);
    Values inputs;
    if (is_ragged) {
      std::int64_t last = 0;
      const Value segments = draw_.segments(shape[0], shape[0] * length, last);
      while (inputs.size() < 2) inputs.push_back(b_.split(draw_.array({last}), segments));
    } else {
      while (inputs.size() < 2) inputs.push_back(draw_.array(shape));
    }
    const Values results = b_.map(inputs, [&](const Values& rows) {
      // Each value may be needed again by any later pass.
      Values made{draw_.costly(b_.apply(Primitive::bit_xor, {rows[0], rows[1]}), 1)};
      const auto earlier = [&] { return made[draw_.below(std::ssize(made))]; };
      const auto pass = [&] {
        long_passes_.push_back(draw_.one_in(2));
        const Value other = earlier();
        if (!long_passes_.back()) return b_.apply(Primitive::add, {made.back(), other});
        const Value mixed = draw_.mix(made.back(), other);
        return draw_.costly(mixed, 3 + draw_.below(4));
      };
      Value total;
      for (auto reductions = 1 + draw_.below(3); reductions > 0; --reductions) {
        total = reduce_outer(pass());
        const Value shifted = b_.apply(Primitive::bit_xor, {earlier(), total});
        made.push_back(
            draw_.costly(draw_.one_in(8) ? scanned(draw_, shifted, 0) : shifted, draw_.below(2)));
      }
      const Value last = pass();
      return Values{draw_.one_in(3) ? reduce_outer(last) : last, total};
    });
    const Value first = is_ragged && results[0].rank() == 2 ? b_.concat(results[0]) : results[0];
    b_.result(b_.cast(first, draw_.one_of({Type::i32, Type::u8, Type::i16, Type::f64})));
    b_.result(results[1]);
  }

  /// How many times larger than `shape` an operand may be.
  std::int64_t spare(const Shape& shape) const {
    std::int64_t room = room_;
    for (const std::int64_t extent : shape) room /= std::max<std::int64_t>(extent, 1);
    return std::max<std::int64_t>(room, 2);
  }

  int overshoot(int odds) {
    if (!draw_.one_in(odds)) return 0;
    has_bad_index_ = true;
    return 1;
  }

  Value make(const Shape& shape, int depth) {
    std::vector<Value> alike;
    for (const Known& known : known_) {
      if (known.shape == shape) alike.push_back(known.value);
    }
    if (!alike.empty() && (depth <= 0 ? !draw_.one_in(4) : draw_.one_in(5)))
      return alike[draw_.below(std::ssize(alike))];
    Value made = depth <= 0 || shape.size() > 3 ? draw_.array(shape) : construct(shape, depth - 1);
    known_.push_back({shape, made});
    return made;
  }

  /// `body` sees the rows, and may use what is known outside. What it makes is then forgotten.
  Value map(const Value& array, const Shape& shape, const std::function<Value(const Value&)>& body,
            bool ragged = false) {
    const std::size_t outside = known_.size();
    const std::int64_t room = std::exchange(room_, spare({shape[0]}));
    Value result = b_.map({array}, [&](const Values& row) {
      if (!ragged) known_.push_back({inner(shape), row[0]});
      return Values{body(row[0])};
    })[0];
    known_.resize(outside);
    room_ = room;
    return result;
  }

  Value reduce_outer(const Value& xs) {
    return draw_.reduction(
        draw_.one_in(6) ? any_length(draw_, xs) : xs,
        [&](const Values& items, const Monoid& monoid) { return b_.reduce(items, monoid); });
  }

  Value construct(const Shape& shape, int depth) {
    const std::int64_t length = draw_.extent(spare(shape));
    switch (draw_.below(shape.empty() ? 7 : 26)) {
      case 0:
      case 1: {
        const Value a = make(shape, depth);
        return draw_.mix(a, make(draw_.one_in(4) ? Shape() : shape, depth));
      }
      case 2: return reduce_outer(make(with_outer(length, shape), depth));
      case 3: return reduce_inner(shape, length, depth);
      case 4: return reduce_two_axes(shape, length, depth);
      case 5: return reuse(shape, depth);
      case 6: return looped(shape, length, depth);
      case 7:
      case 8: {
        const Shape source = draw_.one_in(3) ? Shape{shape[0]} : Shape{shape[0], length};
        return map(make(source, depth - 1), source, [&](const Value& row) {
          const Value own = source.size() == 1 ? row : reduce_outer(make({length}, depth - 1));
          return draw_.mix(make(inner(shape), depth), own);
        });
      }
      case 9: return normalised(shape, depth);
      case 10: return transposed(shape, depth);
      case 11: return sliced(shape, depth);
      case 12: return reshaped(shape, depth);
      case 13: return gathered(shape, length, depth);
      case 24: return within_rows(shape, depth);
      case 14: return windows(shape, length, depth);
      case 15:
      case 16: return ragged_reduce(shape, depth);
      case 17: return ragged_map(shape, depth);
      case 18:
      case 19: return scanned(draw_, make(shape, depth), int(draw_.below(std::ssize(shape))));
      case 20: return rearranged(draw_, make(shape, depth));
      case 21: return appended(shape, depth);
      case 22: return scattered(shape, depth);
      case 23: return uneven_rows(shape, length, depth);
      default: return keyed(shape, depth);
    }
  }

  /// A reduction of something known, so that passes can be shared.
  Value reuse(const Shape& shape, int depth) {
    for (const Known& known : std::vector(known_)) {
      if (!known.shape.empty() && inner(known.shape) == shape) return reduce_outer(known.value);
    }
    return make(shape, depth);
  }

  Value reduce_inner(Shape shape, std::int64_t length, int depth) {
    const Value initial = make(draw_.one_in(2) ? Shape() : shape, 0);
    shape.push_back(length);
    return draw_.reduction(make(shape, depth), [&](const Values& items, const Monoid& monoid) {
      return b_.segmented_reduce(items, monoid,
                                 monoid.finish ? Values() : Values{initial, initial});
    });
  }

  Value reduce_two_axes(Shape shape, std::int64_t length, int depth) {
    std::vector<int> axes;
    for (int count = 0; count < 2; ++count) {
      const int from = axes.empty() ? 0 : axes[0] + 1;
      axes.push_back(from + int(draw_.below(std::ssize(shape) - from + 1)));
      shape.insert(shape.begin() + axes.back(), count == 0 ? length : draw_.extent(spare(shape)));
    }
    return draw_.reduction(make(shape, depth), [&](const Values& items, const Monoid& monoid) {
      return b_.reduce_axes(items, axes, monoid);
    });
  }

  /// Reduce, map, reduce, map, as softmax does.
  Value normalise(Value row) {
    for (auto passes = 1 + draw_.below(2); passes > 0; --passes) {
      if (draw_.one_in(4)) row = rearranged(draw_, row);
      const Value total = reduce_outer(row);
      row = draw_.mix(row, total.rank() == 0 ? total : b_.broadcast(total, b_.length(row)));
    }
    return row;
  }

  Value normalised(const Shape& shape, int depth) {
    const Value xs = make(shape, depth);
    if (shape.size() == 1 || draw_.one_in(4)) return normalise(xs);
    return map(xs, shape, [&](const Value& row) { return normalise(row); });
  }

  Value transposed(const Shape& shape, int depth) {
    std::vector<int> permutation(shape.size());
    std::iota(permutation.begin(), permutation.end(), 0);
    for (auto steps = draw_.below(6); steps > 0; --steps)
      std::next_permutation(permutation.begin(), permutation.end());
    Shape source(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) source[permutation[axis]] = shape[axis];
    return b_.transpose(make(source, depth), permutation);
  }

  /// One slice, or a stencil of two.
  Value sliced(Shape shape, int depth) {
    const auto axis = int(draw_.below(std::ssize(shape)));
    const std::int64_t width = std::exchange(shape[axis], shape[axis] + 3);
    const Value xs = make(shape, depth);
    const auto at = [&](std::int64_t begin) {
      const Value from = draw_.size(begin);
      return b_.slice(xs, from, draw_.size(begin + width), axis);
    };
    const Value one = at(draw_.below(4));
    return draw_.one_in(2) ? one : draw_.mix(one, at(draw_.below(4)));
  }

  Value reshaped(const Shape& shape, int depth) {
    if (shape.size() > 1 && draw_.one_in(2)) {
      Values extents;
      for (const std::int64_t extent : shape) extents.push_back(draw_.size(extent));
      return b_.reshape(make({shape.rbegin(), shape.rend()}, depth), extents);
    }
    if (shape[0] > 0 && shape[0] <= 3 && !draw_.one_in(3)) {
      Values items;
      while (std::ssize(items) < shape[0]) items.push_back(make(inner(shape), depth));
      return b_.stack(items);
    }
    for (const std::int64_t factor : {draw_.extent(16) + 1, std::int64_t{3}, std::int64_t{2}}) {
      if (shape[0] % factor == 0)
        return b_.flatten(
            make(with_outer(factor, with_outer(shape[0] / factor, inner(shape))), depth));
    }
    if (shape.size() == 1) return b_.cast(b_.iota(draw_.size(shape[0])), Type::i32);
    const Value row = make(inner(shape), depth);
    return b_.broadcast(row, draw_.size(shape[0]));
  }

  Value appended(const Shape& shape, int depth) {
    const auto axis = int(draw_.below(std::ssize(shape)));
    Shape head = shape;
    Shape tail = shape;
    head[axis] = draw_.below(shape[axis] + 1);
    tail[axis] -= head[axis];
    const Value first = make(head, depth);
    return b_.append(first, make(tail, depth), axis);
  }

  Value scattered(const Shape& shape, int depth) {
    const std::int64_t count = shape[0] == 0 ? 0 : draw_.extent(spare(inner(shape)));
    const Value seeds = make({count}, depth);
    const Value indices = draw_.wrapped(seeds, std::max<std::int64_t>(shape[0], 1) + overshoot(30));
    const Value values = make(draw_.one_in(4) ? Shape() : with_outer(count, inner(shape)), depth);
    const Value destination = make(shape, depth);
    return b_.scatter({destination}, indices, {values})[0];
  }

  /// A search for each element, or a few steps that read and reduce a table.
  Value looped(const Shape& shape, std::int64_t length, int depth) {
    const Value table = make({std::min<std::int64_t>(length, 20)}, depth);
    const Value xs = make(shape, depth);
    if (!draw_.one_in(3)) return stepped(draw_, xs, table);
    const auto search =
        draw_.one_of({&dynamic::Builder::lower_bound, &dynamic::Builder::upper_bound});
    return b_.cast((b_.*search)({table}, {xs}), Type::i32);
  }

  /// Rows whose lengths the program finds, each reduced.
  Value uneven_rows(const Shape& shape, std::int64_t length, int depth) {
    const Value source =
        draw_.one_in(2) ? make(with_outer(shape[0], with_outer(length, inner(shape))), depth)
                        : ragged_rows(shape[0], shape[0] == 0 ? 0 : length, inner(shape), depth);
    const Value rows = map(
        source, {1}, [&](const Value& row) { return any_length(draw_, row); }, true);
    const Value lengths = map(
        rows, {1}, [&](const Value& row) { return b_.length(row); }, true);
    return map(
        draw_.one_in(2) ? rows : b_.split(b_.concat(rows), b_.segments_from_lengths(lengths)), {1},
        [&](const Value& row) { return reduce_outer(row); }, true);
  }

  Value gathered(const Shape& shape, std::int64_t length, int depth) {
    const Value table = make(with_outer(length, inner(shape)), depth);
    const Value indices = make({shape[0]}, depth);
    if (length > 0 && draw_.one_in(2)) return b_.gather(table, draw_.wrapped(indices, length));
    // Some of these are out of range, in a branch that is not taken. Rarely it is, which must fail.
    return map(indices, {shape[0]}, [&](const Value& seed) {
      const Value index = b_.cast(draw_.wrapped(seed, length + 2), Type::i32);
      const Value fits = b_.apply(Primitive::less, {index, draw_.number(length + overshoot(10))});
      return b_.apply(Primitive::select, {fits, b_.gather(table, index), seed});
    });
  }

  /// Reduces a slice whose bounds depend on the position.
  Value windows(const Shape& shape, std::int64_t width, int depth) {
    const Value xs = make(with_outer(shape[0] + width, inner(shape)), depth);
    return b_.map({b_.iota(draw_.size(shape[0]))}, [&](const Values& i) {
      const Value reach =
          draw_.one_in(2) ? draw_.size(width) : b_.cast(draw_.wrapped(i[0], width + 1), Type::i64);
      return Values{reduce_outer(b_.slice(xs, i[0], b_.apply(Primitive::add, {i[0], reach})))};
    })[0];
  }

  /// Ragged rows, mapped with a value of their segment and with the index along them.
  Value ragged_rows(std::int64_t count, std::int64_t total, const Shape& kept, int depth) {
    std::int64_t last = 0;
    const Value segments = draw_.segments(count, total, last);
    Value rows = b_.split(make(with_outer(last + draw_.below(3), kept), depth), segments);
    if (draw_.one_in(2)) return rows;
    return b_.map({rows, make({count}, 0)}, [&](const Values& row) {
      if (draw_.one_in(2)) return Values{draw_.mix(row[0], row[1])};
      return b_.map({row[0], b_.iota(b_.length(row[0]))}, [&](const Values& x) {
        return Values{draw_.mix(x[0], b_.cast(x[1], Type::i32))};
      });
    })[0];
  }

  Value ragged_reduce(const Shape& shape, int depth) {
    const std::int64_t total = shape[0] == 0 ? 0 : draw_.extent(spare(inner(shape)));
    if (draw_.one_in(6)) {
      const std::int64_t middle = shape[0] == 0 ? 0 : 1 + draw_.extent(total);
      std::int64_t last = 0;
      const Value groups = draw_.segments(shape[0], middle, last);
      const Value nested =
          b_.split(ragged_rows(last, last == 0 ? 0 : total, inner(shape), depth), groups);
      const auto reduce_row = [&](const Value& row) { return reduce_outer(row); };
      return map(
          nested, {1},
          [&](const Value& rows) {
            return reduce_outer(draw_.one_in(3) ? b_.concat(rows)
                                                : map(rows, {1}, reduce_row, true));
          },
          true);
    }
    return map(
        ragged_rows(shape[0], total, inner(shape), depth), {1},
        [&](const Value& row) { return reduce_outer(draw_.one_in(4) ? normalise(row) : row); },
        true);
  }

  /// Regular or ragged rows, with ranges inside them. Their pairs are about the work allowed.
  Value within_rows(const Shape& shape, int depth) {
    if (shape.size() > 1 || shape[0] == 0) return keyed(shape, depth);
    const std::int64_t total = 60 + draw_.below(30);
    const Value rows = draw_.one_in(4) ? make({shape[0], std::min(total, spare(shape))}, depth)
                                       : ragged_rows(shape[0], total, {}, depth);
    return b_.map({rows, make(shape, 0)}, [&](const Values& row) {
      const Value part = draw_.one_in(2) ? row[0] : part_of(draw_, row[0], row[1]);
      return Values{reduce_outer(draw_.one_in(4) ? normalise(part) : with_neighbours(draw_, part))};
    })[0];
  }

  Value ragged_map(const Shape& shape, int depth) {
    const Value rows = ragged_rows(1 + draw_.extent(shape[0] + 3), shape[0], inner(shape), depth);
    return b_.concat(map(
        rows, {1}, [&](const Value& row) { return draw_.one_in(4) ? row : normalise(row); }, true));
  }

  Value keyed(const Shape& shape, int depth) {
    const std::int64_t count = shape[0] == 0 ? 0 : draw_.extent(spare(inner(shape)));
    const std::int64_t used =
        draw_.one_in(5) ? 1 : std::max<std::int64_t>(shape[0], 1) + overshoot(30);
    const Value keys = draw_.wrapped(make({count}, depth), used);
    const Value bins = draw_.size(shape[0]);
    const Value initial = make(draw_.one_in(2) ? Shape() : shape, 0);
    return draw_.reduction(make(with_outer(count, inner(shape)), depth), [&](const Values& items,
                                                                             const Monoid& monoid) {
      return b_.reduce_by_index(keys, items, bins, monoid, monoid.commutative && draw_.one_in(3),
                                monoid.finish ? Values() : Values{initial, initial});
    });
  }

  RandomSource draw_;
  dynamic::Builder& b_;
  std::int64_t room_;
  std::vector<Known> known_;
  bool has_bad_index_ = false;
  std::vector<bool> long_passes_;
};

}  // namespace

RandomProgram random_program(std::uint64_t seed, std::int64_t work) {
  try {
    return Generator(seed, work).run(seed % 2 == 1);
  } catch (const Error& error) {
    // A rare draw puts a concat where the language takes none.
    if (!std::string_view(error.what()).starts_with("concat: its result has to be stored")) throw;
    return random_program(~seed - 1, work);
  }
}

}  // namespace segfold::test

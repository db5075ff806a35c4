// The built-in monoids and named reductions, written in the language. Back ends know none of them.
#include <utility>

#include "ir/fail.hpp"
#include "ir/library/parts.hpp"
#include "ir/primitives.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;

Value identity_of(const Math& m, Primitive primitive, Type type) {
  switch (primitive) {
    case multiply: return m.number(type, 1);
    case minimum: return m.number(type, infinity);
    case maximum: return m.number(type, type == Type::boolean ? 0 : -infinity);
    case bit_and: return m(bit_not, m.number(type, 0));
    default: return m.number(type, 0);
  }
}

Part operator_part(const Math& m, Primitive primitive, Type result) {
  const Type state = computed_as(result);
  Monoid monoid{{identity_of(m, primitive, state)}, {}, true};
  monoid.combine = [=](const Values& a, const Values& b) {
    return Values{m(primitive, a[0], b[0])};
  };
  monoid.prepare = casts_to(m, state);
  monoid.finish = [=](const Values& x, const Value&) { return Values{m.to(result, x[0])}; };
  monoid.finish_from = [=](const Values& initial, const Values& x) {
    return Values{m.to(result, m(primitive, m.to(state, initial[0]), x[0]))};
  };
  return {monoid};
}

/// The state is the best value and its index. The identity's index, -1, is the last when compared
/// without sign, so it loses every tie.
Part arg_part(const Math& m, Primitive extreme, Type element) {
  const Type type = computed_as(element);

  Monoid monoid{{identity_of(m, extreme, type), m.number(Type::i64, -1)}, {}, true};
  monoid.prepare = casts_to(m, type);
  monoid.combine = [=](const Values& a, const Values& b) {
    const Value earlier = m(less, m.to(Type::u64, b[1]), m.to(Type::u64, a[1]));
    const Value wins_tie = m(bit_and, earlier, m(bit_not, beats(m, extreme, a[0], b[0])));
    const Value right = m(bit_or, beats(m, extreme, b[0], a[0]), wins_tie);
    return Values{m(Primitive::select, right, b[0], a[0]), m(Primitive::select, right, b[1], a[1])};
  };
  monoid.fold.emplace();
  monoid.fold->start = [=](const Values& x) { return Values{x[0], m.number(Type::i32, 0)}; };
  // Taking the extreme, rather than selecting it, keeps the comparison off the chain of steps.
  monoid.fold->step = [=](const Values& local, const Values& x, const Value& offset) {
    return Values{m(extreme, local[0], x[0]),
                  m(Primitive::select, beats(m, extreme, x[0], local[0]), offset, local[1])};
  };
  monoid.fold->close = [=](const Values& local, const Value&, const Value& first) {
    return Values{local[0], m(add, first, m.to(Type::i64, local[1]))};
  };
  monoid.finish = [](const Values& state, const Value&) { return Values{state[1]}; };
  return {monoid, 2};
}

/// A byte's rank and its offset fit in one word, whose maximum then decides both.
Part byte_arg_part(const Math& m, Primitive extreme, Type element) {
  constexpr int offset_bits = std::bit_width(unsigned{ChunkFold::max_offset});
  const Value shift = m.number(Type::u32, offset_bits);
  const Value last = m.number(Type::u32, ChunkFold::max_offset);
  const int flip = (is_signed(element) ? 0x80 : 0) ^ (extreme == minimum ? 0xff : 0);
  const auto word = [=](const Value& rank, const Value& offset) {
    return m(bit_or, m(shift_left, m.to(Type::u32, rank), shift),
             m(subtract, last, m.to(Type::u32, offset)));
  };

  Monoid monoid = arg_part(m, maximum, Type::u32).monoid;
  monoid.prepare = [=](const Values& x) {
    return Values{m(bit_xor, m.to(Type::u8, x[0]), m.number(Type::u8, flip))};
  };
  monoid.fold->start = [=](const Values& x) { return Values{word(x[0], m.number(Type::i32, 0))}; };
  monoid.fold->step = [=](const Values& local, const Values& x, const Value& offset) {
    return Values{m(maximum, local[0], word(x[0], offset))};
  };
  monoid.fold->close = [=](const Values& local, const Value&, const Value& first) {
    const Value offset = m(bit_and, m(bit_not, local[0]), last);
    return Values{m(shift_right, local[0], shift), m(add, first, m.to(Type::i64, offset))};
  };
  return {monoid};
}

/// The state is the largest value, and the sum of exponentials scaled by it.
Part logsumexp_part(const Math& m, Type element) {
  const Type type = computed_as(real(element));
  const Value one = m.number(type, 1);
  const auto merge = [=](const Values& a, const Values& b) {
    const Value rises = m(less, a[0], b[0]);
    // Equal infinities would subtract to NaN.
    const Value gap =
        m(Primitive::select, m(equal, a[0], b[0]), m.number(type, 0), m(subtract, a[0], b[0]));
    const Value scale = m(exp, m(negate, m(abs, gap)));
    return Values{m(Primitive::select, rises, b[0], a[0]),
                  m(fma, m(Primitive::select, rises, a[1], b[1]), scale,
                    m(Primitive::select, rises, b[1], a[1]))};
  };

  Monoid monoid{{m.number(type, -infinity), m.number(type, 0)}, merge, true, true};
  monoid.prepare = casts_to(m, type);
  monoid.fold = ChunkFold{[=](const Values& x) {
                            return Values{x[0], one};
                          },
                          [=](const Values& local, const Values& x, const Value&) {
                            return merge(local, {x[0], one});
                          },
                          [](const Values& local, const Value&, const Value&) { return local; }};
  monoid.finish = [=](const Values& state, const Value&) {
    return Values{m.to(real(element), m(add, state[0], m(log, state[1])))};
  };
  return {monoid, 2};
}

Part named_part(const Math& m, Reduction reduction, Type element) {
  const auto arg = size_of(element) == 1 ? byte_arg_part : arg_part;
  switch (reduction) {
    case Reduction::sum: return sum_part(m, element);
    case Reduction::reproducible_sum: return reproducible_sum_part(m, element);
    case Reduction::product:
      return is_float(element) ? float_product_part(m, element)
                               : operator_part(m, multiply, result_type(reduction, element));
    case Reduction::min: return operator_part(m, minimum, element);
    case Reduction::max: return operator_part(m, maximum, element);
    case Reduction::argmin: return arg(m, minimum, element);
    case Reduction::argmax: return arg(m, maximum, element);
    case Reduction::mean: return mean_part(m, element);
    case Reduction::variance: return variance_part(m, element);
    case Reduction::logsumexp: return logsumexp_part(m, element);
    case Reduction::any: return operator_part(m, bit_or, Type::boolean);
    case Reduction::all: return operator_part(m, bit_and, Type::boolean);
    case Reduction::median: break;
  }
  fail("monoid: unknown reduction");
}

/// Hands out consecutive runs of a list of values.
class Reader {
 public:
  explicit Reader(const Values& values) : next_(values.begin()) {}
  Values take(std::size_t count) {
    const auto first = std::exchange(next_, next_ + static_cast<std::ptrdiff_t>(count));
    return {first, next_};
  }

 private:
  Values::const_iterator next_;
};

/// Runs the parts side by side, one per component of the element.
template <class MakePart>
Monoid side_by_side(const std::vector<Type>& types, MakePart make_part) {
  if (types.empty()) fail("monoid: it needs at least one component");
  const auto parts = std::make_shared<std::vector<Part>>();
  Monoid whole{{}, {}, true, true};
  bool folds = false;
  for (const Type type : types) {
    const Monoid& monoid = parts->emplace_back(make_part(type)).monoid;
    whole.identity.insert(whole.identity.end(), monoid.identity.begin(), monoid.identity.end());
    whole.widens &= monoid.widens;
    folds |= monoid.fold.has_value();
  }
  const auto each = [parts](const Values& first, const Values& second, auto function) {
    Reader a(first);
    Reader b(second);
    Values all;
    for (const Part& part : *parts) {
      const Values some = function(part.monoid, part.monoid.identity.size(), part.local_size, a, b);
      all.insert(all.end(), some.begin(), some.end());
    }
    return all;
  };

  whole.prepare = [=](const Values& x) {
    for (std::size_t component = 0; component < std::max(x.size(), types.size()); ++component) {
      if (x.size() != types.size() || x[component].type() != types[component]) {
        fail("monoid: it was made for other element types than it is given");
      }
    }
    return each(x, {},
                [](auto& part, auto, auto, auto& a, auto&) { return part.prepare(a.take(1)); });
  };
  whole.combine = [=](const Values& x, const Values& y) {
    return each(x, y, [](auto& part, auto state, auto, auto& a, auto& b) {
      return part.combine(a.take(state), b.take(state));
    });
  };
  whole.finish = [=](const Values& x, const Value& count) {
    return each(x, {}, [&](auto& part, auto state, auto, auto& a, auto&) {
      return part.finish(a.take(state), count);
    });
  };
  if (parts->front().monoid.finish_from) {
    whole.finish_from = [=](const Values& x, const Values& y) {
      return each(x, y, [](auto& part, auto state, auto, auto& a, auto& b) {
        return part.finish_from(a.take(1), b.take(state));
      });
    };
  }
  if (!folds) return whole;

  whole.fold =
      ChunkFold{[=](const Values& x) {
                  return each(x, {}, [](auto& part, auto, auto, auto& a, auto&) {
                    return part.fold ? part.fold->start(a.take(1)) : a.take(1);
                  });
                },
                [=](const Values& x, const Values& y, const Value& offset) {
                  return each(x, y, [&](auto& part, auto, auto local, auto& a, auto& b) {
                    return part.fold ? part.fold->step(a.take(local), b.take(1), offset)
                                     : part.combine(a.take(1), b.take(1));
                  });
                },
                [=](const Values& x, const Value& count, const Value& first) {
                  return each(x, {}, [&](auto& part, auto, auto local, auto& a, auto&) {
                    return part.fold ? part.fold->close(a.take(local), count, first) : a.take(1);
                  });
                }};
  return whole;
}

}  // namespace

Part sum_part(const Math& m, Type element) {
  const Type result = result_type(Reduction::sum, element);
  Part part = operator_part(m, add, result);
  if (!is_float(element) && size_of(element) <= 2) {
    part.monoid.prepare = casts_to(m, Type::i32);
    part.monoid.fold = ChunkFold{std::identity(),
                                 [=](const Values& local, const Values& x, const Value&) {
                                   return Values{m(add, local[0], x[0])};
                                 },
                                 [=](const Values& local, const Value&, const Value&) {
                                   return Values{m.to(result, local[0])};
                                 }};
  }
  return part;
}

Monoid Builder::monoid(Primitive primitive, const std::vector<Type>& types) {
  if (!ir::is_operator(primitive)) {
    fail("monoid: use add, multiply, minimum, maximum or a bit operation");
  }
  return side_by_side(types,
                      [&](Type type) { return operator_part(Math(*this), primitive, type); });
}

Monoid Builder::monoid(Reduction reduction, const std::vector<Type>& types) {
  if (reduction == Reduction::median) return quantile(constant(Literal::of(0.5)));
  return side_by_side(types, [&](Type type) { return named_part(Math(*this), reduction, type); });
}

}  // namespace segfold::dynamic

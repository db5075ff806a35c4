// `sort`, `argsort`, `top_k` and quantiles.
#include "ir/library/order.hpp"

#include <algorithm>
#include <numeric>

#include "ir/fail.hpp"
#include "ir/library/scalar_code.hpp"

namespace segfold {
namespace ir {
namespace {

using dynamic::Math;
using dynamic::Value;
using enum Primitive;

int bits_of(Type type) { return 8 * size_of(type); }

Type unsigned_like(Type type) {
  return Type(int(Type::u8) + std::bit_width(unsigned(size_of(type))) - 1);
}

Value sign_of(const Math& m, Type type) {
  return m.integer(unsigned_like(type), std::int64_t(std::uint64_t{1} << (bits_of(type) - 1)));
}

/// An unsigned integer of the same size that orders as `x` does.
Value ordinal(const Math& m, const Value& x) {
  const Type type = unsigned_like(x.type());
  const Value sign = sign_of(m, type);
  if (!is_float(x.type()))
    return is_signed(x.type()) ? m(bit_xor, m.to(type, x), sign) : m.to(type, x);
  const Value bits = m.bits_as(type, x);
  const Value size = m(bit_and, bits, m(bit_not, sign));
  const Value number =
      m(Primitive::select, m(less, bits, sign), m(add, sign, size), m(subtract, sign, size));
  return m(Primitive::select, m(equal, x, x), number, m.integer(type, -1));
}

/// The line from `a` to `b`, at `t`. It cannot overflow, and halfway it rounds once.
Value between(const Math& m, const Value& a, const Value& b, const Value& t) {
  const Value mixed = m(fma, t, b, m(multiply, m(subtract, m.number(Type::f64, 1), t), a));
  const Value stays = m(bit_or, m(equal, t, m.number(Type::f64, 0)), m(equal, a, b));
  return m(Primitive::select, stays, a, m(minimum, m(maximum, mixed, a), b));
}

Value interpolate(const Math& m, const Value& a, const Value& b, const Value& t) {
  const Type type = a.type();
  const auto wide = [&](const Value& x) { return m.to(Type::f64, x); };
  if (is_float(type) || size_of(type) < 8) return between(m, wide(a), wide(b), t);
  // The bits that a double cannot hold go by themselves.
  const auto rest = [&](const Value& x) {
    return m(Primitive::select, m(less, m(abs, wide(x)), m.number(Type::f64, 0x1p53)),
             m.integer(type, 0), m(bit_and, x, m.integer(type, 0xfff)));
  };
  return m(add, between(m, wide(m(subtract, a, rest(a))), wide(m(subtract, b, rest(b))), t),
           m(fma, t, m(subtract, wide(rest(b)), wide(rest(a))), wide(rest(a))));
}

/// Calls `body` on each line of the arrays along the axis. Those that it returns take their place.
Ids along(const Tracer& tracer, const dynamic::Values& arrays, int axis,
          const Tracer::Function& body) {
  const Ids all = tracer.arrays(arrays);
  for (const Value& array : arrays) {
    if (array.rank() == arrays[0].rank()) continue;
    fail("{}: the arrays have ranks {} and {}. To move rows, index them by an argsort",
         tracer.operation(), arrays[0].rank(), array.rank());
  }
  const int depth = tracer.axis(axis, arrays[0].rank());
  std::vector<int> to_last(arrays[0].rank() - depth);
  std::iota(to_last.begin(), to_last.end(), 0);
  std::vector<int> back = to_last;
  std::rotate(to_last.begin(), to_last.begin() + 1, to_last.end());
  std::rotate(back.begin(), back.end() - 1, back.end());
  return tracer.map(all, depth, [&](Ids rows) {
    for (Id& row : rows) row = tracer.transpose(row, to_last);
    rows = tracer.map(rows, int(back.size()) - 1,
                      [&](const Ids& lines) { return body(tracer.in_step(lines, 1)); });
    for (Id& row : rows) row = tracer.transpose(row, back);
    return rows;
  });
}

/// The first `count` places of an order: the elements of the arrays, then their positions.
Ids first_of(const Order& order, const Ids& arrays, Id count) {
  return order.tracer.tabulate({count}, [&](const Ids& place) {
    Ids items;
    for (const Id array : arrays) items.push_back(order.element(array, place[0]));
    items.push_back(order.position(place[0]));
    return items;
  });
}

Ids sort_along(const Tracer& tracer, const dynamic::Values& arrays, bool descending, int axis) {
  return along(tracer, arrays, axis, [&](const Ids& lines) {
    return first_of(Order(tracer, lines, descending), lines, tracer.program().shape(lines[0])[0]);
  });
}

}  // namespace

std::vector<PackedKey> PackedKey::of(const Tracer& tracer, const Ids& arrays) {
  const Program& program = tracer.program();
  const Math m(tracer.builder());
  std::vector<PackedKey> keys;
  std::vector<int> bits;
  for (const Id array : arrays) {
    if (keys.empty() || bits.back() + bits_of(program[array].type) > 64) {
      keys.emplace_back();
      bits.push_back(0);
    }
    keys.back().members.push_back(array);
    bits.back() += bits_of(program[array].type);
  }
  for (std::size_t number = 0; PackedKey & key : keys) {
    const Type type = bits[number++] <= 32 ? Type::i32 : Type::i64;
    key.words = key.members[0];
    if (key.members.size() == 1 && program[key.words].type == type) continue;
    key.words = tracer.elementwise(key.members, [&](const Ids& members) {
      Value word = m.to(type, ordinal(m, tracer.wrap(members[0])));
      for (const Value& member : tracer.wrap(Ids(members.begin() + 1, members.end()))) {
        word = m(bit_or, m(shift_left, word, m.integer(type, bits_of(member.type()))),
                 m.to(type, ordinal(m, member)));
      }
      return tracer.value(m(bit_xor, word, m.to(type, sign_of(m, type))));
    });
  }
  return keys;
}

Id PackedKey::unpack(const Tracer& tracer, Id word, std::size_t member) const {
  const Program& program = tracer.program();
  const Type type = program[members[member]].type;
  const Type whole = program[words].type;
  if (words == members[0]) return word;
  const Math m(tracer.builder());
  int below = 0;
  while (++member < members.size()) below += bits_of(program[members[member]].type);
  const Value all = m(bit_xor, m.to(unsigned_like(whole), tracer.wrap(word)), sign_of(m, whole));
  const Value own = m.to(unsigned_like(type), m(shift_right, all, m.integer(all.type(), below)));
  return tracer.value(m.to(type, is_signed(type) ? m(bit_xor, own, sign_of(m, type)) : own));
}

Order::Order(const Tracer& owner, const Ids& keys, bool descending, Id limit) : tracer(owner) {
  Program& program = tracer.program();
  Ids words = keys;
  if (keys.size() > 1 || program[keys[0]].type == Type::boolean) {
    words.clear();
    for (const PackedKey& key : PackedKey::of(tracer, keys)) words.push_back(key.words);
  }
  // The least significant word comes first.
  for (std::size_t left = words.size(); left-- > 0;) {
    Ids operands{words[left]};
    if (sort != no_node) {
      const Ids moved = first_of(*this, operands, program.shape(keys[0])[0]);
      operands = {moved[0]};
      earlier = moved[1];
    }
    if (left == 0 && limit != no_node) operands.push_back(limit);
    sort = program.add({Op::sort, Type::record, operands, descending ? 1U : 0U});
  }
}

Id Order::position(Id place) const {
  const Id own = tracer.program().add({Op::sorted, Type::i64, {sort, place}, 1});
  return earlier == no_node ? own : tracer.at(earlier, own);
}

Id Order::element(Id array, Id place) const {
  Program& program = tracer.program();
  return array == program[sort].operands[0]
             ? program.add({Op::sorted, program[array].type, {sort, place}})
             : tracer.at(array, position(place));
}

Id quantile_of(const Tracer& tracer, Id array, Id fraction) {
  const Program& program = tracer.program();
  const Math m(tracer.builder());
  const Type type = program[array].type;
  if (type == Type::boolean) array = tracer.value(m.to(Type::u8, tracer.wrap(array)));
  const Value q = m.to(Type::f64, tracer.wrap(fraction));
  const Value one = m.integer(Type::i64, 1);
  Value length = tracer.wrap(program.shape(array)[0]);
  if (const Node& node = program[tracer.value(q)]; node.op != Op::constant) {
    const Value is_valid = m(bit_and, m(less_equal, m.number(Type::f64, 0), q),
                             m(less_equal, q, m.number(Type::f64, 1)));
    length = tracer.wrap(tracer.guarded(tracer.value(length), tracer.value(is_valid)));
  } else if (const auto value = std::bit_cast<double>(node.immediate);
             !(value >= 0 && value <= 1)) {
    fail("quantile: the fraction {} is out of range. It must lie from 0 to 1", value);
  }
  const Value last = m(subtract, length, one);
  const Value rank = m(multiply, q, m.to(Type::f64, last));
  const Value lower = m.to(Type::i64, rank);

  // One whole sort serves fractions that vary.
  const bool selects = program.graph().free(fraction).empty();
  const Order order(tracer, {array}, false, selects ? tracer.value(q) : no_node);
  const auto at = [&](const Value& place) {
    return tracer.wrap(order.element(array, tracer.value(place)));
  };
  const Value a = at(selects ? m.integer(Type::i64, 0) : lower);
  const Value b = at(selects ? one : m(minimum, m(add, lower, one), last));
  const Value greatest = !is_float(type) ? b : at(selects ? m.integer(Type::i64, 2) : last);
  const Value result =
      m(add, interpolate(m, a, b, m(subtract, rank, m(floor, rank))), m.number(Type::f64, 0));
  const Value nan = m.number(Type::f64, std::numeric_limits<double>::quiet_NaN());
  const Value answer = m(Primitive::select, m(equal, greatest, greatest), result, nan);
  return tracer.value(
      m.to(dynamic::real(type), m(Primitive::select, m(less, length, one), nan, answer)));
}

}  // namespace ir

namespace dynamic {

Values Builder::sort(const Values& arrays, bool descending, int axis) {
  const ir::Tracer tracer(*this, "sort");
  ir::Ids all = ir::sort_along(tracer, arrays, descending, axis);
  all.pop_back();
  return tracer.wrap(all);
}

Value Builder::argsort(const Values& keys, bool descending, int axis) {
  const ir::Tracer tracer(*this, "argsort");
  return tracer.wrap(ir::sort_along(tracer, keys, descending, axis).back());
}

Values Builder::top_k(const Values& arrays, const Value& k, int axis) {
  const ir::Tracer tracer(*this, "top_k");
  const ir::Id most = tracer.count(k);
  const ir::Id limit = program_->is_on_host(most) ? most : ir::no_node;
  return tracer.wrap(ir::along(tracer, arrays, axis, [&](const ir::Ids& lines) {
    return ir::first_of(ir::Order(tracer, lines, true, limit), lines,
                        tracer.apply(Primitive::minimum, {program_->shape(lines[0])[0], most}));
  }));
}

Monoid Builder::quantile(const Value& fraction) {
  if (fraction.rank() != 0) fail("quantile takes one fraction. Use map for several");
  Monoid monoid;
  monoid.of_whole = [builder = *this, fraction](Values arrays) {
    const ir::Tracer tracer(builder, "quantile");
    for (Value& array : arrays)
      array = tracer.wrap(ir::quantile_of(tracer, tracer.array(array), tracer.value(fraction)));
    return arrays;
  };
  return monoid;
}

}  // namespace dynamic
}  // namespace segfold

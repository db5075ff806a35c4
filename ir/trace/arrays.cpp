// The builder: arrays as functions of their indices. Nothing here copies.
#include <algorithm>
#include <map>
#include <optional>

#include "ir/fail.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;

namespace {

/// An index as a sum of device values times host values. The key `no_node` stands for 1.
using Terms = std::map<Id, Id>;

void add_terms(const Tracer& tracer, Id index, Id factor, int depth, Terms& terms) {
  const ir::Program& program = tracer.program();
  const ir::Node& node = program[index];
  const auto times = [&](Id a, Id b) {
    return a == tracer.size(1) ? b : tracer.apply(Primitive::multiply, {a, b});
  };
  const bool opens = depth > 0 && !program.is_on_host(index);
  if (opens && (node.is(Primitive::add) || node.is(Primitive::subtract))) {
    add_terms(tracer, node.operands[0], factor, depth - 1, terms);
    add_terms(tracer, node.operands[1],
              node.is(Primitive::add) ? factor : times(factor, tracer.size(-1)), depth - 1, terms);
    return;
  }
  for (int side = 0; side < 2 && opens && node.is(Primitive::multiply); ++side) {
    if (program.is_on_host(node.operands[side])) {
      return add_terms(tracer, node.operands[1 - side], times(factor, node.operands[side]),
                       depth - 1, terms);
    }
  }
  const bool on_host = program.is_on_host(index);
  const Id term = on_host ? times(factor, index) : factor;
  const auto [entry, is_new] = terms.try_emplace(on_host ? ir::no_node : index, term);
  if (!is_new) entry->second = tracer.apply(Primitive::add, {entry->second, term});
}

/// `end - begin`, if the host can know it: the width of a sliding window, say.
std::optional<Id> width_on_host(const Tracer& tracer, Id begin, Id end) {
  constexpr int depth = 6;
  Terms from{{ir::no_node, tracer.size(0)}};
  Terms to = from;
  add_terms(tracer, begin, tracer.size(1), depth, from);
  add_terms(tracer, end, tracer.size(1), depth, to);
  const Id width = tracer.apply(Primitive::subtract, {to[ir::no_node], from[ir::no_node]});
  to[ir::no_node] = from[ir::no_node];
  return from == to ? std::optional(width) : std::nullopt;
}

Id gather_one(const Tracer& tracer, Id array, Id index) {
  ir::Program& program = tracer.program();
  const ir::Node& items = program[array];
  if (items.op == Op::stack && program[index].op == Op::constant &&
      program[index].immediate < items.operands.size()) {
    return items.operands[program[index].immediate];
  }
  return tracer.checked({Op::gather, items.type, {array, index}});
}

Id slice_outer(const Tracer& tracer, Id array, Id begin, Id end) {
  using enum Primitive;
  const ir::Program& program = tracer.program();
  const Id length = program.shape(array)[0];
  const Id zero = tracer.size(0);
  const bool on_host =
      program.is_on_host(begin) && program.is_on_host(end) && program.is_on_host(length);
  if (on_host) tracer.require(ir::Requirement::Kind::slice_in_range, {begin, end, length});

  const std::optional<Id> width = width_on_host(tracer, begin, end);
  Id extent = tracer.apply(maximum, {width.value_or(tracer.apply(subtract, {end, begin})), zero});
  if (!width) {
    const Id starts = tracer.apply(less_equal, {zero, tracer.apply(minimum, {begin, end})});
    const Id stops = tracer.apply(less_equal, {tracer.apply(maximum, {begin, end}), length});
    extent = tracer.guarded(extent, tracer.apply(bit_and, {starts, stops}));
  }
  return tracer.tabulate({extent}, [&](const Ids& index) {
    const Id shifted = tracer.apply(add, {begin, index[0]});
    return Ids{width && !on_host ? gather_one(tracer, array, shifted) : tracer.at(array, shifted)};
  })[0];
}

}  // namespace

Value Builder::iota(const Value& count) {
  const Tracer tracer(*this, "iota");
  return tracer.wrap(tracer.tabulate({tracer.count(count)}, std::identity())[0]);
}

Value Builder::length(const Value& array, int axis) {
  const Tracer tracer(*this, "length");
  if ((*program_)[Access::node(*this, array)].op == Op::ragged) {
    return tracer.wrap(program_->segment_count(tracer.segments(array)));
  }
  const Id extent = program_->shape(tracer.array(array))[tracer.axis(axis, array.rank())];
  if ((*program_)[extent].op == Op::ragged) {
    fail("length: the rows are ragged. Use map to take the length of each");
  }
  return tracer.wrap(extent);
}

Value Builder::gather(const Value& array, const Value& index) {
  if (index.type() == Type::boolean && index.rank() > 0) return filter({array}, index)[0];
  const Tracer tracer(*this, "gather");
  const Id source = tracer.array(array);
  return tracer.wrap(tracer.elementwise({tracer.value(index)}, [&](const Ids& one) {
    return gather_one(tracer, source, tracer.integer(tracer.wrap(one[0])));
  }));
}

Value Builder::slice(const Value& array, const Value& begin, const Value& end, int axis) {
  const Tracer tracer(*this, "slice");
  const Id source = tracer.array(array);
  return tracer.wrap(tracer.map({source}, tracer.axis(axis, array.rank()), [&](const Ids& rows) {
    return Ids{slice_outer(tracer, rows[0], tracer.integer(begin), tracer.integer(end))};
  })[0]);
}

Value Builder::transpose(const Value& array, const std::vector<int>& permutation) {
  const Tracer tracer(*this, "transpose");
  return tracer.wrap(tracer.transpose(tracer.array(array), permutation));
}

Value Builder::flatten(const Value& array) {
  const Tracer tracer(*this, "flatten");
  return tracer.wrap(tracer.flatten(tracer.array(array)));
}

Value Builder::concat(const Value& rows) {
  const Tracer tracer(*this, "concat");
  return tracer.wrap(tracer.flatten(tracer.array(rows)));
}

Value Builder::stack(const Values& items) {
  const Tracer tracer(*this, "stack");
  const Ids ids = tracer.values(items);
  ir::Node stack{Op::stack, ids.empty() ? Type::i64 : items[0].type(), ids};
  ir::verify(*program_, stack);
  stack.operands = tracer.in_step(ids, items[0].rank());
  return tracer.wrap(program_->add(stack));
}

Value Builder::broadcast(const Value& value, const Value& count, int axis) {
  const Tracer tracer(*this, "broadcast");
  const int depth = tracer.axis(axis, value.rank() + 1);
  return tracer.wrap(tracer.map({tracer.value(value)}, depth, [&](const Ids& part) {
    return tracer.tabulate({tracer.count(count)}, [&](const Ids&) { return part; });
  })[0]);
}

Values Builder::repeat_scalars(Values values, int rank) {
  const auto found =
      std::ranges::find_if(values, [&](const Value& value) { return value.rank() >= rank; });
  if (found == values.end()) return values;
  for (Value& value : values) {
    if (value.rank() > 0) continue;
    for (int axis = 0; axis < rank; ++axis) value = broadcast(value, length(*found, axis), axis);
  }
  return values;
}

Values Builder::filter(const Values& arrays, const Value& mask, int axis) {
  const Tracer tracer(*this, "filter");
  const Ids sources = tracer.arrays(arrays);
  Id keeps = tracer.value(mask);
  if (mask.type() != Type::boolean || mask.rank() != 1) {
    fail("filter: the mask must be bool of rank 1, not {} of rank {}", name_of(mask.type()),
         mask.rank());
  }
  const auto depth = [&](Id source) { return tracer.axis(axis, program_->rank(source)); };
  Id length = program_->shape(keeps)[0];
  for (const Id source : sources) {
    length = tracer.unify(length, program_->shape(source)[depth(source)]);
  }
  // The mask carries a check that is left to the device. Otherwise it stays as it is, so that all
  // that it filters have one length.
  if (!program_->is_on_host(length) && length != program_->shape(keeps)[0]) {
    keeps = tracer.tabulate({length}, [&](const Ids& at) { return Ids{tracer.at(keeps, at)}; })[0];
  }
  const Id count = program_->add({Op::filter_extent, Type::i64, {keeps}});
  Ids kept;
  for (const Id source : sources) {
    kept.push_back(tracer.map({source}, depth(source), [&](const Ids& row) {
      return tracer.tabulate({count}, [&](const Ids& index) {
        return Ids{
            tracer.at(row[0], program_->add({Op::filter_index, Type::i64, {keeps, index[0]}}))};
      });
    })[0]);
  }
  return tracer.wrap(kept);
}

Value Builder::segments_from_lengths(const Value& lengths) {
  const Tracer tracer(*this, "segments_from_lengths");
  return tracer.wrap(tracer.segments_from_lengths(tracer.array(lengths)));
}

Value Builder::split(const Value& array, const Value& segments) {
  const Tracer tracer(*this, "split");
  return tracer.wrap(tracer.split(tracer.array(array), tracer.segments(segments)));
}

Values Builder::map(const Values& arrays, const Function& function) {
  const Tracer tracer(*this, "map");
  return tracer.wrap(tracer.map(tracer.arrays(arrays), 1, [&](const Ids& rows) {
    return tracer.values(function(tracer.wrap(rows)));
  }));
}

}  // namespace segfold::dynamic

// Arrays that are other arrays at other indices: `reverse`, `append`, `reshape` and `scatter`.
#include <algorithm>

#include "ir/fail.hpp"
#include "ir/trace/folding.hpp"

namespace segfold::dynamic {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;
using enum Primitive;

namespace {

/// `a` where `condition` holds, else `b`, as the item at `place` of a new array. `a` may be a
/// scalar for all of `b`. Ragged items keep their lengths, and any others must agree.
Id either(const Tracer& tracer, Id place, Id condition, Id a, Id b) {
  const ir::Program& program = tracer.program();
  if (program.rank(b) == 0) return tracer.apply(Primitive::select, {condition, a, b});
  const bool repeats = program.rank(a) == 0;
  const Id second = program.shape(b)[0];
  const Id first = repeats ? second : program.shape(a)[0];
  const auto varies = [&](Id extent) { return ir::contains(program.graph().free(extent), place); };
  const Id extent = first != second && (varies(first) || varies(second))
                        ? tracer.apply(Primitive::select, {condition, first, second})
                        : tracer.unify(first, second);
  return tracer.tabulate({extent}, [&](const Ids& index) {
    return Ids{
        either(tracer, place, condition, repeats ? a : tracer.at(a, index), tracer.at(b, index))};
  })[0];
}

}  // namespace

Value Builder::reverse(const Value& array, int axis) {
  const Tracer tracer(*this, "reverse");
  const Id source = tracer.array(array);
  return tracer.wrap(tracer.map({source}, tracer.axis(axis, array.rank()), [&](const Ids& rows) {
    const Id length = program_->shape(rows[0])[0];
    const Id last = tracer.apply(subtract, {length, tracer.size(1)});
    return tracer.tabulate({length}, [&](const Ids& index) {
      return Ids{tracer.at(rows[0], tracer.apply(subtract, {last, index[0]}))};
    });
  })[0]);
}

Value Builder::append(const Value& first, const Value& second, int axis) {
  const Tracer tracer(*this, "append");
  const Ids both = tracer.arrays({first, second});
  if (first.type() != second.type() || first.rank() != second.rank()) {
    fail("append: the arrays are {} of rank {} and {} of rank {}, and must be alike",
         name_of(first.type()), first.rank(), name_of(second.type()), second.rank());
  }
  return tracer.wrap(tracer.map(both, tracer.axis(axis, first.rank()), [&](const Ids& rows) {
    const Id seam = program_->shape(rows[0])[0];
    const Id length = tracer.apply(add, {seam, program_->shape(rows[1])[0]});
    return tracer.tabulate({length}, [&](const Ids& index) {
      return Ids{either(tracer, index[0], tracer.apply(less, {index[0], seam}),
                        tracer.at(rows[0], index),
                        tracer.at(rows[1], tracer.apply(subtract, {index[0], seam})))};
    });
  })[0]);
}

Value Builder::reshape(const Value& array, const Values& extents) {
  const Tracer tracer(*this, "reshape");
  if (extents.empty()) fail("reshape needs at least one extent");
  Id flat = tracer.array(array);
  while (program_->rank(flat) > 1) flat = tracer.flatten(flat);
  const Id length = program_->shape(flat)[0];

  const Id open = tracer.size(-1);
  Ids shape;
  for (const Value& extent : extents) {
    shape.push_back(tracer.integer(extent) == open ? open : tracer.count(extent));
  }
  if (std::ranges::count(shape, open) > 1) fail("reshape: only one extent may be -1");
  const auto product = [&] {
    Id all = tracer.size(1);
    for (const Id extent : shape) {
      if (extent != open) all = program_->add({Op::flat_extent, Type::i64, {all, extent}});
    }
    return all;
  };
  std::ranges::replace(shape, open, tracer.apply(divide, {length, product()}));
  if (program_->is_on_host(length) && program_->is_on_host(product())) {
    tracer.unify(length, product());
    // Lowering walks a flattened array by its own axes, with no division.
    if (shape.size() == 1) return tracer.wrap(flat);
  } else {
    shape[0] = tracer.guarded(shape[0], tracer.apply(equal, {length, product()}));
  }

  return tracer.wrap(tracer.tabulate(shape, [&](const Ids& indices) {
    Id position = indices[0];
    for (std::size_t axis = 1; axis < shape.size(); ++axis) {
      position =
          tracer.apply(add, {tracer.apply(multiply, {position, shape[axis]}), indices[axis]});
    }
    return Ids{tracer.at(flat, position)};
  })[0]);
}

// Each place finds the last position that names it, so nothing is written twice, and the parts of a
// row or a tuple come from one position.
Values Builder::scatter(const Values& destination, const Value& indices, const Values& values,
                        bool any_order) {
  const Tracer tracer(*this, "scatter");
  const Ids targets = tracer.arrays(destination);
  const Ids sources = tracer.values(values);
  const auto fits = [](const Value& value, const Value& target) {
    return value.type() == target.type() && (value.rank() == 0 || value.rank() == target.rank());
  };
  if (!std::ranges::equal(values, destination, fits)) {
    fail(
        "scatter: the values must have the destination's types, and its rank unless they are "
        "scalars");
  }
  Ids in_step{tracer.array(indices)};
  for (const Id source : sources) {
    if (program_->rank(source) > 0) in_step.push_back(source);
  }
  const Ids positions = tracer.tabulate({tracer.common_extent(in_step, 0)}, std::identity());
  const Monoid last = monoid(maximum, {Type::i64});
  const Id winners = tracer.value(ir::reduce_keyed(*this, tracer, indices,
                                                   {tracer, tracer.wrap(positions), last, {}, 0},
                                                   tracer.common_extent(targets, 0), any_order)[0]);

  return tracer.wrap(tracer.tabulate({program_->shape(winners)[0]}, [&](const Ids& place) {
    const Id winner = tracer.at(winners, place);
    const Id is_named = tracer.apply(less_equal, {tracer.size(0), winner});
    Ids items;
    for (const Id source : sources) {
      const Id item = program_->rank(source) > 0 ? tracer.at(source, winner) : source;
      items.push_back(
          either(tracer, place[0], is_named, item, tracer.at(targets[items.size()], place)));
    }
    return items;
  }));
}

}  // namespace segfold::dynamic

#include "ir/trace/tracer.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/sizes.hpp"
#include "ir/trace/body.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

using dynamic::Access;
using enum dynamic::Primitive;

namespace {

/// Whether `row` is that segment of a parameter, and the extent may not count all its segments.
bool takes_some_rows(Program& program, Id row, Id index, Id extent) {
  if (program.rank(row) == 0) return false;
  const Node& length = program[program.shape(row)[0]];
  if (length.op != Op::segment_length || length.operands[1] != index ||
      lengths_of(program[length.operands[0]]) != no_node)
    return false;
  const Id count = program.segment_count(length.operands[0]);
  if (count == extent) return false;
  const Ids firsts = first_equals(program);
  return firsts[count] != firsts[extent];
}

}  // namespace

Tracer::Tracer(const dynamic::Builder& builder, std::string_view operation)
    : builder_(builder), program_(Access::program(builder)), operation_(operation) {}

Id Tracer::value(const dynamic::Value& value) const {
  const Id id = Access::node(builder_, value);
  if (program_[id].op == Op::ragged) fail("{}: Segments cannot be used as a value", operation_);
  return id;
}

Ids Tracer::values(const dynamic::Values& values) const {
  Ids ids;
  for (const dynamic::Value& item : values) ids.push_back(value(item));
  return ids;
}

Id Tracer::array(const dynamic::Value& value) const {
  const Id id = this->value(value);
  if (program_.rank(id) == 0) fail("{} needs an array, and was given a scalar", operation_);
  return id;
}

Ids Tracer::arrays(const dynamic::Values& values) const {
  if (values.empty()) fail("{} needs at least one array", operation_);
  Ids ids;
  for (const dynamic::Value& item : values) ids.push_back(array(item));
  return ids;
}

Id Tracer::integer(const dynamic::Value& value) const {
  const Id id = this->value(value);
  if (program_.rank(id) != 0 || !is_integer(program_[id].type)) {
    fail("{} needs an integer scalar, and was given {} of rank {}", operation_,
         name_of(program_[id].type), program_.rank(id));
  }
  return cast(id, Type::i64);
}

Id Tracer::count(const dynamic::Value& value) const {
  const Id id = integer(value);
  const Op op = program_[id].op;
  if (op == Op::extent || op == Op::segment_length || op == Op::guard || op == Op::filter_extent ||
      op == Op::segments_total)
    return id;
  if (!program_.is_on_host(id)) return guarded(id, apply(less_equal, {size(0), id}));
  require(Requirement::Kind::non_negative, {id});
  return id;
}

Id Tracer::segments(const dynamic::Value& value) const {
  const Id id = Access::node(builder_, value);
  if (program_[id].op != Op::ragged) fail("{} needs Segments, and was given a value", operation_);
  return id;
}

int Tracer::axis(int axis, int rank) const {
  if (axis < -rank || axis >= rank) {
    fail("{}: there is no axis {} in an array of rank {}", operation_, axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

dynamic::Value Tracer::wrap(Id id) const { return Access::value(builder_, id); }

dynamic::Values Tracer::wrap(const Ids& ids) const {
  dynamic::Values values;
  for (const Id id : ids) values.push_back(wrap(id));
  return values;
}

Id Tracer::constant(Literal literal) const {
  return program_.add({Op::constant, literal.type, {}, 0, literal.bits});
}

Id Tracer::variable(Type type) const {
  return program_.add({Op::variable, type, {}, program_.graph().size()});
}

Id Tracer::apply(Primitive primitive, Ids operands) const {
  const Type type = program_[operands.back()].type;
  const auto has_type = [&](Id id) { return program_[id].type == type; };
  if (class_of(type) == halves && primitive != Primitive::select &&
      std::all_of(operands.begin(), operands.end(), has_type)) {
    for (Id& operand : operands) operand = cast(operand, Type::f32);
    const Id wide = apply(primitive, operands);
    return is_comparison(primitive) ? wide : cast(wide, type);
  }
  if (type == Type::boolean && (primitive == minimum || primitive == maximum)) {
    primitive = primitive == minimum ? bit_and : bit_or;
  }
  const Id id = program_.add({Op::primitive, is_comparison(primitive) ? Type::boolean : type,
                              operands, static_cast<std::uint32_t>(primitive)});
  // Constant extents and indices are worth knowing while tracing.
  const auto folded =
      is_integer(type) ? fold_constants(program_.graph(), program_[id]) : std::nullopt;
  return folded ? constant(*folded) : id;
}

Id Tracer::cast(Id scalar, Type type) const {
  const Node& node = program_[scalar];
  const auto convert = [&](Primitive primitive, Id operand, Type to) {
    return program_.add({Op::primitive, to, {operand}, static_cast<std::uint32_t>(primitive)});
  };
  if (node.type == type) return scalar;
  if (node.op == Op::constant) {
    const DefaultFloatMode mode;
    const Literal literal{node.type, node.immediate};
    return constant(evaluate(Primitive::cast, type, {&literal, 1}));
  }
  if (class_of(node.type) == halves) return cast(convert(Primitive::cast, scalar, Type::f32), type);
  if (class_of(type) != halves || node.type == Type::f32) {
    return convert(Primitive::cast, scalar, type);
  }
  if (size_of(node.type) <= 2) return cast(cast(scalar, Type::f32), type);

  // Rounding to odd on the way through f32 keeps the second rounding from moving a tie.
  const Id exact = cast(scalar, Type::f64);
  const Id nearest = cast(exact, Type::f32);
  const Id rounded = cast(nearest, Type::f64);
  const Id overshot = apply(less, {apply(abs, {exact}), apply(abs, {rounded})});
  const Id truncated =
      apply(subtract, {convert(bit_cast, nearest, Type::u32), cast(overshot, Type::u32)});
  const Id odd = apply(bit_or, {truncated, cast(apply(not_equal, {exact, rounded}), Type::u32)});
  return cast(convert(bit_cast, odd, Type::f32), type);
}

Id Tracer::at(Id array, Id index) const {
  return program_.add({Op::at, program_[array].type, {array, index}});
}

Id Tracer::at(Id array, const Ids& indices) const {
  for (const Id index : indices) array = at(array, index);
  return array;
}

void Tracer::require(Requirement::Kind kind, std::vector<Id> values) const {
  Requirement requirement{kind, std::string(operation_), std::move(values)};
  std::vector<Size> constants;
  for (const Id id : requirement.values) {
    if (program_[id].op == Op::constant) constants.emplace_back(program_[id].immediate);
  }
  if (constants.size() == requirement.values.size()) return check(requirement, constants);
  program_.requirements.push_back(std::move(requirement));
}

Id Tracer::checked(Node node) const {
  const Id id = program_.add(std::move(node));
  program_.operations.try_emplace(id, operation_);
  return id;
}

Id Tracer::guarded(Id extent, Id condition) const {
  return checked(
      {Op::guard, Type::i64, {apply(Primitive::select, {condition, extent, size(0)}), condition}});
}

Id Tracer::unify(Id a, Id b) const {
  if (a == b) return a;
  if (program_[a].op == Op::ragged || program_[b].op == Op::ragged) {
    fail("{}: ragged rows go only with rows of the same Segments", operation_);
  }
  if (!program_.is_on_host(a) || !program_.is_on_host(b)) return guarded(a, apply(equal, {a, b}));
  require(Requirement::Kind::equal_extents, {a, b});
  // These tell lowering more than a plain extent does.
  const Op op = program_[b].op;
  return op == Op::flat_extent || op == Op::segments_total || op == Op::constant ? b : a;
}

Id Tracer::common_extent(const Ids& arrays, int axis) const {
  Id extent = program_.shape(arrays.front())[axis];
  for (const Id array : arrays) extent = unify(extent, program_.shape(array)[axis]);
  return extent;
}

Ids Tracer::in_step(const Ids& arrays, int depth) const {
  for (int axis = 0; axis < depth; ++axis) {
    const Id extent = common_extent(arrays, axis);
    if (!program_.is_on_host(extent) && extent != program_.shape(arrays[0])[axis])
      return map(arrays, depth, std::identity());
  }
  return arrays;
}

Ids Tracer::tabulate(const Ids& extents, const Function& body) const {
  Ids indices;
  for (const Id extent : extents) {
    if (program_[extent].op == Op::ragged) {
      fail("{}: the rows are ragged. Use map to work on each row, or concat them", operation_);
    }
    indices.push_back(variable(Type::i64));
  }
  TracedBody scope(program_, indices);
  Ids results = body(indices);
  scope.finish();
  for (Id& result : results) {
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      if (takes_some_rows(program_, result, indices[axis], extents[axis])) {
        // They get Segments of their own, which a length that is another node brings about.
        const Id length = guarded(program_.shape(result)[0], constant(Literal::of(true)));
        result = tabulate({length}, [&](const Ids& index) { return Ids{at(result, index)}; })[0];
      }
      result = program_.add(
          {Op::generate, program_[result].type, {extents[axis], indices[axis], result}});
    }
  }
  return results;
}

Ids Tracer::map(const Ids& operands, int depth, const Function& body) const {
  if (depth == 0) return body(operands);
  Ids arrays;
  for (const Id operand : operands) {
    if (program_.rank(operand) > 0) arrays.push_back(operand);
  }
  return tabulate({common_extent(arrays, 0)}, [&](const Ids& index) {
    Ids rows = operands;
    for (Id& row : rows) {
      if (program_.rank(row) > 0) row = at(row, index);
    }
    return map(rows, depth - 1, body);
  });
}

Id Tracer::elementwise(const Ids& operands, const std::function<Id(const Ids&)>& body) const {
  int rank = 0;
  for (const Id operand : operands) {
    const int own = program_.rank(operand);
    if (own != 0 && rank != 0 && own != rank) {
      fail("{}: the operands have ranks {} and {}. Use broadcast or map", operation_, rank, own);
    }
    rank = std::max(rank, own);
  }
  return map(operands, rank, [&](const Ids& scalars) { return Ids{body(scalars)}; })[0];
}

Id Tracer::transpose(Id array, const std::vector<int>& permutation) const {
  const int rank = program_.rank(array);
  Ids axes;
  Ids extents;
  for (const int from : permutation) {
    axes.push_back(axis(from, rank));
    extents.push_back(program_.shape(array)[axes.back()]);
  }
  const Ids rising = sorted(axes);
  for (Id position = 0; position < rising.size(); ++position) {
    if (rising[position] != position) {
      fail("{}: ({}) is not a permutation of the axes", operation_, fmt::join(permutation, ", "));
    }
  }
  if (axes == rising) return array;
  return tabulate(extents, [&](const Ids& indices) {
    Ids permuted(indices.size());
    for (std::size_t position = 0; position < axes.size(); ++position) {
      permuted[axes[position]] = indices[position];
    }
    return Ids{at(array, permuted)};
  })[0];
}

Id Tracer::flatten(Id array) const {
  const Ids& shape = program_.shape(array);
  if (shape.size() < 2) fail("{} needs an array of rank 2 or more", operation_);
  if (program_[shape[1]].op == Op::ragged) {
    return program_.add({Op::concat, program_[array].type, {array}});
  }
  const auto index = [&](Op op, Id a) { return program_.add({op, Type::i64, {a, shape[1]}}); };
  return tabulate({index(Op::flat_extent, shape[0])}, [&](const Ids& flat) {
    return Ids{at(array, {index(Op::outer_index, flat[0]), index(Op::inner_index, flat[0])})};
  })[0];
}

Id Tracer::split(Id array, Id segments) const {
  const auto of_segments = [&](Op op, Ids operands = {}) {
    operands.insert(operands.begin(), segments);
    return program_.add({op, Type::i64, std::move(operands)});
  };
  const Id length = program_.shape(array)[0];
  const bool is_required = program_.is_on_host(length) && program_.graph().free(segments).empty();
  if (is_required && lengths_of(program_[segments]) == no_node) {
    require(Requirement::Kind::segments_fit, {of_segments(Op::segments_last), length});
  } else if (is_required) {
    require(Requirement::Kind::at_most, {of_segments(Op::segments_total), length});
  }
  return tabulate({program_.segment_count(segments)}, [&](const Ids& segment) {
    return tabulate({of_segments(Op::segment_length, segment)}, [&](const Ids& index) {
      const Id position = apply(add, {of_segments(Op::segment_begin, segment), index[0]});
      return Ids{
          checked({is_required ? Op::at : Op::gather, program_[array].type, {array, position}})};
    });
  })[0];
}

Id Tracer::segments_from_lengths(Id lengths) const {
  if (program_.rank(lengths) != 1 || !is_integer(program_[lengths].type)) {
    fail("{}: the lengths must be integers of rank 1, not {} of rank {}", operation_,
         name_of(program_[lengths].type), program_.rank(lengths));
  }
  const Id counts = elementwise({lengths}, [&](const Ids& one) { return count(wrap(one[0])); });
  return program_.add({Op::ragged, Type::i64, {counts}});
}

}  // namespace segfold::ir

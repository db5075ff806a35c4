// The builder: parameters, scalars, loops and results.
#include <algorithm>
#include <set>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/measure.hpp"
#include "ir/primitives.hpp"
#include "ir/trace/lambdas.hpp"
#include "ir/trace/regroup.hpp"

namespace segfold::dynamic {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Tracer;

namespace {

const ir::Program& traced(const std::shared_ptr<ir::Program>& program) {
  if (!program) fail("a traced value is used before it has been given a value");
  return *program;
}

Values declare(const Builder& builder, ir::Parameter parameter) {
  const Tracer tracer(builder, "parameter");
  ir::Program& program = tracer.program();
  ir::verify(parameter);
  const auto index = static_cast<std::uint32_t>(program.parameters.size());
  const ir::Parameter& declared = program.parameters.emplace_back(std::move(parameter));
  if (declared.is_segments) return {tracer.wrap(program.add({Op::ragged, Type::i64, {}, index}))};
  Ids fields;
  for (const Field& field : declared.fields) {
    fields.push_back(program.add({Op::parameter, field.type, {}, index, fields.size()}));
  }
  return tracer.wrap(fields);
}

void add_result(const Builder& builder, ElementType element, std::vector<Field> fields,
                const Values& values) {
  const Tracer tracer(builder, "result");
  const Ids ids = tracer.values(values);
  ir::Result result{element, std::move(fields), {ids.begin(), ids.end()}};
  ir::verify(tracer.program(), result);
  result.values = tracer.in_step(ids, tracer.program().rank(ids[0]));
  tracer.program().results.push_back(std::move(result));
}

}  // namespace

Id Access::node(const Builder& builder, const Value& value) {
  if (&traced(value.program_) != builder.program_.get()) {
    fail("a traced value is used in a program other than its own. Pass it as a parameter");
  }
  return value.node_;
}

Value Access::value(const Builder& builder, Id node) {
  Value value;
  value.program_ = builder.program_;
  value.node_ = node;
  return value;
}

Type Value::type() const { return traced(program_)[node_].type; }

int Value::rank() const { return traced(program_).rank(node_); }

std::optional<Literal> Value::literal() const {
  const ir::Node& node = traced(program_)[node_];
  return node.op == Op::constant ? std::optional(Literal{node.type, node.immediate}) : std::nullopt;
}

Builder::Builder() : program_(std::make_shared<ir::Program>()) {}

Value Builder::parameter(Type type, int rank, std::string name) {
  return declare(*this, {std::move(name), false, rank, type, {{type, 0}}})[0];
}

Values Builder::parameter(const Record& record, int rank, std::string name) {
  return declare(*this,
                 {std::move(name), false, rank, {Type::record, record.bytes}, record.fields});
}

Value Builder::segments_parameter(std::string name) {
  return declare(*this, {std::move(name), true})[0];
}

Value Builder::constant(Literal literal) {
  const Tracer tracer(*this, "constant");
  return tracer.wrap(tracer.constant(literal));
}

Value Builder::constant(Literal literal, Type type) {
  const ir::DefaultFloatMode mode;
  return constant(ir::convert(literal, type));
}

Value Builder::apply(Primitive primitive, const Values& operands) {
  if (primitive >= Primitive::cast) fail("apply: casts need a type. Call cast or bit_cast");
  const ir::PrimitiveInfo& info = ir::info(primitive);
  if (std::ssize(operands) != info.arity) {
    fail("{} takes {} operands, not {}", info.name, info.arity, operands.size());
  }
  const Tracer tracer(*this, info.name);
  return tracer.wrap(tracer.elementwise(tracer.values(operands), [&](const Ids& scalars) {
    return tracer.apply(primitive, scalars);
  }));
}

Value Builder::cast(const Value& value, Type type) {
  const Tracer tracer(*this, "cast");
  if (value.type() == type) return tracer.wrap(tracer.value(value));
  return tracer.wrap(tracer.elementwise(
      {tracer.value(value)}, [&](const Ids& scalar) { return tracer.cast(scalar[0], type); }));
}

Value Builder::bit_cast(const Value& value, Type type) {
  const Tracer tracer(*this, "bit_cast");
  return tracer.wrap(tracer.elementwise({tracer.value(value)}, [&](const Ids& scalar) {
    return program_->add(
        {Op::primitive, type, scalar, static_cast<std::uint32_t>(Primitive::bit_cast)});
  }));
}

Values Builder::loop(const Values& state, const Condition& condition, const Function& body) {
  const Tracer tracer(*this, "loop");
  if (!condition || !body) fail("loop: it lacks a condition or a body");
  const auto scalars = [](Values values, std::string_view what) {
    for (const Value& value : values) {
      if (value.rank() == 0) continue;
      fail("loop: its {} an array. Put the loop inside a map, or iterate whole arrays on the host",
           what);
    }
    return values;
  };
  const Id start = trace_tuple(tracer, scalars(state, "state holds"));
  const ir::Types types = types_of(program_->graph(), start);
  const Id goes_on = trace_lambda(tracer, {types}, [&](const std::vector<Values>& arguments) {
    return scalars({condition(arguments[0])}, "condition returns");
  });
  const Id step = trace_lambda(tracer, {types}, [&](const std::vector<Values>& arguments) {
    return scalars(body(arguments[0]), "body returns");
  });
  const Id iterate = program_->add({Op::iterate, Type::record, {start, goes_on, step}});
  return members(tracer, {Op::result, {}, {iterate}}, state);
}

void Builder::result(const Value& value) {
  add_result(*this, value.type(), {{value.type(), 0}}, {value});
}

void Builder::result(const Record& record, const Values& fields) {
  add_result(*this, {Type::record, record.bytes}, record.fields, fields);
}

Definition Builder::finish() {
  auto program = std::make_shared<ir::Program>(*program_);
  ir::reduce_groups_by_key(*program);
  std::set<std::pair<ir::Requirement::Kind, std::vector<Id>>> seen;
  std::erase_if(program->requirements, [&](const ir::Requirement& requirement) {
    return !seen.emplace(requirement.kind, requirement.values).second;
  });
  ir::verify(*program);
  ir::check_lowers(*program);
  return Access::definition(std::move(program));
}

}  // namespace segfold::dynamic

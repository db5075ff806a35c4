// The dynamic builder, method for method. Types and operations are passed by name.
#include "segfold/dynamic/builder.hpp"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "ir/primitives.hpp"
#include "ir/program.hpp"
#include "python/native/module.hpp"

namespace segfold::python {
namespace {

using dynamic::Builder;
using dynamic::Monoid;
using dynamic::Value;
using dynamic::Values;

#define NAMED(name) \
  { #name, decltype(table)::mapped_type::name }

dynamic::MathFunction function_named(std::string_view name) {
  static const std::map<std::string_view, dynamic::MathFunction> table = {
      NAMED(tan),   NAMED(sinh),     NAMED(cosh),  NAMED(asin),    NAMED(acos),
      NAMED(atan),  NAMED(asinh),    NAMED(acosh), NAMED(atanh),   NAMED(log10),
      NAMED(hypot), NAMED(copysign), NAMED(isinf), NAMED(isfinite)};
  return table.at(name);
}

dynamic::Reduction reduction_named(std::string_view name) {
  static const std::map<std::string_view, dynamic::Reduction> table = {
      NAMED(sum),       NAMED(product), NAMED(min),  NAMED(max),
      NAMED(argmin),    NAMED(argmax),  NAMED(mean), NAMED(variance),
      NAMED(logsumexp), NAMED(any),     NAMED(all),  NAMED(reproducible_sum),
      NAMED(median)};
  return table.at(name);
}

#undef NAMED

std::optional<dynamic::Primitive> primitive_named(std::string_view name) {
  const auto all = ir::primitives();
  const auto found = std::ranges::find(all, name, &ir::PrimitiveInfo::name);
  if (found == all.end()) return std::nullopt;
  return static_cast<dynamic::Primitive>(found - all.begin());
}

Value apply(Builder& builder, std::string_view name, const Values& operands) {
  const auto primitive = primitive_named(name);
  return primitive ? builder.apply(*primitive, operands)
                   : builder.apply(function_named(name), operands);
}

Monoid built_in_monoid(Builder& builder, std::string_view name, const Values& elements) {
  std::vector<Type> types;
  for (const Value& element : elements) types.push_back(element.type());
  const auto primitive = primitive_named(name);
  return primitive ? builder.monoid(*primitive, types)
                   : builder.monoid(reduction_named(name), types);
}

std::optional<std::int64_t> known_index(const Value& value) {
  const std::optional<Literal> literal = value.literal();
  if (!literal || literal->type != Type::i64) return std::nullopt;
  return literal->as<std::int64_t>();
}

/// Whether an integer cannot be negative short of overflow, as is true of `2 * i + 1` over `iota`.
bool is_natural(const ir::Program& program, ir::Id id, int depth) {
  using enum dynamic::Primitive;
  const ir::Node& node = program[id];
  const auto holds = [&](ir::Id operand) {
    return depth > 0 && is_natural(program, operand, depth - 1);
  };
  if (is_unsigned(node.type)) return true;
  switch (node.op) {
    case ir::Op::constant: return ir::value_of({node.type, node.immediate}) >= 0;
    case ir::Op::variable:
    case ir::Op::extent:
    case ir::Op::flat_extent:
    case ir::Op::segment_length:
    case ir::Op::filter_extent: return true;
    case ir::Op::at:
    case ir::Op::gather: return holds(node.operands[0]);
    case ir::Op::generate: return holds(node.operands.back());
    default:
      if (node.is(maximum)) return std::ranges::any_of(node.operands, holds);
      return std::ranges::any_of(std::array{add, multiply, divide, remainder, minimum},
                                 [&](auto primitive) { return node.is(primitive); }) &&
             std::ranges::all_of(node.operands, holds);
  }
}

void bind_values(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def_prop_ro("type", [](const Value& value) { return name_of(value.type()); })
      .def_prop_ro("rank", &Value::rank)
      .def_prop_ro("known_index", known_index)
      .def("is_same", [](const Value& a, const Value& b) { return a == b; });

  using dynamic::ChunkFold;
  nb::class_<Monoid>(module, "Monoid")
      .def("__init__",
           [](Monoid* made, Values identity, dynamic::Combine combine, bool commutative) {
             new (made) Monoid{std::move(identity), std::move(combine), commutative};
           })
      .def("set_fold", [](Monoid& monoid, dynamic::Function start, decltype(ChunkFold::step) step,
                          decltype(ChunkFold::close) close) {
        monoid.fold = {std::move(start), std::move(step), std::move(close)};
      });

  nb::class_<dynamic::Definition>(module, "Definition").def("text", &dynamic::Definition::text);

  module.def("result_type", [](std::string_view reduction, std::string_view element) {
    return name_of(dynamic::result_type(reduction_named(reduction), type_named(element)));
  });
}

}  // namespace

void bind_builder(nb::module_& module) {
  using Name = std::string_view;
  bind_values(module);
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<>())
      .def("parameter",
           [](Builder& builder, Name type, int rank, std::string name) {
             return builder.parameter(type_named(type), rank, std::move(name));
           })
      .def("segments_parameter", &Builder::segments_parameter)
      .def("constant",
           [](Builder& builder, nb::handle number, Name type) {
             return builder.constant(literal_of(number).value(), type_named(type));
           })
      .def("apply", python::apply)
      .def("cast", [](Builder& builder, const Value& value,
                      Name type) { return builder.cast(value, type_named(type)); })
      .def("bit_cast", [](Builder& builder, const Value& value,
                          Name type) { return builder.bit_cast(value, type_named(type)); })
      .def("is_natural",
           [](const Builder& builder, const Value& value) {
             constexpr int depth = 12;
             using dynamic::Access;
             return is_natural(Access::program(builder), Access::node(builder, value), depth);
           })
      .def("iota", &Builder::iota)
      .def("length", &Builder::length)
      .def("gather", &Builder::gather)
      .def("slice", &Builder::slice)
      .def("transpose", &Builder::transpose)
      .def("stack", &Builder::stack)
      .def("broadcast", &Builder::broadcast)
      .def("repeat_scalars", &Builder::repeat_scalars)
      .def("reverse", &Builder::reverse)
      .def("append", &Builder::append)
      .def("reshape", &Builder::reshape)
      .def("filter", &Builder::filter)
      .def("scatter", &Builder::scatter)
      .def("segments_from_lengths", &Builder::segments_from_lengths)
      .def("split", &Builder::split)
      .def("concat", &Builder::concat)
      .def("offsets", &Builder::offsets)
      .def("map", &Builder::map)
      .def("loop", &Builder::loop)
      .def("lower_bound", &Builder::lower_bound)
      .def("upper_bound", &Builder::upper_bound)
      .def("sort", &Builder::sort)
      .def("argsort", &Builder::argsort)
      .def("top_k", &Builder::top_k)
      .def("group_by",
           [](Builder& builder, const Values& keys, const Values& arrays) {
             const dynamic::Groups groups = builder.group_by(keys, arrays);
             return std::vector{groups.keys, groups.rows};
           })
      .def("unique", &Builder::unique)
      .def("monoid", built_in_monoid)
      .def("quantile", &Builder::quantile)
      .def("reduce", &Builder::reduce)
      .def("reduce_axes", &Builder::reduce_axes)
      .def("segmented_reduce",
           nb::overload_cast<const Values&, const Value&, const Monoid&, const Values&>(
               &Builder::segmented_reduce))
      .def("reduce_by_index", &Builder::reduce_by_index)
      .def("min_by", &Builder::min_by)
      .def("max_by", &Builder::max_by)
      .def("scan", &Builder::scan)
      .def("exclusive_scan", &Builder::exclusive_scan)
      .def("segmented_scan", &Builder::segmented_scan)
      .def("result", nb::overload_cast<const Value&>(&Builder::result))
      .def("finish", &Builder::finish, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace segfold::python

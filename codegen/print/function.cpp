#include "codegen/print/function.hpp"

#include <cmath>
#include <limits>

#include "ir/fail.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"
#include "ir/stack_room.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Primitive;

namespace {

/// Exact, and with no decimal point for a locale to change. Infinities and NaNs have no literal,
/// and a compiler may flush a subnormal one.
std::optional<std::string> float_literal(Literal literal) {
  constexpr int digits = std::numeric_limits<double>::digits;
  const bool is_single = literal.type == Type::f32;
  const int kind =
      is_single ? std::fpclassify(literal.as<float>()) : std::fpclassify(literal.as<double>());
  if (kind != FP_NORMAL && literal.bits != 0) return std::nullopt;
  int exponent = 0;
  const double fraction = std::frexp(double(ir::value_of(literal)), &exponent);
  return fmt::format("{:#x}p{}", std::int64_t(std::ldexp(fraction, digits)), exponent - digits);
}

/// The primitive as a C++ expression on plain values, where that has the same meaning.
std::optional<std::string> as_operator(Primitive primitive, Type type, const Names& operands) {
  const auto infix = [&](std::string_view symbol) {
    return fmt::format("{} {} {}", operands[0], symbol, operands[1]);
  };
  switch (primitive) {
    case Primitive::equal: return infix("==");
    case Primitive::not_equal: return infix("!=");
    case Primitive::less: return infix("<");
    case Primitive::less_equal: return infix("<=");
    case Primitive::select:
      return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    default: break;
  }
  if (ir::class_of(type) != ir::floats) return std::nullopt;
  switch (primitive) {
    case Primitive::add: return infix("+");
    case Primitive::subtract: return infix("-");
    case Primitive::multiply: return infix("*");
    case Primitive::divide: return infix("/");
    case Primitive::negate: return "-" + operands[0];
    default: return std::nullopt;
  }
}

}  // namespace

std::string_view type_name(Type type) {
  return ir::class_of(type) == ir::halves ? "u16" : name_of(type);
}

std::string_view memory_type_name(Type type) {
  return type == Type::boolean ? "u8" : type_name(type);
}

std::string from_memory(Type type, const std::string& value) {
  return type == Type::boolean ? fmt::format("cast<bool>({})", value) : value;
}

std::string to_memory(Type type, const std::string& value) {
  return type == Type::boolean ? fmt::format("cast<u8>({})", value) : value;
}

FunctionPrinter::FunctionPrinter(const StageInfo& info, StageIndex& index, Externals externals)
    : info_(info), index_(index), graph_(index.graph()), externals_(std::move(externals)) {}

void FunctionPrinter::assign(const std::string& target, const std::string& value) {
  body_.text += fmt::format("  {} = {};\n", target, value);
}

void FunctionPrinter::assign_call(const Names& targets, Id lambda,
                                  const std::vector<Names>& arguments) {
  call(lambda, arguments, body_, true, &targets);
}

std::string FunctionPrinter::constant(Type type, std::uint64_t bits) const {
  const std::string_view name = type_name(type);
  if (info_.plain_values) {
    if (ir::class_of(type) != ir::floats) return fmt::format("{}({:#x}ull)", name, bits);
    if (const auto literal = float_literal({type, bits}))
      return fmt::format("{}({})", name, *literal);
  }
  return fmt::format("constant<{}>({:#x}ull)", name, bits);
}

std::string FunctionPrinter::splat_if(bool varying, const std::string& value) const {
  return varying && !info_.plain_values ? fmt::format("splat<W>({})", value) : value;
}

FunctionPrinter::Block& FunctionPrinter::home_of(Id id, Block& from) const {
  Block* block = &from;
  while (block->parent != nullptr && !ir::intersects(block->binds, graph_.free(id)))
    block = block->parent;
  return *block;
}

bool FunctionPrinter::is_varying(Id id, const Block& from) {
  for (const Id variable : graph_.free(id)) {
    const Block* block = &from;
    while (block != nullptr && !ir::contains(block->binds, variable)) block = block->parent;
    if (block == nullptr || block->binds_varying) return true;
  }
  return index_.ready_after(id) >= 0;
}

std::string FunctionPrinter::name(Id id, Block& from) {
  const ir::Node& node = graph_[id];
  if (node.op == Op::constant) return constant(node.type, node.immediate);
  Block& home = home_of(id, from);
  if (const auto found = home.names.find(id); found != home.names.end()) return found->second;
  if (&home == &body_) {
    if (std::optional<std::string> text = externals_.value(id)) return *std::move(text);
  }
  if (home.is_first_lane) {
    if (const auto text = externals_.value(id)) return fmt::format("first_lane({})", *text);
  }
  std::string text = ir::with_stack_room([&] { return define(id, home); });
  return home.names[id] = std::move(text);
}

std::string FunctionPrinter::name_as(Id id, Block& from, bool varying) {
  return splat_if(varying && !is_varying(id, from), name(id, from));
}

std::string FunctionPrinter::let(Block& block, const std::string& expression) {
  std::string variable = fmt::format("v{}", next_name_++);
  // Not `const`: GCC 12 would leave such a struct in memory.
  block.text += fmt::format("  auto {} = {};\n", variable, expression);
  return variable;
}

std::string FunctionPrinter::define(Id id, Block& block) {
  const ir::Node& node = graph_[id];
  const ir::Scalars scalars(graph_);
  const auto same_as = [&](Id other) { return name_as(other, block, is_varying(id, block)); };
  switch (node.op) {
    case Op::size:
      return fmt::format("constant<{}>({})", type_name(node.type),
                         externals_.word({slot::zero, graph_.value_of(id)}));
    case Op::parameter: return parameter(node, block);
    case Op::primitive: {
      const Id narrow = narrowed(id);
      return narrow != id ? same_as(narrow) : let(block, primitive(id, block));
    }
    case Op::component: return (*block.arguments)[node.index][node.immediate];
    case Op::load: {
      if (&block == &body_ && is_row(id))
        return let(block, from_memory(node.type, "load_row" + row_arguments(id)));
      const bool varying = is_varying(id, block);
      const std::string place = address(id, block, varying);
      const bool is_indirect = !info_.plain_values && ir::is_indirect(graph_, id);
      const std::string guard =
          in_live_lanes(id, block, name_as(ir::as_load(node).guard, block, varying));
      return let(
          block,
          from_memory(node.type, fmt::format("{}{}, {})", is_indirect ? "load_indirect" : "load_at",
                                             place, guard)));
    }
    case Op::result: {
      const Names& all = results(node.operands[0], block);
      return all[node.index + node.immediate * all.size() / 2];
    }
    case Op::position: {
      const bool varying = is_varying(id, block);
      const Names parts{name_as(node.operands[0], block, varying),
                        name_as(node.operands[1], block, varying)};
      return let(block, apply(Primitive::add, Type::i64, parts));
    }
    case Op::fault: return same_as(node.operands[0]);
    case Op::segment_begin:
    case Op::segment_length: return same_as(node.operands.back());
    case Op::flat_index:
      return same_as(scalars.apply(
          Primitive::add, {scalars.apply(Primitive::multiply, {node.operands[0], node.operands[2]}),
                           node.operands[1]}));
    case Op::axis:  // along a ragged segment: every other axis is a counter or belongs to a loop
      return same_as(scalars.apply(Primitive::subtract, {index_.position, index_.begin}));
    default: fail("internal error: cannot print {}", name_of(node.op));
  }
}

std::string FunctionPrinter::primitive(Id id, Block& block) {
  const ir::Node& node = graph_[id];
  const bool varying = is_varying(id, block);
  // Oldest first: a chain then takes each term as it is computed, and few values are live at once.
  for (const Id operand : ir::sorted(node.operands)) name(operand, block);
  Names operands;
  for (const Id operand : node.operands) operands.push_back(name_as(operand, block, varying));
  if (!node.is(Primitive::cast) && !node.is(Primitive::bit_cast))
    return apply(Primitive(node.index), node.type, operands);
  const Type from = graph_[node.operands[0]].type;
  const bool of_halves = ir::class_of(from) == ir::halves || ir::class_of(node.type) == ir::halves;
  if (node.is(Primitive::cast) && of_halves)
    return fmt::format("sf::{}_to_{}({})", name_of(from), name_of(node.type), operands[0]);
  return fmt::format("sf::{}<{}>({})", ir::primitives()[node.index].name, type_name(node.type),
                     operands[0]);
}

std::string FunctionPrinter::apply(Primitive primitive, Type type, const Names& operands) const {
  if (info_.plain_values) {
    if (auto text = as_operator(primitive, type, operands)) return *std::move(text);
  }
  return fmt::format("sf::{}({})", ir::info(primitive).name, fmt::join(operands, ", "));
}

std::string FunctionPrinter::parameter(const ir::Node& node, Block& block) {
  const auto index = static_cast<int>(node.index);
  const std::string address = externals_.word({slot::argument(index)});
  const std::string in_memory = let(block, fmt::format("constant<bool>({} != 0)", address));
  const std::string zero = constant(Type::i64, 0);
  const std::string loaded =
      fmt::format("load_at<{}, 1>({}, {}, {}, {})", memory_type_name(node.type), address, zero,
                  zero, in_memory);
  return let(block, fmt::format("sf::select({}, {}, constant<{}>({}))", in_memory,
                                from_memory(node.type, loaded), type_name(node.type),
                                externals_.word({slot::scalar(index)})));
}

void FunctionPrinter::scatter(const ir::Store& store, const std::string& mask,
                              const std::string& likely) {
  const ir::Node& place = graph_[store.place];
  const Names arguments{address(store.place, body_, true), mask, varying(ir::as_load(place).guard),
                        to_memory(place.type, varying(store.value))};
  body_.text +=
      fmt::format("  store_at{}, sf::bit_and({}, {}), {}{});\n", arguments[0], arguments[1],
                  arguments[2], arguments[3], likely.empty() ? "" : ", " + likely);
}

std::string FunctionPrinter::base_of(const ir::Node& load) {
  return index_.memory(load).values ? index_.constants_address(load)
                                    : externals_.word(index_.base_of(load.index));
}

Id FunctionPrinter::stride_of(const ir::Node& load, std::size_t axis, int unit, Type type) const {
  const ir::Memory& memory = index_.memory(load);
  const ir::Scalars scalars(graph_);
  return memory.strides[axis] == memory.element_bytes
             ? scalars.cast(scalars.constant(std::int64_t{memory.element_bytes / unit}), type)
             : scalars.size(memory.strides[axis] / unit, type, ir::no_node - 1 - load.index);
}

std::string FunctionPrinter::address(Id id, Block& block, bool varying) {
  const ir::Node& node = graph_[id];
  const ir::Memory& memory = index_.memory(node);
  const ir::Scalars scalars(graph_);
  const std::span<const Id> indices = ir::as_load(node).indices;
  // What all lanes share goes into the offset, and the rest into the index. That counts values if
  // it can, so that the CPU sees when they are adjacent, as along a row that is gathered.
  const int size = size_of(node.type);
  bool counts_values = true;
  Real reach = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (!is_varying(indices[axis], block)) continue;
    counts_values &= memory.strides[axis] % size == 0;
    reach += Real(magnitude(memory.strides[axis] / size)) * Real(memory.extents[axis]);
  }
  const int scale = counts_values ? size : 1;
  // An index that passes the guard may fit in 32 bits, which halves a gather's work.
  const Type narrow = counts_values && reach <= double(INT32_MAX) ? Type::i32 : Type::i64;
  Id offset = scalars.constant(std::int64_t(node.immediate));
  Id index = scalars.constant(Literal{narrow});
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const bool varies = is_varying(indices[axis], block);
    const Type type = varies ? narrow : Type::i64;
    const Id stride = stride_of(node, axis, varies ? scale : 1, type);
    Id& sum = varies ? index : offset;
    sum = scalars.apply(
        Primitive::add,
        {sum, scalars.apply(Primitive::multiply, {scalars.cast(indices[axis], type), stride})});
  }
  // Named one by one, since the order in which arguments are evaluated would change the text.
  const Names arguments{base_of(node), name(offset, block), name_as(index, block, varying)};
  return fmt::format("<{}, {}>({}", memory_type_name(node.type), scale, fmt::join(arguments, ", "));
}

Names FunctionPrinter::call(Id lambda, const std::vector<Names>& arguments, Block& from,
                            bool varying, const Names* targets) {
  Block inside{&from, {ir::as_lambda(graph_, lambda).variable}, varying};
  inside.arguments = &arguments;
  Names results;
  for (const Id result : ir::as_lambda(graph_, lambda).results) {
    results.push_back(name_as(result, inside, varying));
    if (targets != nullptr)
      inside.text += fmt::format("  {} = {};\n", (*targets)[results.size() - 1], results.back());
  }
  from.text += inside.text;
  return results;
}

}  // namespace segfold::codegen

// Indices are i64, which takes two registers on either device. Arithmetic on those that fit is
// printed in 32 bits: a moving average over ragged rows is then 1.7 times as fast on a Zen 5.
#include "codegen/print/function.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"
#include "ir/stack_room.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Ids;
using ir::Op;
using ir::Primitive;

Id FunctionPrinter::low_half(Id id) {
  if (const auto found = low_halves_.find(id); found != low_halves_.end()) return found->second;
  const ir::Scalars scalars(graph_);
  const ir::Node& node = graph_[id];
  const bool wraps = node.is(Primitive::add) || node.is(Primitive::subtract) ||
                     node.is(Primitive::multiply) || node.is(Primitive::select);
  const bool orders = node.is(Primitive::minimum) || node.is(Primitive::maximum);
  Id half = scalars.cast(id, Type::i32);
  if (node.op == Op::axis && index_.position != ir::no_node &&
      id == index_.stage().element_axes[0]) {
    half = scalars.apply(Primitive::subtract, {low_half(index_.position), low_half(index_.begin)});
  } else if (wraps || (node.op == Op::position && id != index_.position) ||
             (orders && all_fit(node.operands))) {
    Ids operands = node.operands;
    for (Id& operand : operands) {
      if (graph_[operand].type == Type::i64)
        operand = ir::with_stack_room([&] { return low_half(operand); });
    }
    half =
        scalars.apply(node.op == Op::position ? Primitive::add : Primitive(node.index), operands);
  }
  return low_halves_[id] = half;
}

bool FunctionPrinter::all_fit(const Ids& indices) {
  return std::ranges::all_of(indices, [&](Id id) { return index_.bounds().fits_i32(id); });
}

Id FunctionPrinter::narrowed(Id id) {
  const ir::Scalars scalars(graph_);
  const ir::Node& node = graph_[id];
  const Id first = node.operands[0];
  const Type from = graph_[first].type;
  if (graph_.free(id).empty()) return id;
  if (node.is(Primitive::cast) && from == Type::i64) {
    if (node.type == Type::i32 || node.type == Type::u32)
      return scalars.cast(low_half(first), node.type);
    if (ir::class_of(node.type) == ir::floats && all_fit({first}))
      return scalars.cast(low_half(first), node.type);
  }
  if (!ir::is_comparison(Primitive(node.index))) return id;
  const Id second = node.operands[1];
  if (from == Type::i64 && all_fit(node.operands))
    return scalars.apply(Primitive(node.index), {low_half(first), low_half(second)});
  // A check of an index, which has lost its sign.
  if (node.is(Primitive::less) && from == Type::u64 && graph_[first].is(Primitive::cast) &&
      graph_[graph_[first].operands[0]].type == Type::i64 && graph_[second].op == Op::size &&
      all_fit(graph_[first].operands) && graph_.value_of(second) >= 0 &&
      graph_.value_of(second) <= INT32_MAX) {
    return scalars.apply(Primitive::less,
                         {scalars.cast(low_half(graph_[first].operands[0]), Type::u32),
                          scalars.cast(second, Type::u32)});
  }
  return id;
}

}  // namespace segfold::codegen

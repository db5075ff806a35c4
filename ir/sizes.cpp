#include "ir/sizes.hpp"

#include <algorithm>
#include <numeric>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

Ids first_equals(const Program& program) {
  Ids firsts(program.graph().size());
  std::iota(firsts.begin(), firsts.end(), 0);
  const auto root = [&](Id id) {
    while (firsts[id] != id) id = firsts[id] = firsts[firsts[id]];
    return id;
  };
  for (const Requirement& requirement : program.requirements) {
    if (requirement.kind != Requirement::Kind::equal_extents) continue;
    const Id a = root(requirement.values.front());
    const Id b = root(requirement.values.back());
    firsts[std::max(a, b)] = std::min(a, b);
  }
  for (Id& first : firsts) first = firsts[first];
  return firsts;
}

std::vector<bool> shape_parameters(const Program& program) {
  std::vector<bool> shapes(program.graph().size());
  for (const Requirement& requirement : program.requirements) {
    for (const Id id : requirement.values) shapes[id] = true;
  }
  std::vector<bool> parameters(program.parameters.size());
  for (Id id = program.graph().size(); id-- > 0;) {
    const Node& node = program[id];
    if (node.op == Op::generate || node.op == Op::reduce || node.op == Op::scan)
      shapes[node.operands[0]] = true;
    if (!shapes[id] || !program.is_on_host(id)) continue;
    for (const Id operand : node.operands) shapes[operand] = true;
    if (node.op == Op::parameter) parameters[node.index] = true;
  }
  return parameters;
}

void check(const Requirement& requirement, std::span<const Size> values) {
  const std::string& operation = requirement.operation;
  const Size a = values.front();
  const Size b = values[values.size() / 2];
  const Size c = values.back();
  switch (requirement.kind) {
    case Requirement::Kind::equal_extents:
      if (a == b) return;
      fail("{}: the extents {} and {} disagree. Pass arrays of one length", operation, a, b);
    case Requirement::Kind::non_negative:
      if (a >= 0) return;
      fail("{}: the count {} is negative", operation, a);
    case Requirement::Kind::slice_in_range:
      if (a >= 0 && b >= 0 && a <= c && b <= c) return;
      fail("{}: the bounds {} and {} are out of range. Both must lie from 0 to the length, {}",
           operation, a, b, c);
    case Requirement::Kind::segments_fit:
      if (a <= b) return;
      fail("{}: the last segment ends at offset {}, past the end of the array, whose length is {}",
           operation, a, b);
    case Requirement::Kind::bins_hold_keys:
      if (a > 0 || b == 0) return;
      fail("{}: there are no bins, so all {} keys are out of range", operation, b);
    case Requirement::Kind::at_most:
      if (a <= b) return;
      fail("{}: the length {} is out of range. It must be at most {}", operation, a, b);
  }
}

std::optional<Literal> fold_constants(const Graph& graph, const Node& node) {
  const auto primitive = static_cast<Primitive>(node.index);
  if (!is_exactly_rounded(primitive)) return std::nullopt;
  std::vector<Literal> operands;
  for (const Id id : node.operands) {
    if (graph[id].op != Op::constant) return std::nullopt;
    operands.push_back({graph[id].type, graph[id].immediate});
  }
  const DefaultFloatMode mode;
  return evaluate(primitive, node.type, operands);
}

std::int64_t checked_product(std::span<const std::int64_t> factors) {
  if (std::ranges::count(factors, 0) > 0) return 0;
  std::int64_t product = 1;
  for (const std::int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product)) {
      fail("the size {} does not fit in 63 bits", fmt::join(factors, " x "));
    }
  }
  return product;
}

Size checked_product(std::span<const Size> factors) {
  Size product = 1;
  for (const Size factor : factors) {
    if (product_overflows(product, factor) && std::ranges::count(factors, 0) == 0)
      fail("the size {} does not fit in 63 bits", fmt::join(factors, " x "));
    product *= factor;
  }
  return product;
}

Sizes::Sizes(const Program& program, const std::vector<Operand>& arguments)
    : program_(program), arguments_(arguments), values_(program.graph().size()) {
  const std::vector<bool> is_shape = shape_parameters(program);
  const Ids firsts = first_equals(program);
  const DefaultFloatMode mode;
  for (Id id = 0; id < values_.size(); ++id) {
    const Node& node = program[id];
    if (!program.is_on_host(id) || !std::ranges::all_of(node.operands, [&](Id operand) {
          return is_known(operand) || program[operand].op == Op::ragged;
        })) {
      continue;
    }
    std::optional<Size>& value = values_[id];
    switch (node.op) {
      case Op::constant: value = node.immediate; break;
      case Op::parameter:
        if (is_shape[node.index]) value = arguments[node.index].value;
        break;
      case Op::extent:
        value = arguments[node.index].extents[node.immediate] -
                (program.parameters[node.index].is_segments ? 1 : 0);
        break;
      case Op::flat_extent:
        value = checked_product(std::array{(*this)[node.operands[0]], (*this)[node.operands[1]]});
        break;
      case Op::segments_total:
      case Op::segments_last: {
        const Offsets& offsets = arguments[program[node.operands[0]].index].offsets;
        if (node.op == Op::segments_last) {
          value = offsets.last;
        } else if (offsets.checked) {
          value = offsets.last - offsets.first;
        }
        break;
      }
      default: value = primitive(node);
    }
    if (value && is_known(firsts[id])) unify(*value, (*this)[firsts[id]]);
  }
  for (const Requirement& requirement : program.requirements) {
    const Id most = requirement.values.back();
    if (requirement.kind == Requirement::Kind::at_most && is_known(most))
      limit(requirement.values.front(), (*this)[most]);
  }
}

Size Sizes::primitive(const Node& node) const {
  std::vector<Type> types;
  std::vector<Size> operands;
  for (const Id operand : node.operands) {
    types.push_back(program_[operand].type);
    operands.push_back((*this)[operand]);
  }
  // The arithmetic of extents takes the forms in which equal ones have one identity.
  const Size a = operands.front();
  const Size b = operands.back();
  if (node.type == Type::i64) {
    if (node.is(Primitive::add)) return a + b;
    if (node.is(Primitive::subtract)) return a - b;
    if (node.is(Primitive::multiply)) return a * b;
    if (node.is(Primitive::maximum) && b.identity() == Size(0).identity()) return or_zero(a);
  }
  return Size::of(static_cast<Primitive>(node.index), node.type, types, operands);
}

bool Sizes::is_checked_on_host(const Requirement& requirement) const {
  return std::ranges::all_of(requirement.values, [&](Id id) { return is_known(id); });
}

void Sizes::check_requirements(
    const std::function<std::int64_t(std::uint32_t, std::int64_t)>& segment_past) const {
  for (const Requirement& requirement : program_.requirements) {
    if (!is_checked_on_host(requirement)) continue;
    std::vector<Size> values;
    values.reserve(requirement.values.size());
    for (const Id id : requirement.values) values.push_back((*this)[id]);
    const Node& first = program_[requirement.values[0]];
    if (requirement.kind == Requirement::Kind::segments_fit && first.op == Op::segments_last &&
        values[0] > values[1]) {
      fail(
          "{}: segment {} ends past the end of the array: the last offset is {}, and the length {}",
          requirement.operation, segment_past(program_[first.operands[0]].index, values[1].hint()),
          values[0], values[1]);
    }
    check(requirement, values);
  }
}

}  // namespace segfold::ir

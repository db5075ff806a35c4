#include "ir/sizes.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {

std::vector<bool> shape_parameters(const Program& program) {
  std::vector<bool> shapes(program.graph().size());
  for (const Requirement& requirement : program.requirements) {
    for (const Id id : requirement.values) shapes[id] = true;
  }
  std::vector<bool> parameters(program.parameters.size());
  for (Id id = program.graph().size(); id-- > 0;) {
    const Node& node = program[id];
    if (node.op == Op::generate || node.op == Op::reduce) shapes[node.operands[0]] = true;
    if (!shapes[id] || !program.is_on_host(id)) continue;
    for (const Id operand : node.operands) shapes[operand] = true;
    if (node.op == Op::parameter) parameters[node.index] = true;
  }
  return parameters;
}

std::vector<bool> concatenated_parameters(const Program& program) {
  std::vector<bool> used(program.graph().size());
  for (const Result& result : program.results) {
    for (const Id id : result.values) used[id] = true;
  }
  std::vector<bool> parameters(program.parameters.size());
  for (Id id = program.graph().size(); id-- > 0;) {
    if (!used[id]) continue;
    for (const Id operand : program[id].operands) used[operand] = true;
    const Node& length = program[program[id].op == Op::concat ? program.shape(id)[0] : id];
    if (length.op == Op::segments_total) parameters[length.index] = true;
  }
  return parameters;
}

void check(const Requirement& requirement, std::span<const std::int64_t> values) {
  const std::string& operation = requirement.operation;
  const std::int64_t a = values.front();
  const std::int64_t b = values[values.size() / 2];
  const std::int64_t c = values.back();
  switch (requirement.kind) {
    case Requirement::Kind::equal_extents:
      if (a == b) return;
      fail("{}: the extents {} and {} disagree. Pass arrays of one length", operation, a, b);
    case Requirement::Kind::non_negative:
      if (a >= 0) return;
      fail("{}: the count {} is negative", operation, a);
    case Requirement::Kind::slice_in_range:
      if (std::min(a, b) >= 0 && std::max(a, b) <= c) return;
      fail("{}: the bounds {} and {} are out of range. Both must lie from 0 to the length, {}",
           operation, a, b, c);
    case Requirement::Kind::segments_fit:
      if (a <= b) return;
      fail("{}: the last segment ends at offset {}, past the end of the array, whose length is {}",
           operation, a, b);
    case Requirement::Kind::bins_hold_keys:
      if (a > 0 || b == 0) return;
      fail("{}: there are no bins, so all {} keys are out of range", operation, b);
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

Sizes::Sizes(const Program& program, const std::vector<Operand>& arguments)
    : program_(program), values_(program.graph().size()) {
  const std::vector<bool> is_shape = shape_parameters(program);
  const DefaultFloatMode mode;
  std::vector<Literal> operands;
  for (Id id = 0; id < values_.size(); ++id) {
    const Node& node = program[id];
    if (!program.is_on_host(id)) continue;
    operands.clear();
    for (const Id operand : node.operands) {
      if (is_known(operand)) operands.push_back(literal(operand));
    }
    if (operands.size() != node.operands.size()) continue;
    switch (node.op) {
      case Op::constant: values_[id] = {node.type, node.immediate}; break;
      case Op::parameter:
        if (is_shape[node.index]) values_[id] = {node.type, arguments[node.index].value};
        break;
      case Op::extent:
        values_[id] = Literal::of(arguments[node.index].extents[node.immediate] -
                                  (program.parameters[node.index].is_segments ? 1 : 0));
        break;
      case Op::flat_extent:
        values_[id] = Literal::of(
            checked_product(std::array{(*this)[node.operands[0]], (*this)[node.operands[1]]}));
        break;
      case Op::segments_total:
        values_[id] = Literal::of(arguments[node.index].last - arguments[node.index].first);
        break;
      case Op::segments_last: values_[id] = Literal::of(arguments[node.index].last); break;
      default: values_[id] = evaluate(static_cast<Primitive>(node.index), node.type, operands);
    }
  }
}

void Sizes::check_requirements(
    const std::function<std::int64_t(std::uint32_t, std::int64_t)>& segment_past) const {
  for (const Requirement& requirement : program_.requirements) {
    std::vector<std::int64_t> values;
    for (const Id id : requirement.values) values.push_back((*this)[id]);
    const Node& first = program_[requirement.values[0]];
    if (requirement.kind == Requirement::Kind::segments_fit && first.op == Op::segments_last &&
        values[0] > values[1]) {
      fail(
          "{}: segment {} ends past the end of the array: the last offset is {}, and the length {}",
          requirement.operation, segment_past(first.index, values[1]), values[0], values[1]);
    }
    check(requirement, values);
  }
}

std::vector<std::int64_t> Sizes::extents(const Result& result) const {
  std::vector<std::int64_t> extents;
  for (const Id id : program_.shape(result.values.front())) {
    extents.push_back(std::max<std::int64_t>((*this)[id], 0));
  }
  return extents;
}

}  // namespace segfold::ir

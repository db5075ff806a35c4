#include "ir/split/copier.hpp"

#include "ir/lower/scalars.hpp"

namespace segfold::ir {

Id Copier::operator()(Id root) {
  const auto is_done = [&](Id id) {
    if (copies_.contains(id)) return true;
    const Id replacement = replace_ ? replace_(id) : no_node;
    if (replacement != no_node) copies_[id] = replacement;
    return replacement != no_node;
  };
  walk_up(from_, root, is_done, [&](Id id) {
    Node node = from_[id];
    for (Id& operand : node.operands) operand = copies_.at(operand);
    if (node.op == Op::variable) node.index = to_.graph().size();
    const Id copy = copies_[id] = to_.add(std::move(node));
    if (operations_ != nullptr && operations_->contains(id))
      to_.operations.try_emplace(copy, operations_->at(id));
  });
  return copies_.at(root);
}

Ids Copier::operator()(Ids roots) {
  for (Id& root : roots) root = (*this)(root);
  return roots;
}

void Copier::add(const std::vector<Result>& results, const std::vector<Requirement>& requirements) {
  for (Result result : results) {
    result.values = (*this)(result.values);
    to_.results.push_back(std::move(result));
  }
  for (Requirement requirement : requirements) {
    requirement.values = (*this)(requirement.values);
    to_.requirements.push_back(std::move(requirement));
  }
}

Program renumbered(const Program& program) {
  Program copy;
  copy.parameters = program.parameters;
  Copier(program, copy).add(program.results, program.requirements);
  return copy;
}

Ids call_lambda(Program& program, Id lambda, const std::vector<Ids>& arguments) {
  const Lambda function = as_lambda(program.graph(), lambda);
  return Copier(program, program, [&](Id id) {
    const Node& node = program[id];
    if (!contains(program.graph().free(id), function.variable)) return id;
    return node.op == Op::component ? arguments[node.index][node.immediate] : no_node;
  })(function.results);
}

}  // namespace segfold::ir

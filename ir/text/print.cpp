#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/text/syntax.hpp"

namespace segfold::ir::text {
namespace {

/// The node as the text has it.
Node written(const Program& program, Id id) {
  Node node = program[id];
  if (takes_segments(node.op) && program[node.operands[0]].operands.empty()) {
    node.index = program[node.operands[0]].index;
    node.operands.erase(node.operands.begin());
  }
  return node;
}

/// Consecutive numbers for the nodes that results and requirements use, and `no_node` for the rest.
std::vector<Id> number_used_nodes(const Program& program) {
  std::vector<bool> used(program.graph().size());
  const auto use = [&](const Ids& ids) {
    for (const Id id : ids) used[id] = true;
  };
  for (const Result& result : program.results) use(result.values);
  for (const Requirement& requirement : program.requirements) use(requirement.values);
  for (Id id = program.graph().size(); id-- > 0;) {
    if (used[id]) use(written(program, id).operands);
  }

  std::vector<Id> numbers;
  numbers.reserve(used.size());
  Id next = 0;
  for (const bool is_used : used) numbers.push_back(is_used ? next++ : no_node);
  return numbers;
}

std::string print_values(const Ids& ids, const std::vector<Id>& numbers) {
  std::string out;
  for (const Id id : ids) out += fmt::format(" %{}", numbers[id]);
  return out;
}

std::string print_element(ElementType element, const std::vector<dynamic::Field>& fields) {
  if (element.type != Type::record) return std::string(name_of(element.type));
  std::string out = fmt::format("record bytes={}", element.bytes);
  for (const dynamic::Field& field : fields) {
    out += fmt::format(" {}@{}", name_of(field.type), field.offset);
  }
  return out;
}

std::string print_input(const Parameter& parameter) {
  if (parameter.is_segments) return fmt::format("input {} segments", quoted(parameter.name));
  return fmt::format("input {} {} rank={}", quoted(parameter.name),
                     print_element(parameter.element, parameter.fields), parameter.rank);
}

std::string print_node(const Program& program, Id id, const std::vector<Id>& numbers) {
  const Node node = written(program, id);
  std::string out(node.op == Op::primitive ? primitives()[node.index].name : name_of(node.op));
  if (node.type != Type::record) out += fmt::format(" {}", name_of(node.type));
  if (node.op == Op::constant) {
    out += fmt::format(" {}", print_literal({node.type, node.immediate}));
  }
  out += print_values(node.operands, numbers);

  const Attributes names = attributes_of(node.op);
  const bool has_segments_operand = (takes_segments(node.op) || node.op == Op::ragged) &&
                                    !node.operands.empty() &&
                                    node.operands.size() == program[id].operands.size();
  if (!names.index.empty() && !has_segments_operand)
    out += fmt::format(" {}={}", names.index, node.index);
  if (!names.immediate.empty()) out += fmt::format(" {}={}", names.immediate, node.immediate);
  for (std::size_t bit = 0; bit < names.flags.size(); ++bit) {
    if (!names.flags[bit].empty() && (node.index >> bit & 1) != 0) {
      out += fmt::format(" {}", names.flags[bit]);
    }
  }
  return out;
}

std::string print(const Program& program) {
  const std::vector<Id> numbers = number_used_nodes(program);
  bool is_version_1 =
      std::ranges::count(program.requirements, Requirement::Kind::at_most, &Requirement::kind) == 0;
  std::string out;
  for (const Parameter& parameter : program.parameters) out += print_input(parameter) + '\n';
  for (Id id = 0; id < program.graph().size(); ++id) {
    if (numbers[id] == no_node) continue;
    out += fmt::format("%{} = {}\n", numbers[id], print_node(program, id, numbers));
    is_version_1 = is_version_1 && program[id].op <= Op::concat &&
                   (program[id].op != Op::reduce || program[id].index != by_rank_flag);
  }
  for (const Requirement& requirement : program.requirements) {
    out += fmt::format("require {} {}{}\n",
                       requirement_names.at(static_cast<std::size_t>(requirement.kind)),
                       quoted(requirement.operation), print_values(requirement.values, numbers));
  }
  for (const Result& result : program.results) {
    out += fmt::format("output {}{}\n", print_element(result.element, result.fields),
                       print_values(result.values, numbers));
  }
  return fmt::format("segfold {}\n{}end\n", is_version_1 ? 1 : version, out);
}

}  // namespace
}  // namespace segfold::ir::text

std::string segfold::dynamic::Definition::text() const {
  if (!program_) fail("text: the definition is empty; get one from Builder::finish or parse");
  const ir::DefaultFloatMode mode;
  return ir::text::print(*program_);
}

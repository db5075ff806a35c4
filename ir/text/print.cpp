#include <fmt/format.h>

#include <vector>

#include "ir/fail.hpp"
#include "ir/float_mode.hpp"
#include "ir/primitives.hpp"
#include "ir/text/syntax.hpp"

namespace segfold::ir::text {
namespace {

/// Consecutive numbers for the nodes that results and requirements use, and `no_node` for the rest.
std::vector<Id> number_used_nodes(const Program& program) {
  std::vector<bool> used(program.graph().size());
  const auto use = [&](const Ids& ids) {
    for (const Id id : ids) used[id] = true;
  };
  for (const Result& result : program.results) use(result.values);
  for (const Requirement& requirement : program.requirements) use(requirement.values);
  for (Id id = program.graph().size(); id-- > 0;) {
    if (used[id]) use(program[id].operands);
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

std::string print_node(const Node& node, const std::vector<Id>& numbers) {
  std::string out(node.op == Op::primitive ? primitives()[node.index].name : name_of(node.op));
  if (node.type != Type::record) out += fmt::format(" {}", name_of(node.type));
  if (node.op == Op::constant) {
    out += fmt::format(" {}", print_literal({node.type, node.immediate}));
  }
  out += print_values(node.operands, numbers);

  const Attributes names = attributes_of(node.op);
  if (!names.index.empty()) out += fmt::format(" {}={}", names.index, node.index);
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
  std::string out = fmt::format("segfold {}\n", version);
  for (const Parameter& parameter : program.parameters) out += print_input(parameter) + '\n';
  for (Id id = 0; id < program.graph().size(); ++id) {
    if (numbers[id] == no_node) continue;
    out += fmt::format("%{} = {}\n", numbers[id], print_node(program[id], numbers));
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
  return out + "end\n";
}

}  // namespace
}  // namespace segfold::ir::text

std::string segfold::dynamic::Definition::text() const {
  if (!program_) fail("text: the definition is empty; get one from Builder::finish or parse");
  const ir::DefaultFloatMode mode;
  return ir::text::print(*program_);
}

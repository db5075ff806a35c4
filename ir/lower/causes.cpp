#include "ir/lower/causes.hpp"

#include <algorithm>
#include <unordered_map>

namespace segfold::ir {
namespace {

/// How well a node without operands names a source: an array's elements best, then a length.
int merit(const Program& program, Id leaf) {
  if (leaf == no_node) return 0;
  return program[leaf].op != Op::parameter ? 2 : program.rank(leaf) > 0 ? 3 : 1;
}

/// Whether faults pass through it.
bool joins_faults(const Node& node) {
  return node.type == Type::boolean &&
         (node.is(Primitive::bit_or) || node.is(Primitive::bit_and) || node.is(Primitive::select));
}

class CauseFinder {
 public:
  explicit CauseFinder(Graph& graph) : graph_(graph), scalars_(graph) {}

  Cause run(Id fault) {
    walk_up(
        graph_, fault,
        [&](Id id) {
          return causes_.contains(id) || (graph_[id].op != Op::fault && !joins_faults(graph_[id]));
        },
        [&](Id id) { causes_[id] = compute(graph_[id]); });
    return of(fault).value_or(unknown());
  }

 private:
  /// Nothing for a plain condition.
  std::optional<Cause> of(Id id) const {
    return causes_.contains(id) ? causes_.at(id) : std::nullopt;
  }

  Cause unknown() const { return {scalars_.constant(FaultSite().bits()), scalars_.constant(0)}; }

  std::optional<Cause> compute(const Node& node) const {
    const Id first = node.operands.front();
    const Id last = node.operands.back();
    if (node.op == Op::fault) {
      // A loop that was unrolled has kept its causes after all.
      if (of(first) && FaultSite::from_bits(node.index).culprit != Culprit::value) return of(first);
      return Cause{scalars_.constant(node.index), last};
    }
    if (node.is(Primitive::bit_or)) {
      if (!of(first) && !of(last)) return std::nullopt;
      return choose(first, of(first).value_or(unknown()), of(last).value_or(unknown()));
    }
    const std::optional<Cause> taken = of(node.operands[node.operands.size() - 2]);
    if (!taken || !of(last)) return taken ? taken : of(last);
    return node.is(Primitive::select) ? choose(first, *taken, *of(last)) : taken;
  }

  Cause choose(Id condition, Cause a, Cause b) const {
    if (graph_[a.culprit].type != graph_[b.culprit].type) {
      a.culprit = scalars_.cast(a.culprit, Type::i64);
      b.culprit = scalars_.cast(b.culprit, Type::i64);
    }
    return {scalars_.apply(Primitive::select, {condition, a.site, b.site}),
            scalars_.apply(Primitive::select, {condition, a.culprit, b.culprit})};
  }

  Graph& graph_;
  Scalars scalars_;
  std::unordered_map<Id, std::optional<Cause>> causes_;
};

}  // namespace

FaultSites::FaultSites(const Program& program, Graph& graph)
    : program_(program), graph_(graph), scalars_(graph), sources_(program.graph().size(), no_node) {
  for (Id id = 0; id < sources_.size(); ++id) {
    const Node& node = program[id];
    if (node.operands.empty() &&
        (node.op == Op::parameter || node.op == Op::extent || node.op == Op::ragged))
      sources_[id] = id;
    for (const Id operand : node.operands) {
      if (merit(program, sources_[operand]) > merit(program, sources_[id]))
        sources_[id] = sources_[operand];
    }
  }
}

FaultSite FaultSites::site(FaultKind kind, Id node, Id about) const {
  const auto named = program_.operations.find(node);
  const Id source = sources_[about];
  const std::uint32_t argument = source == no_node ? 0 : program_[source].index + 1;
  return {kind, Culprit::none,
          named == program_.operations.end() ? std::uint8_t{0} : operation_number(named->second),
          std::uint16_t(argument <= UINT16_MAX ? argument : 0)};
}

FaultSite FaultSites::site(FaultKind kind, const Requirement& requirement) const {
  FaultSite found = site(kind, no_node, requirement.values.front());
  found.operation = operation_number(requirement.operation);
  return found;
}

Id FaultSites::wrap(FaultSite site, Id condition, Culprit culprit, Id value) const {
  site.culprit = culprit;
  // A narrow index stays narrow, which saves a GPU's threads a register and an instruction.
  const Node& node = graph_[value];
  const Type source = node.is(Primitive::cast) ? graph_[node.operands[0]].type : node.type;
  if (is_integer(source) && (size_of(source) < 4 || source == Type::i32))
    value = scalars_.cast(value, Type::i32);
  return scalars_.add({Op::fault, Type::boolean, {condition, value}, site.bits()});
}

Id FaultSites::with_value(FaultSite site, Id condition, Id value) const {
  return value == no_node ? wrap(site, condition, Culprit::none, scalars_.constant(0))
                          : wrap(site, condition, Culprit::value, value);
}

Id FaultSites::with_row(FaultSite site, Id condition, Id value) const {
  const Ids& axes = graph_.free(condition);
  const auto outermost =
      std::ranges::min_element(axes, {}, [&](Id id) { return graph_[id].index; });
  if (outermost == axes.end() || graph_[*outermost].op != Op::axis)
    return with_value(site, condition, value);
  return wrap(site, condition, Culprit::row, *outermost);
}

Id FaultSites::carried(Id flag, Id fault, bool per_row) const {
  if (is_constant(graph_, fault, 0)) return fault;
  std::optional<FaultSite> common;
  walk(graph_, {fault}, [&](Id id) {
    if (graph_[id].op != Op::fault) return joins_faults(graph_[id]);
    FaultSite own = FaultSite::from_bits(graph_[id].index);
    own.culprit = Culprit::none;
    if (common && common->operand != own.operand) own.operand = common->operand = 0;
    common = !common || common == own ? own : FaultSite();
    return false;
  });
  const FaultSite site = common.value_or(FaultSite());
  return per_row ? with_row(site, flag) : with_value(site, flag, no_node);
}

Cause cause_of(Graph& graph, Id fault) { return CauseFinder(graph).run(fault); }

}  // namespace segfold::ir

#include "codegen/print/monoid.hpp"

#include <fmt/format.h>

#include "codegen/print/declarations.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Ids;
using ir::Op;

void print_monoid(PhaseText& out, StageIndex& index, Size depth, const NewFunction& new_function) {
  const ir::Graph& graph = index.graph();
  FunctionPrinter identity = new_function();
  FunctionPrinter combine = new_function();
  FunctionPrinter start = new_function();
  FunctionPrinter step = new_function();
  FunctionPrinter close = new_function();
  Record& local = out.local;
  Names operators;
  bool chunked = false;
  for (const Id fold : out.phase.folds) {
    const Id monoid = index.monoid(fold, depth);
    const Ids& parts = graph[monoid].operands;
    const Ids& identities = ir::results_of(graph, monoid, ir::identity_part);
    const Ids& locals = ir::results_of(graph, monoid, ir::start_part);
    const std::size_t first_state = out.state.size();
    const std::size_t first_local = local.size();
    out.monoids.emplace_back(monoid, first_state);
    chunked |= (graph[monoid].index & ir::chunked_flag) != 0;
    const auto found = ir::operators_of(graph, monoid);
    for (std::size_t member = 0; member < identities.size(); ++member) {
      const std::string name = out.state.add(graph[identities[member]].type);
      identity.assign("result." + name, identity.varying(identities[member]));
      if (found[member])
        operators.push_back(fmt::format("Tag<Operator::{}>{{}}, records.{}...",
                                        ir::info(*found[member]).name, name));
    }
    for (const Id member : locals) local.add(graph[member].type);

    const auto state_of = [&](std::string_view object) {
      return out.state.members_of(object, first_state, identities.size());
    };
    const auto local_of = [&](std::string_view object) {
      return local.members_of(object, first_local, locals.size());
    };
    const auto item_in = [&](FunctionPrinter& body) {
      Names names;
      for (const Id item : ir::as_fold(graph, fold).elements) {
        names.push_back(out.items.contains(item) ? "item." + out.items[item] : body.varying(item));
      }
      return names;
    };
    const auto apply = [&](FunctionPrinter& body, ir::MonoidPart part,
                           const std::vector<Names>& arguments, const Names& targets) {
      body.assign_call(targets, parts[part], arguments);
    };
    apply(combine, ir::combine_part, {state_of("left"), state_of("right")}, state_of("result"));
    apply(start, ir::start_part, {item_in(start)}, local_of("result"));
    apply(step, ir::step_part, {local_of("local"), item_in(step), {"offset"}}, local_of("result"));
    apply(close, ir::close_part, {local_of("local"), {"count"}, {"first"}}, state_of("result"));
  }

  const bool is_huge = out.state.is_huge();
  out.text += flags({{"chunked", chunked}}) + out.state.print("State");
  out.text += chunked ? local.print("Local") : "template <int W> using Local = State<W>;\n";
  if (operators.size() == out.state.size()) out.text += print_visitor("operators", operators);
  out.text += lane_function("State", "identity", "", identity, is_huge);
  out.text += lane_function("State", "combine", ", const State<W>& left, const State<W>& right",
                            combine, is_huge);
  out.text += lane_function("Local", "start", ", const Item<W>& item", start, is_huge);
  out.text += lane_function(
      "Local", "step", ", const Local<W>& local, const Item<W>& item, const Value<i32, W>& offset",
      step, is_huge);
  out.text += lane_function(
      "State", "close",
      ", const Local<W>& local, const Value<i32, W>& count, const Value<i64, W>& first", close,
      is_huge);
}

void print_scan(PhaseText& out, const ir::Graph& graph, const std::map<Id, std::string>& running,
                const NewFunction& new_function) {
  FunctionPrinter empty = new_function();
  FunctionPrinter join = new_function();
  FunctionPrinter narrow = new_function();
  FunctionPrinter emit = new_function();
  std::array<bool, 2> is_used{};
  std::size_t first_local = 0;
  for (std::size_t scan = 0; scan < out.monoids.size(); ++scan) {
    const auto [widened, first_state] = out.monoids[scan];
    const Id monoid = ir::as_fold(graph, out.phase.folds[scan]).monoid;
    const Ids& identity = ir::results_of(graph, monoid, ir::identity_part);
    const auto local_of = [&](std::string_view object) {
      return out.local.members_of(object, first_local, identity.size());
    };
    for (std::size_t member = 0; member < identity.size(); ++member)
      empty.assign(local_of("result")[member], empty.varying(identity[member]));
    join.assign_call(local_of("result"), ir::part_of(graph, monoid, ir::combine_part),
                     {local_of("left"), local_of("right")});
    narrow.assign_call(
        local_of("result"), ir::part_of(graph, widened, ir::narrow_part),
        {out.state.members_of("state", first_state,
                              ir::results_of(graph, widened, ir::identity_part).size())});
    for (const auto& [id, member] : running) {
      const ir::Node& result = graph[id];
      if (result.operands[0] != out.phase.folds[scan]) continue;
      is_used.at(result.immediate) = true;
      emit.assign("element." + member,
                  local_of(result.immediate == 0 ? "after" : "before")[result.index]);
    }
    first_local += identity.size();
  }
  const bool is_huge = out.state.is_huge();
  out.text += flags({{"uses_after", is_used[0]}, {"uses_before", is_used[1]}});
  out.text += lane_function("Local", "empty", "", empty, is_huge);
  out.text += lane_function("Local", "join", ", const Local<W>& left, const Local<W>& right", join,
                            is_huge);
  out.text += lane_function("Local", "narrow", ", const State<W>& state", narrow, is_huge);
  out.text += lane_function("", "emit",
                            ", Element<W>& element, const Local<W>& before, const Local<W>& after",
                            emit, is_huge);
}

Id counted_by(const ir::Graph& graph, const ir::Phase& scans) {
  if (scans.folds.size() != 1) return ir::no_node;
  const auto fold = ir::as_fold(graph, scans.folds[0]);
  const auto operators = ir::operators_of(graph, fold.monoid);
  if (fold.elements.size() != 1 || operators.size() != 1 || operators[0] != ir::Primitive::add ||
      graph[ir::results_of(graph, fold.monoid, ir::start_part)[0]].op != Op::component)
    return ir::no_node;
  const ir::Node& item = graph[fold.elements[0]];
  const bool counts = item.is(ir::Primitive::select) && !is_float(item.type) &&
                      ir::is_constant(graph, item.operands[1], 1) &&
                      ir::is_constant(graph, item.operands[2], 0);
  return counts && item.type != Type::boolean ? item.operands[0] : ir::no_node;
}

}  // namespace segfold::codegen

// The facts that selectors weigh.
#include <algorithm>
#include <unordered_set>

#include "codegen/stage_index.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;

/// Assumed for a loop whose length the host does not know.
constexpr std::int64_t typical_loop_length = 16;
constexpr int gather_cost = 4;
constexpr std::int64_t largest_cost = std::int64_t{1} << 30;

/// The size of a generated record, whose members are laid out widest first.
int record_bytes(const ir::Graph& graph, const Ids& members) {
  int bytes = 0;
  int alignment = 1;
  for (const Id member : members) {
    bytes += size_of(graph[member].type);
    alignment = std::max(alignment, size_of(graph[member].type));
  }
  return std::max((bytes + alignment - 1) / alignment * alignment, 1);
}

class Describer {
 public:
  Describer(StageIndex& index, const Layout& layout) : index_(index), graph_(index.graph()) {
    for (const Stream& stream : layout.streams) {
      for (const StreamField& field : stream.fields) supplied_.insert(field.node);
    }
  }

  PhaseFacts facts_of(const ir::Phase& phase) {
    PhaseFacts facts;
    facts.reduces = facts.exact = facts.atomic = !phase.folds.empty();
    facts.writes_elements = !phase.element_stores.empty();
    Ids per_element = index_.element_roots(phase);
    Ids combined;
    Ids locals;
    for (const Id fold : phase.folds) {
      const Id monoid = index_.monoid(fold);
      const auto append = [&](Ids& list, ir::MonoidPart part) {
        const Ids& results = ir::results_of(graph_, monoid, part);
        list.insert(list.end(), results.begin(), results.end());
      };
      append(per_element, ir::step_part);
      append(combined, ir::combine_part);
      append(locals, ir::start_part);
      note_monoid(monoid, facts);
    }
    Ids items = index_.items(phase);
    if (index_.stage().key != ir::no_node) items.push_back(index_.stage().key);
    facts.item_bytes = record_bytes(graph_, items);
    facts.local_bytes = record_bytes(graph_, locals);
    facts.state_bytes = record_bytes(graph_, combined);
    facts.element_cost = cost_of(per_element, facts);
    PhaseFacts ignored;
    facts.combine_cost = cost_of(combined, ignored);
    return facts;
  }

 private:
  void note_monoid(Id monoid, PhaseFacts& facts) const {
    facts.commutative &= ir::is_commutative(graph_, monoid);
    facts.chunked |= (graph_[monoid].index & ir::chunked_flag) != 0;
    constexpr unsigned first_parameter = 2;  // of `close`
    ir::walk(graph_, ir::results_of(graph_, monoid, ir::close_part), [&](Id id) {
      facts.uses_positions |= graph_[id].op == Op::component && graph_[id].index == first_parameter;
      return !facts.uses_positions;
    });
    const auto operators = ir::operators_of(graph_, monoid);
    for (std::size_t member = 0; member < operators.size(); ++member) {
      const Type type = graph_[ir::results_of(graph_, monoid, ir::identity_part)[member]].type;
      const bool exact = operators[member] && !is_float(type);
      facts.exact &= exact;
      facts.atomic &=
          exact || (index_.stage().any_order && operators[member] == ir::Primitive::add);
      facts.multiplies |= operators[member] == ir::Primitive::multiply;
    }
  }

  Size cost_of(const Ids& roots, PhaseFacts& facts) {
    Real cost = 0;
    ir::walk(graph_, roots, [&](Id id) {
      const ir::Node& node = graph_[id];
      if (index_.is_outside_loops(id) && index_.level(id) != Level::element) {
        facts.uses_segment |= index_.level(id) == Level::segment;
        return node.op == Op::tuple;
      }
      const bool is_index =
          node.op == Op::axis || node.op == Op::flat_index || id == index_.position;
      if (!is_index) facts.widest_bytes = std::max(facts.widest_bytes, size_of(node.type));
      if (supplied_.contains(id)) return false;

      Real repeats = 1;
      for (const Id axis : graph_.free(id)) {
        if (graph_[axis].op != Op::axis || index_.is_stage_axis(axis)) continue;
        repeats *= Real(ir::extent_of(graph_, axis).value_or(typical_loop_length));
      }
      const bool gathers = node.op == Op::load && index_.level(id) != Level::call;
      facts.gathers |= gathers;
      cost += repeats * (node.op == Op::primitive ? ir::primitives()[node.index].cost
                         : gathers                ? gather_cost
                                                  : 0);
      return true;
    });
    return smaller(cost.truncated(), largest_cost);
  }

  StageIndex& index_;
  ir::Graph& graph_;
  std::unordered_set<Id> supplied_;
};

}  // namespace

Work describe(ir::Schedule& schedule, const ir::Stage& stage, const ir::Call& call) {
  StageIndex index(schedule, stage);
  Work work{&schedule, &stage, &call, find_layout(index, schedule, call), {}};
  Describer describer(index, work.layout);
  for (const ir::Phase& phase : stage.phases) work.phases.push_back(describer.facts_of(phase));
  for (const KeptValue& kept : index.kept_values())
    work.kept_bytes += size_of(schedule.graph[kept.node].type);
  work.key_per_column =
      work.is_keyed() && ir::intersects(schedule.graph.free(stage.key), stage.segment_axes);
  return work;
}

}  // namespace segfold::codegen

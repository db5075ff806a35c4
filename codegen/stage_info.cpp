#include "codegen/stage_info.hpp"

#include <algorithm>
#include <unordered_set>

#include "codegen/aliases.hpp"
#include "codegen/stage_index.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/cost.hpp"
#include "ir/lower/direction.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/tables.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;

/// Assumed for a loop whose length the host does not know.
constexpr std::int64_t typical_loop_length = 16;
constexpr int gather_cost = 4;
constexpr std::int64_t largest_cost = std::int64_t{1} << 30;

RecordLayout record_of(const ir::Graph& graph, const Ids& members) {
  RecordLayout record;
  for (const Id member : members) record.members.push_back(graph[member].type);
  return record;
}

/// Widens `record` until it is at least as large as `other`, however members are padded.
void cover(RecordLayout& record, RecordLayout other) {
  const auto widest_first = [](std::vector<Type>& members) {
    std::ranges::sort(members, std::greater(), [](Type type) { return size_of(type); });
  };
  widest_first(record.members);
  widest_first(other.members);
  if (other.members.size() > record.members.size()) std::swap(record, other);
  for (std::size_t member = 0; member < other.members.size(); ++member) {
    if (size_of(other.members[member]) > size_of(record.members[member]))
      record.members[member] = other.members[member];
  }
}

PhaseInfo total_of(const std::vector<PhaseInfo>& phases) {
  PhaseInfo total = phases.front();
  for (const PhaseInfo& phase : std::span(phases).subspan(1)) {
    using P = PhaseInfo;
    for (const auto flag : {&P::reduces, &P::scans, &P::scatters, &P::chunked, &P::multiplies,
                            &P::uses_segment, &P::uses_positions, &P::writes_elements,
                            &P::writes_segments, &P::may_fault, &P::gathers}) {
      total.*flag |= phase.*flag;
    }
    for (const auto flag : {&P::commutative, &P::exact, &P::atomic})
      total.*flag &= phase.*flag || !phase.reduces;
    for (const auto record : {&P::item, &P::local, &P::state}) cover(total.*record, phase.*record);
    total.widest_bytes = std::max(total.widest_bytes, phase.widest_bytes);
    total.element_cost += phase.element_cost;
    total.combine_cost += phase.combine_cost;
  }
  return total;
}

/// The innermost axis of that kind, if some function reads its index.
Id innermost_axis(Along along, const Layout& layout, const ir::Graph& graph) {
  for (const Access& access : layout.accesses) {
    const Step step = along == Along::elements ? access.element_step() : access.segment_step();
    if (step == Step::unit && graph[access.fields[0].node].op == Op::axis)
      return access.fields[0].node;
  }
  return ir::no_node;
}

Ids gathered_rows(Id axis, StageIndex& index, const ir::Schedule& schedule) {
  Ids found;
  for (const ir::Phase& phase :
       axis == ir::no_node ? std::span<const ir::Phase>() : index.stage().phases) {
    ir::walk(schedule.graph, index.element_roots(phase), [&](Id id) {
      if (index.level(id) != Level::element) return false;
      if (ir::reads_along(schedule, id, axis) && index.is_outside_loops(id) &&
          ir::is_indirect(schedule.graph, id))
        found.push_back(id);
      return true;
    });
  }
  return ir::sorted(found);
}

bool runs_across(const StageInfo& info, const ir::Graph& graph) {
  const Layout& layout = info.layout;
  if (layout.segment_extents.back() == 1) return false;
  ir::Direction direction;
  for (const Id row : info.rows_along) direction.add(size_of(graph[row].type), 1, 2);
  for (const Id row : info.rows_across) direction.add(size_of(graph[row].type), 2, 1);
  for (const Access& access : layout.accesses) {
    if (!access.per_element || access.role == Access::Role::induction) continue;
    const int bytes = access.bytes * std::popcount(access.phases);
    direction.add(bytes, access.element_strides.back(), access.segment_strides.back());
  }
  return direction.runs_across();
}

class PhaseMeasure {
 public:
  PhaseMeasure(StageIndex& index, const Layout& layout) : index_(index), graph_(index.graph()) {
    for (const Access& access : layout.accesses) {
      for (const AccessField& field : access.fields) supplied_.insert(field.node);
    }
  }

  PhaseInfo of(const ir::Phase& phase) {
    PhaseInfo facts;
    facts.reduces = facts.exact = facts.atomic = !phase.folds.empty();
    facts.scans = !phase.scans.empty();
    facts.gathers = facts.scatters = !phase.scatters.empty();
    facts.writes_elements = !phase.element_stores.empty();
    facts.writes_segments = !phase.segment_stores.empty() || phase.segment_fault != ir::no_node;
    facts.may_fault = phase.element_fault != ir::no_node || phase.key_fault != ir::no_node ||
                      phase.segment_fault != ir::no_node;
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
    facts.item = record_of(graph_, items);
    facts.local = record_of(graph_, locals);
    facts.state = record_of(graph_, combined);
    facts.element_cost = cost_of(per_element, facts);
    PhaseInfo ignored;
    facts.combine_cost = cost_of(combined, ignored);
    return facts;
  }

 private:
  void note_monoid(Id monoid, PhaseInfo& facts) const {
    facts.commutative &= ir::is_commutative(graph_, monoid);
    facts.chunked |= (graph_[monoid].index & ir::chunked_flag) != 0;
    facts.uses_positions |= ir::uses_positions(graph_, monoid);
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

  Size cost_of(const Ids& roots, PhaseInfo& facts) {
    Real cost = 0;
    Ids loop_variables;
    ir::walk(graph_, roots, [&](Id id) {
      const ir::Node& node = graph_[id];
      if (index_.is_outside_loops(id) && index_.level(id) != Level::element) {
        facts.uses_segment |= index_.level(id) == Level::segment;
        return node.op == Op::tuple;
      }
      const bool is_index =
          node.op == Op::axis || node.op == Op::flat_index || node.op == Op::position;
      if (!is_index) facts.widest_bytes = std::max(facts.widest_bytes, size_of(node.type));
      if (supplied_.contains(id) || index_.is_stage_scan(id)) return false;
      if (node.op == Op::iterate) {
        loop_variables.push_back(ir::as_lambda(graph_, ir::as_iterate(node).body).variable);
        facts.gathers = true;
      }

      Real repeats = 1;
      for (const Id axis : graph_.free(id)) {
        if (graph_[axis].op == Op::axis ? index_.is_stage_axis(axis)
                                        : !ir::contains(loop_variables, axis))
          continue;
        repeats *= Real(ir::extent_of(graph_, axis).value_or(typical_loop_length));
      }
      const bool gathers = node.op == Op::load && index_.level(id) != Level::call;
      facts.gathers |= gathers;
      cost += repeats * (gathers ? gather_cost : node.op == Op::loop ? 0 : ir::own_cost(node));
      return true;
    });
    return smaller(cost.truncated(), largest_cost);
  }

  StageIndex& index_;
  ir::Graph& graph_;
  std::unordered_set<Id> supplied_;
};

}  // namespace

int RecordLayout::packed_bytes(int least_member_bytes) const {
  int sum = 0;
  for (const Type type : members) sum += std::max(size_of(type), least_member_bytes);
  return sum;
}

int RecordLayout::bytes(int least_member_bytes) const {
  int alignment = least_member_bytes;
  for (const Type type : members) alignment = std::max(alignment, size_of(type));
  return std::max(static_cast<int>(round_up(packed_bytes(least_member_bytes), alignment)),
                  alignment);
}

StageInfo describe(ir::Schedule& schedule, const ir::Stage& stage, const ir::Call& call,
                   bool plain_values) {
  StageInfo info;
  info.index = std::make_shared<StageIndex>(schedule, stage, call);
  info.layout = find_layout(*info.index, schedule);
  PhaseMeasure measure(*info.index, info.layout);
  for (const ir::Phase& phase : stage.phases) {
    info.phases.push_back(measure.of(phase));
    info.scans.push_back(measure.of(StageIndex::scan_of(phase)));
  }
  info.total_scan = total_of(info.scans);
  info.total = total_of(info.phases);
  info.column_axis = innermost_axis(Along::segments, info.layout, schedule.graph);
  info.rows_across = gathered_rows(info.column_axis, *info.index, schedule);
  info.rows_along = gathered_rows(innermost_axis(Along::elements, info.layout, schedule.graph),
                                  *info.index, schedule);
  info.runs_across = runs_across(info, schedule.graph);
  for (const SavedValue& saved : info.index->saved_values())
    info.saved_bytes += size_of(schedule.graph[saved.node].type);
  if (stage.segments) info.offsets = schedule.memories[*stage.segments].offsets;
  info.has_loose_bound = stage.segments && !ir::can_store(schedule, stage.element_axes);
  info.is_keyed = stage.key != ir::no_node;
  info.any_order = stage.any_order;
  info.by_rank = stage.by_rank;
  if (stage.group_count) info.group_count = info.index->base_of(*stage.group_count);
  if (stage.group_keys) info.group_keys = info.index->base_of(*stage.group_keys);
  info.key_per_column =
      info.is_keyed && ir::intersects(schedule.graph.free(stage.key), stage.segment_axes);
  info.plain_values = plain_values;
  info.in_place = maps_in_place(schedule.graph, stage, call);
  return info;
}

}  // namespace segfold::codegen

#include "codegen/stage_index.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/accumulators.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Ids;
using ir::Op;

StageIndex::StageIndex(ir::Schedule& schedule, const ir::Stage& stage, const ir::Call& call)
    : schedule_(schedule),
      call_(call),
      graph_(schedule.graph),
      stage_(stage),
      axes_(ir::set_union(ir::sorted(stage.segment_axes), ir::sorted(stage.element_axes))) {
  for (int phase = 0; phase < std::ssize(stage.phases); ++phase) {
    for (const Id fold : stage.phases[phase].folds) ready_after_[fold] = phase;
  }
  if (!stage.segments) return;
  length = graph_[stage.element_axes[0]].operands[0];
  begin = graph_[length].operands[1];
  position = ir::Scalars(graph_).apply(ir::Primitive::add, {begin, stage.element_axes[0]});
}

bool StageIndex::is_outside_loops(Id id) const {
  return std::ranges::all_of(graph_.free(id), [&](Id axis) { return is_stage_axis(axis); });
}

Level StageIndex::level(Id id) {
  if (ir::intersects(graph_.free(id), stage_.element_axes)) return Level::element;
  return ir::intersects(graph_.free(id), axes_) || ready_after(id) >= 0 ? Level::segment
                                                                        : Level::call;
}

int StageIndex::ready_after(Id id) {
  if (!graph_.has_loop(id)) return -1;
  if (const auto found = ready_after_.find(id); found != ready_after_.end()) return found->second;
  int phase = -1;
  for (const Id operand : graph_[id].operands) {
    phase = std::max(phase, ir::deeper([&] { return ready_after(operand); }));
  }
  return ready_after_[id] = phase;
}

Ids StageIndex::items(const ir::Phase& phase) {
  Ids found;
  std::unordered_set<Id> seen;
  for (const Id fold : phase.folds) {
    for (const Id item : graph_[graph_[fold].operands[1]].operands) {
      if (level(item) != Level::call && seen.insert(item).second) found.push_back(item);
    }
  }
  if (found.empty() && !phase.folds.empty() && stage_.key == ir::no_node) {
    const Ids& constants = graph_[graph_[phase.folds[0]].operands[1]].operands;
    if (!constants.empty()) found.push_back(constants[0]);
  }
  return found;
}

Ids StageIndex::element_roots(const ir::Phase& phase) {
  Ids roots = items(phase);
  roots.insert(roots.end(), {stage_.key, phase.element_fault, phase.key_fault});
  for (const ir::Store& store : phase.element_stores) roots.push_back(store.value);
  return roots;
}

Ids StageIndex::segment_roots(const ir::Phase& phase) {
  Ids roots{phase.segment_fault};
  for (const ir::Store& store : phase.segment_stores) roots.push_back(store.value);
  return roots;
}

Id StageIndex::monoid(Id fold, Size depth) const {
  const Id written = graph_[fold].operands[2];
  return stage_.any_order ? written : ir::widen(graph_, written, depth);
}

std::vector<SavedValue> StageIndex::saved_values() {
  const auto is_costly = [&](Id root) {
    int cost = 0;
    ir::walk(graph_, {root}, [&](Id id) {
      if (level(id) != Level::element) return false;
      const ir::Node& node = graph_[id];
      cost += node.op == Op::primitive ? ir::primitives()[node.index].cost
              : node.op == Op::loop    ? ir::costly
                                       : 0;
      return cost < ir::costly && node.op != Op::load;
    });
    return cost >= ir::costly;
  };
  std::vector<SavedValue> saved;
  std::unordered_map<Id, int> computed_in;
  for (int phase = 0; phase < std::ssize(stage_.phases) && stage_.phases.size() > 1; ++phase) {
    ir::walk(graph_, element_roots(stage_.phases[phase]), [&](Id id) {
      if (level(id) != Level::element) return false;
      if (graph_[id].type == Type::record || !is_outside_loops(id)) return true;
      const int first = computed_in.try_emplace(id, phase).first->second;
      if (first == phase) return true;
      if (std::ranges::count(saved, id, &SavedValue::node) == 0 && is_costly(id))
        saved.push_back({id, first});
      return false;
    });
  }
  return saved;
}

Word StageIndex::base_of(Id load) const {
  const ir::Memory& memory = this->memory(load);
  switch (memory.kind) {
    case ir::Memory::Kind::argument: return {slot::argument(memory.index)};
    case ir::Memory::Kind::result:
      return {slot::result(static_cast<int>(call_.arguments.size()), memory.index)};
    default: return {slot::temporaries, memory.offset};
  }
}

}  // namespace segfold::codegen

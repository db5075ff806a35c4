#include "codegen/stage_index.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "ir/accumulators.hpp"
#include "ir/lower/cost.hpp"
#include "ir/lower/scalars.hpp"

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
  const ir::RaggedAxis ragged = *ir::as_ragged(schedule, stage.element_axes[0]);
  length = ragged.length;
  begin = ragged.begin;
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

int StageIndex::ready_after(Id value) {
  const auto known = [&](Id id) { return graph_.has_loop(id) ? ready_after_.at(id) : -1; };
  ir::walk_up(
      graph_, value, [&](Id id) { return !graph_.has_loop(id) || ready_after_.contains(id); },
      [&](Id id) {
        int phase = -1;
        for (const Id operand : graph_[id].operands) phase = std::max(phase, known(operand));
        ready_after_[id] = phase;
      });
  return known(value);
}

Ids StageIndex::items(const ir::Phase& phase) {
  Ids found;
  std::unordered_set<Id> seen;
  for (const Id fold : phase.folds) {
    for (const Id item : ir::as_fold(graph_, fold).elements) {
      if (level(item) != Level::call && seen.insert(item).second) found.push_back(item);
    }
  }
  if (found.empty() && !phase.folds.empty() && stage_.key == ir::no_node) {
    const Ids& constants = ir::as_fold(graph_, phase.folds[0]).elements;
    if (!constants.empty()) found.push_back(constants[0]);
  }
  return found;
}

ir::Phase StageIndex::scan_of(const ir::Phase& phase) {
  ir::Phase scan;
  scan.folds = phase.scans;
  return scan;
}

bool StageIndex::is_stage_scan(Id id) const {
  return graph_[id].op == Op::running && is_stage_axis(ir::as_fold(graph_, id).axes[0]);
}

Id StageIndex::monoid(Id fold, Size depth) const {
  const Id written = ir::as_fold(graph_, fold).monoid;
  return stage_.any_order ? written : ir::widen(graph_, written, depth);
}

std::vector<SavedValue> StageIndex::saved_values() {
  const auto is_given = [&](Id id) {
    return level(id) != Level::element || graph_[id].op == Op::load || is_stage_scan(id);
  };
  std::vector<SavedValue> saved;
  std::unordered_map<Id, int> computed_in;
  for (int phase = 0; phase < std::ssize(stage_.phases) && stage_.phases.size() > 1; ++phase) {
    ir::walk(graph_, element_roots(stage_.phases[phase]), [&](Id id) {
      if (level(id) != Level::element || is_stage_scan(id)) return false;
      if (graph_[id].type == Type::record || !is_outside_loops(id)) return true;
      const int first = computed_in.try_emplace(id, phase).first->second;
      if (first == phase) return true;
      if (std::ranges::count(saved, id, &SavedValue::node) == 0 &&
          ir::is_costly(graph_, id, is_given))
        saved.push_back({id, first});
      return false;
    });
  }
  return saved;
}

std::string StageIndex::constants_address(const ir::Node& load) {
  const auto [entry, is_new] = constant_numbers_.try_emplace(load.index, constant_numbers_.size());
  if (is_new) {
    const ir::Memory& memory = schedule_.memories[load.index];
    constants_ +=
        fmt::format("SF_CONSTANTS u{} constants{}[] = {{{:#x}}};\n", 8 * memory.element_bytes,
                    entry->second, fmt::join(*memory.values, ","));
  }
  return fmt::format("u64(constants{})", entry->second);
}

Word StageIndex::base_of(std::uint32_t number) const {
  return codegen::base_of(schedule_.memories[number], call_);
}

Word base_of(const ir::Memory& memory, const ir::Call& call) {
  switch (memory.kind) {
    case ir::Memory::Kind::argument: return {slot::argument(memory.index)};
    case ir::Memory::Kind::result:
      return {slot::result(static_cast<int>(call.arguments.size()), memory.index)};
    default: return {slot::temporaries, memory.offset};
  }
}

}  // namespace segfold::codegen

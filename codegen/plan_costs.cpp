#include "codegen/plan_costs.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/stage_index.hpp"
#include "ir/lower/cost.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::codegen {
namespace {

using ir::Id;
using ir::Ids;
using ir::Op;
using Kind = ir::Memory::Kind;

/// Small enough for the sum of a plan's counts to fit.
std::int64_t counted(double value) { return static_cast<std::int64_t>(std::min(value, 0x1p48)); }

}  // namespace

std::optional<std::int64_t> PlanCosts::most_steps(Id axis) const {
  const std::optional<Size> most =
      ir::IndexBounds(schedule_).most(schedule_.graph[axis].operands[0]);
  return most ? std::optional(std::max<std::int64_t>(most->hint(), 0)) : std::nullopt;
}

double PlanCosts::points(const Ids& axes) const {
  const ir::Graph& graph = schedule_.graph;
  double product = 1;
  for (const Id axis : axes) {
    if (graph[axis].op != Op::axis) return INFINITY;
    if (const auto row = ir::along_segment(graph, axis)) {
      const ir::Memory& offsets = schedule_.memories[row->offsets];
      product *= double((offsets.offsets->last - offsets.offsets->first).hint()) /
                 double(std::max<std::int64_t>(offsets.extents[0].hint() - 1, 1));
    } else {
      product *= double(ir::extent_of(graph, axis) ? ir::extent_of(graph, axis)->hint()
                                                   : most_steps(axis).value_or(INT64_MAX));
    }
  }
  return product;
}

void PlanCosts::count(Id load, Traffic& traffic) const {
  const ir::Node& node = schedule_.graph[load];
  const double reads = points(schedule_.graph.free(load));
  if (reads > 0) traffic[node.index] += reads * size_of(node.type);
}

double PlanCosts::total(Traffic& traffic, std::optional<Kind> kind) const {
  double sum = 0;
  for (auto& [number, bytes] : traffic) {
    const ir::Memory& memory = schedule_.memories[number];
    double size = memory.element_bytes;
    for (std::size_t axis = 0; axis < memory.extents.size(); ++axis) {
      if (memory.strides[axis].hint() != 0) size *= double(memory.extents[axis].hint());
    }
    bytes = std::min(std::round(bytes), size);
    if (kind.value_or(memory.kind) == memory.kind) sum += bytes;
  }
  return sum;
}

void PlanCosts::add(const StageInfo& info, Plan& plan) {
  const ir::Graph& graph = schedule_.graph;
  const ir::Stage& stage = info.index->stage();
  Plan::Stage& summary = plan.stages.back();
  Traffic reads;
  Traffic writes;
  Ids roots;
  for (const ir::Phase& phase : stage.phases) {
    for (const Ids& more : {info.index->element_roots(phase), ir::segment_roots(phase)})
      roots.insert(roots.end(), more.begin(), more.end());
    for (const auto* stores : {&phase.element_stores, &phase.scatters, &phase.segment_stores}) {
      for (const ir::Store& store : *stores) count(store.place, writes);
    }
  }
  if (stage.segments) roots.push_back(info.index->length);
  ir::walk(graph, roots, [&](Id id) {
    const ir::Node& node = graph[id];
    if (node.op == Op::load) count(id, reads);
    if (node.op == Op::iterate) summary.loops.push_back(-1);
    if (node.op == Op::loop) {
      double steps = 1;
      for (const Id axis : ir::as_fold(graph, id).axes)
        steps *= double(most_steps(axis).value_or(-1));
      summary.loops.push_back(counted(steps));
    }
    const bool is_work = node.type != Type::i64 && info.index->level(id) == Level::element;
    if (is_work && !computed_.insert(id).second) summary.recomputed += ir::own_cost(node);
    return node.op != Op::fold;
  });

  summary.instructions = (info.total.element_cost + info.total_scan.element_cost).hint();
  summary.recomputed = std::min(summary.recomputed, summary.instructions);
  add_traffic(std::move(reads), std::move(writes), plan);
}

void PlanCosts::add(const ir::Sort& sort, Plan& plan) {
  Traffic reads;
  Traffic writes;
  for (const std::uint32_t memory : sort.reads()) reads[memory] = INFINITY;
  for (const std::uint32_t memory : sort.writes()) writes[memory] = INFINITY;
  reads[sort.keys] = double((sort.copies * sort.length).hint()) * size_of(sort.type);
  add_traffic(std::move(reads), std::move(writes), plan);
}

void PlanCosts::add_traffic(Traffic reads, Traffic writes, Plan& plan) {
  Plan::Stage& summary = plan.stages.back();
  summary.bytes_read = counted(total(reads));
  summary.bytes_written = counted(total(writes));
  summary.bytes_stored = counted(total(writes, Kind::temporary));
  for (const auto& [number, bytes] : reads) least_[number] = std::max(least_[number], bytes);
  for (const auto& [number, bytes] : writes) least_[number] += bytes;
  plan.least_bytes = counted(total(least_, Kind::argument) + total(least_, Kind::result));
}

}  // namespace segfold::codegen

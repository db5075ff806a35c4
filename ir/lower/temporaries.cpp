#include "ir/lower/temporaries.hpp"

#include <algorithm>
#include <utility>

#include "ir/lower/scalars.hpp"
#include "ir/sizes.hpp"

namespace segfold::ir {
namespace {

bool only_reports(const Graph& graph, Id id) {
  return graph[id].op == Op::fold && (graph[id].index & reports_flag) != 0;
}

class Connector {
 public:
  Connector(std::vector<Stage>& stages, const Producers& producers, Schedule& schedule)
      : stages_(stages),
        producers_(producers),
        schedule_(schedule),
        graph_(schedule.graph),
        scalars_(graph_),
        rewritten_(stages.size()) {}

  void run() {
    for (int index = 0; index < std::ssize(stages_); ++index) {
      Stage& stage = stages_[index];
      if (stage.key != no_node) stage.key = rewrite(stage.key, index);
      for (Phase& phase : stage.phases) connect(phase, index);
    }
    for (const auto& [origin, store] : passed_on_) {
      stages_[origin.stage].phases[origin.phase].segment_stores.push_back(store);
    }
  }

 private:
  static constexpr int nowhere = -1;
  static constexpr int anywhere = -2;

  void connect(Phase& phase, int stage) {
    for (auto* stores : {&phase.element_stores, &phase.segment_stores}) {
      for (Store& store : *stores) store.value = rewrite(store.value, stage);
    }
    for (Id* fault : {&phase.element_fault, &phase.segment_fault}) {
      if (*fault == no_node) continue;
      const Id condition = rewrite(std::exchange(*fault, no_node), stage);
      add_fault(graph_, *fault, condition);
    }
    Ids folds;
    for (Id& fold : phase.folds) {
      fold = rewrite(fold, stage);
      const Ids& elements = graph_[graph_[fold].operands[1]].operands;
      if (only_reports(graph_, fold)) {
        add_fault(graph_, phase.element_fault, elements[0]);
        add_fault(graph_, phase.key_fault, elements[1]);
      } else if (!contains(folds, fold)) {
        folds.push_back(fold);
      }
    }
    // A phase that reduced something must still do so, or its stage would change its kind.
    if (!folds.empty()) phase.folds = folds;
  }

  /// The stage, and its first phase, whose `finish` can compute a value from its own results alone.
  Producer origin_of(Id id) {
    const Node& node = graph_[id];
    if (!graph_.has_loop(id)) return {anywhere};
    if (node.op == Op::fold)
      return only_reports(graph_, id) ? Producer{nowhere} : producers_.at(id);
    if (node.op != Op::primitive && node.op != Op::result) return {nowhere};
    if (const auto found = origins_.find(id); found != origins_.end()) return found->second;
    Producer origin{anywhere};
    for (const Id operand : node.operands) {
      const Producer part = deeper([&] { return origin_of(operand); });
      if (part.stage == anywhere) continue;
      const bool agrees = (origin.stage == anywhere || origin.stage == part.stage) &&
                          graph_.free(operand) == graph_.free(id);
      origin = {agrees ? part.stage : nowhere, std::max(origin.phase, part.phase)};
    }
    return origins_[id] = origin;
  }

  Id rewrite(Id id, int stage) {
    if (!graph_.has_loop(id)) return id;
    if (const auto found = rewritten_[stage].find(id); found != rewritten_[stage].end())
      return found->second;
    const Id result = deeper([&] { return compute(id, stage); });
    return rewritten_[stage][id] = result;
  }

  Id compute(Id id, int stage) {
    const Node& node = graph_[id];
    if (node.op == Op::result && only_reports(graph_, node.operands[0]))
      return scalars_.constant(false);
    const Producer origin = node.op == Op::fold ? Producer{stage} : origin_of(id);
    if (origin.stage >= 0 && origin.stage != stage) return pass_on(id, origin);

    Ids operands = node.operands;
    for (std::size_t position = node.op == Op::lookup ? 1 : 0; position < operands.size();
         ++position) {
      operands[position] = rewrite(operands[position], stage);
    }
    if (node.op != Op::lookup) return scalars_.rebuild(id, operands);

    // The table's own indices come last in its place.
    Node load = graph_[producers_.at(operands[0]).place];
    load.operands[0] = operands[1];
    std::copy_backward(operands.begin() + 2, operands.end(), load.operands.end());
    return graph_.add(load);
  }

  Id pass_on(Id value, const Producer& origin) {
    if (const auto found = places_.find(value); found != places_.end()) return found->second;
    const Id place =
        new_temporary(schedule_, graph_[value].type, stages_[origin.stage].segment_axes);
    const Store store{place, rewrite(value, origin.stage)};
    passed_on_.emplace_back(origin, store);
    return places_[value] = place;
  }

  std::vector<Stage>& stages_;
  const Producers& producers_;
  Schedule& schedule_;
  Graph& graph_;
  Scalars scalars_;
  std::vector<std::unordered_map<Id, Id>> rewritten_;
  std::unordered_map<Id, Producer> origins_;
  std::unordered_map<Id, Id> places_;
  std::vector<std::pair<Producer, Store>> passed_on_;
};

}  // namespace

Id new_temporary(Schedule& schedule, Type type, const Ids& axes, const Ids& indices,
                 const Ids& extents) {
  Graph& graph = schedule.graph;
  Memory memory{Memory::Kind::temporary, 0, size_of(type), {}, {}};
  for (const Id axis : axes) memory.extents.push_back(volume(graph, {axis}));
  for (const Id extent : extents) memory.extents.push_back(*known_value(graph, extent));
  Size bytes = memory.element_bytes;
  memory.strides.resize(memory.extents.size());
  for (std::size_t axis = memory.extents.size(); axis-- > 0;) {
    memory.strides[axis] = bytes;
    bytes = checked_product(std::array{bytes, memory.extents[axis]});
  }

  Ids operands{Scalars(graph).constant(true)};
  operands.insert(operands.end(), axes.begin(), axes.end());
  operands.insert(operands.end(), indices.begin(), indices.end());
  schedule.memories.push_back(std::move(memory));
  return graph.add(
      {Op::load, type, operands, static_cast<std::uint32_t>(schedule.memories.size() - 1)});
}

void add_fault(Graph& graph, Id& faults, Id condition) {
  if (condition == no_node || is_constant(graph, condition, 0)) return;
  faults = faults == no_node ? condition : Scalars(graph).either(faults, condition);
}

void connect_stages(std::vector<Stage>& stages, const Producers& producers, Schedule& schedule) {
  Connector(stages, producers, schedule).run();
}

}  // namespace segfold::ir

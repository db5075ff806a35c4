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

class StageConnector {
 public:
  StageConnector(std::vector<Stage>& stages, const Producers& producers, Schedule& schedule)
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
      for (Phase& phase : stage.phases) {
        connect(phase, index);
        find_scans(stage, phase);
      }
    }
    // NOLINTNEXTLINE(modernize-loop-convert): rewriting one may pass on more
    for (std::size_t next = 0; next < passed_on_.size(); ++next) {
      auto [origin, store] = passed_on_[next];
      store.value = rewrite(store.value, origin.stage);
      stages_[origin.stage].phases[origin.phase].segment_stores.push_back(store);
    }
  }

 private:
  static constexpr int nowhere = -1;
  static constexpr int anywhere = -2;

  void connect(Phase& phase, int stage) {
    for (auto* stores : {&phase.element_stores, &phase.scatters, &phase.segment_stores}) {
      for (Store& store : *stores)
        store = {rewrite(store.place, stage), rewrite(store.value, stage)};
    }
    for (Id* fault : {&phase.element_fault, &phase.segment_fault}) {
      if (*fault == no_node) continue;
      const Id condition = rewrite(std::exchange(*fault, no_node), stage);
      add_fault(graph_, *fault, condition);
    }
    Ids folds;
    for (Id& fold : phase.folds) {
      fold = rewrite(fold, stage);
      const Ids& elements = as_fold(graph_, fold).elements;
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

  void find_scans(const Stage& stage, Phase& phase) const {
    walk(graph_, element_roots(graph_, stage, phase), [&](Id id) {
      const bool is_scan =
          graph_[id].op == Op::running && as_fold(graph_, id).axes == stage.element_axes;
      if (is_scan) phase.scans.push_back(id);
      return graph_.has_loop(id) && !is_scan && graph_[id].op != Op::fold;
    });
  }

  /// The stage, and its first phase, whose `finish` can compute a value from its own results alone.
  Producer origin_of(Id value) {
    const auto known = [&](Id id) -> std::optional<Producer> {
      const Op op = graph_[id].op;
      if (!graph_.has_loop(id)) return Producer{anywhere};
      if (op == Op::fold) return only_reports(graph_, id) ? Producer{nowhere} : producers_.at(id);
      if (op != Op::primitive && op != Op::result) return Producer{nowhere};
      const auto found = origins_.find(id);
      return found != origins_.end() ? std::optional(found->second) : std::nullopt;
    };
    walk_up(
        graph_, value, [&](Id id) { return known(id).has_value(); },
        [&](Id id) {
          Producer origin{anywhere};
          for (const Id operand : graph_[id].operands) {
            const Producer part = *known(operand);
            if (part.stage == anywhere) continue;
            const bool agrees = (origin.stage == anywhere || origin.stage == part.stage) &&
                                graph_.free(operand) == graph_.free(id);
            origin = {agrees ? part.stage : nowhere, std::max(origin.phase, part.phase)};
          }
          origins_[id] = origin;
        });
    return *known(value);
  }

  Id rewrite(Id root, int stage) {
    std::unordered_map<Id, Id>& done = rewritten_[stage];
    const auto rewritten = [&](Id id) { return done.contains(id) ? done[id] : id; };
    const auto is_done = [&](Id id) {
      const Node& node = graph_[id];
      if (!graph_.has_loop(id) || node.op == Op::table || done.contains(id)) return true;
      const Producer origin = node.op == Op::fold ? Producer{stage} : origin_of(id);
      if (node.op == Op::result && only_reports(graph_, node.operands[0])) {
        done[id] = scalars_.constant(false);
      } else if (origin.stage >= 0 && origin.stage != stage) {
        done[id] = pass_on(id, origin);
      }
      return done.contains(id);
    };
    walk_up(graph_, root, is_done, [&](Id id) {
      Ids operands = graph_[id].operands;
      std::ranges::transform(operands, operands.begin(), rewritten);
      done[id] = graph_[id].op == Op::lookup ? load_for(operands) : scalars_.rebuild(id, operands);
    });
    return rewritten(root);
  }

  /// From the table, guard and indices of a lookup.
  Id load_for(const Ids& lookup) const {
    Node load = graph_[producers_.at(lookup[0]).place];
    load.operands.assign(lookup.begin() + 1, lookup.end());
    return graph_.add(load);
  }

  Id pass_on(Id value, const Producer& origin) {
    if (const auto found = places_.find(value); found != places_.end()) return found->second;
    const Ids& axes = stages_[origin.stage].segment_axes;
    Ids extents;
    for (const Id axis : axes) extents.push_back(graph_[axis].operands[0]);
    const Id place =
        new_temporary(schedule_, graph_[value].type, extents, axes, scalars_.constant(true));
    passed_on_.push_back({origin, {place, value}});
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

Id new_temporary(Schedule& schedule, Type type, const Ids& extents, Ids indices, Id guard) {
  Graph& graph = schedule.graph;
  Memory memory{Memory::Kind::temporary, 0, size_of(type)};
  for (const Id extent : extents) memory.extents.push_back(*known_value(graph, extent));
  indices.insert(indices.begin(), guard);
  Size bytes = memory.element_bytes;
  memory.strides.resize(memory.extents.size());
  for (std::size_t axis = memory.extents.size(); axis-- > 0;) {
    memory.strides[axis] = bytes;
    bytes = checked_product(std::array{bytes, memory.extents[axis]});
  }

  schedule.memories.push_back(std::move(memory));
  return graph.add(
      {Op::load, type, indices, static_cast<std::uint32_t>(schedule.memories.size() - 1)});
}

void add_fault(Graph& graph, Id& faults, Id condition) {
  if (condition == no_node || is_constant(graph, condition, 0)) return;
  faults = faults == no_node ? condition : Scalars(graph).either(faults, condition);
}

void connect_stages(std::vector<Stage>& stages, const Producers& producers, Schedule& schedule) {
  StageConnector(stages, producers, schedule).run();
}

}  // namespace segfold::ir

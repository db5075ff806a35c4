// A stage is deeper than every other stage that it reads, so stages of one depth are independent,
// and work of one depth over one range shares a pass.
#include <algorithm>
#include <map>
#include <set>

#include "ir/fail.hpp"
#include "ir/lower/direction.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/sort_stages.hpp"
#include "ir/lower/tables.hpp"
#include "ir/lower/temporaries.hpp"
#include "ir/stack_room.hpp"

namespace segfold::ir {
namespace {

/// More would no longer fit a thread's registers, which costs more than a second pass does.
constexpr int most_shared_state_bytes = 512;
constexpr int most_phases = 8;

/// The segment and element axes of stages that may have only one phase.
using Unfused = std::set<std::pair<Ids, Ids>>;

class StageFormer {
 public:
  StageFormer(Schedule& schedule, const Unfused& unfused)
      : unfused_(unfused), schedule_(schedule), graph_(schedule.graph), linear_(schedule) {}

  void run() {
    std::vector<std::span<Output>> results;
    for (const std::span<Output> record : records_of(graph_, schedule_.outputs)) {
      const Id place = record[0].store.place;
      if (place == no_node || !schedule_.memories[graph_[place].index].offsets) {
        results.push_back(record);
        continue;
      }
      const Placement placement = add_stores(record);
      producers_[place] = {placement.stage, placement.phase};
      offsets_writes_[graph_[place].index].push_back(place);
    }
    // Folds come first, so that an output can join any of their stages.
    for (const std::span<Output> record : results) needs_of(record);
    for (const std::span<Output> record : results) add_stores(record);

    std::vector<Stage> stages;
    stages.reserve(stages_.size());
    for (OpenStage& open : stages_) stages.push_back(std::move(open.stage));
    connect_stages(stages, producers_, schedule_);
    for (const auto& [depth, number] : by_depth_)
      schedule_.stages.push_back(std::move(stages[number]));
  }

 private:
  struct OpenStage {
    Stage stage;
    int depth = 0;
    /// It has folds or scans, so that its segments are more than a way to cut up the work.
    bool has_segments = false;
    bool has_folds = false;
    bool runs_across = false;
    /// Whether later phases may use the results of earlier ones.
    bool fuses = false;
    int state_bytes = 0;
  };

  struct Placement {
    int stage = 0;
    int phase = 0;
    bool per_element = true;
  };

  /// What some work reads directly.
  struct Needs {
    /// Folds, which an earlier phase of the same stage may run.
    Ids folds;
    /// The rest, which an earlier stage must have finished.
    Ids earlier;
    /// A scan along the work's own axes, if it has any.
    Id scan = no_node;
  };

  /// All that it names has its stage when this returns.
  Needs needs_of(Ids roots, const Ids& axes) {
    Needs needs;
    roots.insert(roots.end(), axes.begin(), axes.end());
    // A monoid belongs to no segment, and a loop must not run on the results of padding lanes.
    Ids closed;
    const auto collect = [&](const Ids& from, bool is_closed) {
      walk(graph_, from, [&](Id id) {
        const Node& node = graph_[id];
        if (node.op == Op::fold || node.op == Op::table) {
          (node.op == Op::fold && !is_closed ? needs.folds : needs.earlier).push_back(id);
          return false;
        }
        if (node.op == Op::load && offsets_writes_.contains(node.index)) {
          const Ids& writes = offsets_writes_[node.index];
          needs.earlier.insert(needs.earlier.end(), writes.begin(), writes.end());
        }
        const bool is_scan = node.op == Op::running && contains(axes, as_fold(graph_, id).axes[0]);
        if (is_scan) needs.scan = id;
        if (!is_closed && (is_scan || node.op == Op::iterate))
          closed.push_back(is_scan ? as_fold(graph_, id).monoid : id);
        return graph_.has_loop(id) || !offsets_writes_.empty();
      });
    };
    for (const Id root : roots) {
      if (root != no_node && graph_[root].op == Op::monoid) closed.push_back(root);
    }
    collect(roots, false);
    collect(closed, true);
    for (const Ids* list : {&needs.folds, &needs.earlier}) {
      for (const Id id : *list) {
        if (producers_.contains(id)) continue;
        with_stack_room([&] { graph_[id].op == Op::fold ? add_fold(id) : add_table(id); });
      }
    }
    return needs;
  }

  Needs needs_of(std::span<const Output> record) {
    Ids roots;
    for (const auto& [axes, store, fault] : record) {
      roots.insert(roots.end(), {store.value, fault});
      if (store.place == no_node) continue;
      const Ids& address = graph_[store.place].operands;
      roots.insert(roots.end(), address.begin(), address.end());
    }
    return needs_of(roots, record[0].axes);
  }

  /// A stage over the axes, with the one that counts segments or bins moved to the front.
  Stage stage_over(const Ids& segment_axes, const Ids& element_axes, Id leader = no_node) const {
    Stage stage;
    stage.segment_axes = by_level(graph_, segment_axes);
    stage.element_axes = element_axes;
    if (!is_rectangular(graph_, element_axes)) {
      const RaggedAxis ragged = *as_ragged(schedule_, element_axes[0]);
      leader = ragged.segment;
      stage.segments = ragged.offsets;
    }
    std::stable_partition(stage.segment_axes.begin(), stage.segment_axes.end(),
                          [&](Id axis) { return axis == leader; });
    return stage;
  }

  /// Of all segments together, if they are ragged or keyed.
  Size length_of(const Stage& stage) const {
    return stage.segments ? schedule_.memories[*stage.segments].offsets->span()
                          : volume(graph_, stage.element_axes);
  }

  void check_size(const Stage& stage, bool reduces) const {
    const bool in_all = stage.segments || stage.key != no_node;
    const Size segments = volume(graph_, stage.segment_axes);
    if (segments == 0 || (!reduces && length_of(stage) == 0)) return;
    const Size walks =
        in_all ? volume(graph_, {stage.segment_axes.begin() + 1, stage.segment_axes.end()})
               : segments;
    const Real elements = Real(walks) * Real(length_of(stage));
    if (segments > most_elements || elements > double(most_elements)) {
      fail("a pass of the call would visit {:.3g} elements, and the limit is 2^52. Split the call",
           std::max(elements, Real(segments)).hint());
    }
  }

  bool runs_across(Id fold) {
    const Ids& axes = as_fold(graph_, fold).axes;
    const Ids others = set_difference(graph_.free(fold), sorted(axes));
    const auto least_stride = [&](const Linear& address, const Ids& among) {
      Size least = 0;
      for (const Id axis : among) {
        const Size stride = magnitude(address[axis]);
        if (stride != 0 && extent_of(graph_, axis) != 1)
          least = least == 0 ? stride : smaller(least, stride);
      }
      return least;
    };
    Direction direction;
    walk(graph_, as_fold(graph_, fold).elements, [&](Id id) {
      if (!intersects(graph_.free(id), axes)) return false;
      if (const auto address = graph_[id].op == Op::load ? linear_.address(id) : std::nullopt) {
        direction.add(size_of(graph_[id].type), least_stride(*address, axes),
                      least_stride(*address, others));
      }
      return true;
    });
    return direction.runs_across();
  }

  /// The phase of that stage that can first run work with these needs, if one can.
  std::optional<int> first_phase(int number, const Needs& needs, bool per_element) const {
    if (deepest(needs.earlier) >= stages_[number].depth) return std::nullopt;
    int phase = 0;
    for (const Id id : needs.folds) {
      const Producer& producer = producers_.at(id);
      if (producer.stage != number) {
        if (stages_[producer.stage].depth >= stages_[number].depth) return std::nullopt;
      } else if (per_element && !stages_[number].fuses) {
        return std::nullopt;
      } else {
        phase = std::max(phase, producer.phase + (per_element ? 1 : 0));
      }
    }
    return phase < most_phases ? std::optional(phase) : std::nullopt;
  }

  /// -1 if there are no needs.
  int deepest(const Ids& needed) const {
    int depth = -1;
    for (const Id id : needed) depth = std::max(depth, stages_[producers_.at(id).stage].depth);
    return depth;
  }

  /// Finds the first stage that `fits` and can meet the needs, or else adds `fresh` after them.
  /// `fits` says whether the work would be per element.
  template <class Fits>
  Placement place_work(const Needs& needed, OpenStage fresh, Fits fits) {
    fresh.depth = std::max(deepest(needed.folds), deepest(needed.earlier)) + 1;
    const auto end = by_depth_.upper_bound(fresh.depth + most_phases);
    for (auto entry = by_depth_.lower_bound(fresh.depth - 1); entry != end; ++entry) {
      if (stages_[entry->second].stage.sort) continue;
      const std::optional<bool> per_element = fits(stages_[entry->second]);
      const auto phase =
          per_element ? first_phase(entry->second, needed, *per_element) : std::nullopt;
      if (phase) return {entry->second, *phase, *per_element};
    }
    const auto number = static_cast<int>(stages_.size());
    by_depth_.emplace(fresh.depth, number);
    stages_.push_back(std::move(fresh));
    return {number};
  }

  Phase& phase_at(const Placement& placement) {
    std::vector<Phase>& phases = stages_[placement.stage].stage.phases;
    if (placement.phase >= std::ssize(phases)) phases.resize(placement.phase + 1);
    return phases[placement.phase];
  }

  /// For a fold or a scan, inside these axes.
  OpenStage stage_for(Id id, const Ids& segment_axes) {
    const Fold fold = as_fold(graph_, id);
    OpenStage open{stage_over(segment_axes, fold.axes, fold.bin)};
    Stage& stage = open.stage;
    stage.key = fold.key;
    stage.any_order = (graph_[id].index & any_order_flag) != 0;
    stage.by_rank = fold.is_keyed() && (graph_[id].index & by_rank_fold_flag) != 0;
    open.has_segments = true;
    open.runs_across = !fold.is_keyed() && !stage.segments && runs_across(id);
    check_size(stage, true);
    open.fuses = !fold.is_keyed() && !unfused_.contains({stage.segment_axes, stage.element_axes});
    return open;
  }

  static bool has_same_range(const OpenStage& a, const OpenStage& b) {
    return a.has_segments == b.has_segments && a.stage.segment_axes == b.stage.segment_axes &&
           a.stage.element_axes == b.stage.element_axes && a.stage.key == b.stage.key &&
           a.stage.any_order == b.stage.any_order;
  }

  void add_fold(Id id) {
    const Fold fold = as_fold(graph_, id);
    const OpenStage own = stage_for(id, graph_.free(id));
    Ids roots = fold.elements;
    roots.insert(roots.end(), {fold.key, fold.monoid});
    const bool reports = (graph_[id].index & reports_flag) != 0;
    int bytes = 0;
    for (const Id member : results_of(graph_, fold.monoid, identity_part))
      bytes += size_of(graph_[member].type);

    const Placement placement =
        place_work(needs_of(roots, fold.axes), own, [&](const OpenStage& other) {
          const bool fits = has_same_range(own, other) &&
                            (reports || (other.runs_across == own.runs_across &&
                                         other.state_bytes + bytes <= most_shared_state_bytes));
          return fits ? std::optional(true) : std::nullopt;
        });
    stages_[placement.stage].state_bytes += bytes;
    stages_[placement.stage].has_folds = true;
    phase_at(placement).folds.push_back(id);
    producers_[id] = {placement.stage, placement.phase};
  }

  /// Whether kernels can step through the place, without computing each address.
  bool is_affine(Id place, const Ids& axes) {
    std::optional<Linear> address = linear_.address(place);
    if (!address) return false;
    Id begin = no_node;
    for (const Id axis : axes) {
      const std::optional<RaggedAxis> ragged = as_ragged(schedule_, axis);
      if (!ragged) continue;
      begin = ragged->begin;
      linear_.drop_origin(*address, axis);
      if ((*address)[begin] != (*address)[axis] || (*address)[ragged->segment] != 0) return false;
    }
    return std::ranges::all_of(address->terms, [&](const auto& term) {
      return term.first == begin || contains(axes, term.first);
    });
  }

  /// The outputs have the same axes.
  Placement add_stores(std::span<const Output> record) {
    const Ids& axes = record[0].axes;
    const Needs needs = needs_of(record);
    const bool scatters = std::ranges::any_of(record, [&](const Output& output) {
      return output.store.place != no_node && !is_affine(output.store.place, axes);
    });
    Ids along = by_level(graph_, axes);
    const auto ragged =
        std::ranges::find_if(axes, [&](Id axis) { return !extent_of(graph_, axis); });
    if (ragged != axes.end()) along = {*ragged};
    if (needs.scan != no_node) along = as_fold(graph_, needs.scan).axes;
    const Ids others = set_difference(axes, sorted(along));
    const OpenStage own = needs.scan != no_node ? stage_for(needs.scan, others)
                                                : OpenStage{stage_over(others, along)};
    check_size(own.stage, false);

    const Placement placement =
        place_work(needs, own, [&](const OpenStage& other) -> std::optional<bool> {
          if (needs.scan != no_node)
            return has_same_range(own, other) ? std::optional(true) : std::nullopt;
          const Ids segment_axes = sorted(other.stage.segment_axes);
          if (other.has_folds && segment_axes == axes && !scatters) return false;
          if (other.stage.key != no_node) return std::nullopt;
          if (set_union(segment_axes, sorted(other.stage.element_axes)) == axes) return true;
          return std::nullopt;
        });
    Phase& phase = phase_at(placement);
    for (const Output& output : record) {
      add_fault(graph_, placement.per_element ? phase.element_fault : phase.segment_fault,
                output.fault);
      if (output.store.place == no_node) continue;
      (scatters                ? phase.scatters
       : placement.per_element ? phase.element_stores
                               : phase.segment_stores)
          .push_back(output.store);
    }
    return placement;
  }

  void add_table(Id id) {
    const Table table = as_table(graph_, id);
    const Id place = new_temporary(schedule_, graph_[table.value].type, table.extents,
                                   table.indices, table.guard);
    const Output output{sorted(table.axes), {place, table.value}};
    const Op op = graph_[table.value].op;
    const Placement placement = op == Op::sorted ? add_sort(id, graph_[place].index)
                                : op == Op::distinct
                                    ? add_distinct(table.value, graph_[place].index)
                                    : add_stores({&output, 1});
    producers_[id] = {placement.stage, placement.phase, place};
  }

  /// The keys and the positions of one order share a stage.
  Placement add_sort(Id table, std::uint32_t memory) {
    Node node = graph_[as_table(graph_, table).value];
    const Needs needs = needs_of(node.operands, as_table(graph_, table).axes);
    node.operands.push_back(node.index & descending_flag);
    const auto [entry, is_new] = sorts_.try_emplace(node.operands, stages_.size());
    if (is_new) {
      OpenStage open;
      open.stage.sort = describe_sort(
          schedule_, table, [&](Id read) { return graph_[producers_.at(read).place].index; });
      place_work(needs, open, [](const OpenStage&) { return std::optional<bool>(); });
    }
    Sort& sort = *stages_[entry->second].stage.sort;
    ((node.index & positions_flag) != 0 ? sort.positions : sort.values) = memory;
    return {entry->second};
  }

  Placement add_distinct(Id value, std::uint32_t memory) {
    const int number = producers_.at(needs_of({value}, {}).folds[0]).stage;
    Stage& stage = stages_[number].stage;
    (graph_[value].index == 0 ? stage.group_count : stage.group_keys) = memory;
    return {number};
  }

  const Unfused& unfused_;
  Schedule& schedule_;
  Graph& graph_;
  LinearAnalysis linear_;
  std::deque<OpenStage> stages_;
  std::multimap<int, int> by_depth_;
  Producers producers_;
  std::map<Ids, int> sorts_;
  /// By memory: the places at which computed offsets are stored.
  std::unordered_map<std::uint32_t, Ids> offsets_writes_;
};

}  // namespace

void form_stages(Schedule& schedule, const FusionRule& fuses) {
  // Everything is fused first, so that the rule sees the very stage that it decides on.
  const std::size_t given_memories = schedule.memories.size();
  Unfused unfused;
  for (bool settled = false; !settled;) {
    schedule.stages.clear();
    schedule.memories.resize(given_memories);
    StageFormer(schedule, unfused).run();
    settled = true;
    for (const Stage& stage : schedule.stages) {
      if (stage.phases.size() <= 1 || fuses(schedule, stage)) continue;
      unfused.emplace(stage.segment_axes, stage.element_axes);
      settled = false;
    }
  }
  schedule.outputs.clear();
}

}  // namespace segfold::ir

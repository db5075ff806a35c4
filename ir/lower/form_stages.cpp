// A stage is deeper than every other stage that it reads, so stages of one depth are independent,
// and work of one depth over one range shares a pass.
#include <algorithm>
#include <map>
#include <set>

#include "ir/fail.hpp"
#include "ir/lower/direction.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/lower/temporaries.hpp"

namespace segfold::ir {
namespace {

/// More would no longer fit a thread's registers, which costs more than a second pass does.
constexpr int most_shared_state_bytes = 512;
constexpr int most_phases = 8;
/// More than a GPU visits in an hour. It leaves selectors room to multiply counts by bytes.
constexpr std::int64_t most_elements = std::int64_t{1} << 52;

/// The segment and element axes of stages that may have only one phase.
using Unfused = std::set<std::pair<Ids, Ids>>;

class StageFormer {
 public:
  StageFormer(const Call& call, const Unfused& unfused, Schedule& schedule)
      : call_(call),
        unfused_(unfused),
        schedule_(schedule),
        graph_(schedule.graph),
        linear_(schedule, call) {}

  void run(const std::vector<Output>& outputs) {
    // Folds come first, so that an output can join any of their stages.
    for (const Output& output : outputs) needs({output.store.value, output.fault});
    for (std::size_t first = 0, end = 0; first < outputs.size(); first = end) {
      // The fields of a record are written together.
      Ids roots;
      const std::uint32_t memory = graph_[outputs[first].store.place].index;
      for (; end < outputs.size() && graph_[outputs[end].store.place].index == memory; ++end) {
        roots.insert(roots.end(), {outputs[end].store.value, outputs[end].fault});
      }
      const Site site = site_for_stores(outputs[first].axes, roots);
      for (std::size_t field = first; field < end; ++field) {
        add_store(site, outputs[field].store, outputs[field].fault);
      }
    }

    std::vector<Stage> stages;
    for (Draft& draft : drafts_) stages.push_back(std::move(draft.stage));
    connect_stages(stages, producers_, schedule_);
    for (const auto& [depth, draft] : by_depth_)
      schedule_.stages.push_back(std::move(stages[draft]));
  }

 private:
  struct Draft {
    Stage stage;
    int depth = 0;
    bool reduces = false;
    bool runs_across = false;
    /// Whether later phases may use the results of earlier ones.
    bool fuses = false;
    int state_bytes = 0;
  };

  struct Site {
    int draft = 0;
    int phase = 0;
    bool per_element = true;
  };

  /// The folds and tables that `roots` read directly. Each has its stage when this returns.
  Ids needs(const Ids& roots) {
    Ids found;
    walk(graph_, roots, [&](Id id) {
      const bool is_staged = graph_[id].op == Op::fold || graph_[id].op == Op::table;
      if (is_staged) found.push_back(id);
      return !is_staged && graph_.has_loop(id);
    });
    for (const Id id : found) {
      if (producers_.contains(id)) continue;
      deeper([&] { graph_[id].op == Op::fold ? add_fold(id) : add_table(id); });
    }
    return found;
  }

  /// Outermost first.
  Ids by_level(Ids axes) const {
    std::ranges::stable_sort(axes, {}, [&](Id axis) { return graph_[axis].index; });
    return axes;
  }

  /// A stage over the axes, with the one that counts segments or bins moved to the front.
  Stage stage_over(const Ids& segment_axes, const Ids& element_axes, Id leader = no_node) const {
    Stage stage;
    stage.segment_axes = by_level(segment_axes);
    stage.element_axes = element_axes;
    if (!is_rectangular(graph_, element_axes)) {
      leader = *ragged_parent(graph_, call_, element_axes[0]);
      stage.segments = graph_[graph_[element_axes[0]].operands[0]].index;
    }
    std::stable_partition(stage.segment_axes.begin(), stage.segment_axes.end(),
                          [&](Id axis) { return axis == leader; });
    return stage;
  }

  /// Of all segments together, if they are ragged or keyed.
  Size length_of(const Stage& stage) const {
    return stage.segments ? call_.arguments[*stage.segments].offsets.span()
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
    const Ids& axes = graph_[graph_[fold].operands[0]].operands;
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
    walk(graph_, {graph_[fold].operands[1]}, [&](Id id) {
      if (!intersects(graph_.free(id), axes)) return false;
      if (const auto address = graph_[id].op == Op::load ? linear_.address(id) : std::nullopt) {
        direction.add(size_of(graph_[id].type), least_stride(*address, axes),
                      least_stride(*address, graph_.free(fold)));
      }
      return true;
    });
    return direction.runs_across();
  }

  /// The phase of `draft` that can first run work with these needs, if one can.
  std::optional<int> first_phase(int draft, const Ids& needed, bool per_element) const {
    int phase = 0;
    for (const Id id : needed) {
      const Producer& producer = producers_.at(id);
      if (producer.stage != draft) {
        if (drafts_[producer.stage].depth >= drafts_[draft].depth) return std::nullopt;
      } else if (graph_[id].op == Op::table || (per_element && !drafts_[draft].fuses)) {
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
    for (const Id id : needed) depth = std::max(depth, drafts_[producers_.at(id).stage].depth);
    return depth;
  }

  /// Finds the first draft that `fits` and can meet the needs, or else adds `fresh` after them.
  /// `fits` says whether the work would be per element.
  template <class Fits>
  Site find_site(const Ids& needed, Draft fresh, Fits fits) {
    fresh.depth = deepest(needed) + 1;
    const auto end = by_depth_.upper_bound(fresh.depth + most_phases);
    for (auto entry = by_depth_.lower_bound(fresh.depth - 1); entry != end; ++entry) {
      const std::optional<bool> per_element = fits(drafts_[entry->second]);
      const auto phase =
          per_element ? first_phase(entry->second, needed, *per_element) : std::nullopt;
      if (phase) return {entry->second, *phase, *per_element};
    }
    const auto draft = static_cast<int>(drafts_.size());
    by_depth_.emplace(fresh.depth, draft);
    drafts_.push_back(std::move(fresh));
    return {draft};
  }

  Phase& phase_at(const Site& site) {
    std::vector<Phase>& phases = drafts_[site.draft].stage.phases;
    if (site.phase >= std::ssize(phases)) phases.resize(site.phase + 1);
    return phases[site.phase];
  }

  Draft draft_for(Id fold) {
    const Node& node = graph_[fold];
    const bool keyed = node.operands.size() > 3;
    Draft draft{stage_over(graph_.free(fold), graph_[node.operands[0]].operands,
                           keyed ? node.operands[4] : no_node)};
    Stage& stage = draft.stage;
    stage.key = keyed ? node.operands[3] : no_node;
    stage.any_order = (node.index & any_order_flag) != 0;
    draft.reduces = true;
    draft.runs_across = !keyed && !stage.segments && runs_across(fold);
    check_size(stage, true);
    draft.fuses = !keyed && !unfused_.contains({stage.segment_axes, stage.element_axes});
    return draft;
  }

  void add_fold(Id fold) {
    const Node& node = graph_[fold];
    const Draft own = draft_for(fold);
    Ids needed = needs({node.operands[1], own.stage.key});
    // A monoid belongs to no segment, so what it reads must come from an earlier stage.
    const Ids for_monoid = needs({node.operands[2]});
    needed.insert(needed.end(), for_monoid.begin(), for_monoid.end());
    const int monoid_depth = deepest(for_monoid);
    const bool reports = (node.index & reports_flag) != 0;
    int bytes = 0;
    for (const Id member : results_of(graph_, node.operands[2], identity_part))
      bytes += size_of(graph_[member].type);

    const Site site = find_site(needed, own, [&](const Draft& other) {
      const bool fits =
          other.reduces && other.stage.segment_axes == own.stage.segment_axes &&
          other.stage.element_axes == own.stage.element_axes && other.stage.key == own.stage.key &&
          other.stage.any_order == own.stage.any_order && other.depth > monoid_depth &&
          (reports || (other.runs_across == own.runs_across &&
                       other.state_bytes + bytes <= most_shared_state_bytes));
      return fits ? std::optional(true) : std::nullopt;
    });
    drafts_[site.draft].state_bytes += bytes;
    phase_at(site).folds.push_back(fold);
    producers_[fold] = {site.draft, site.phase};
  }

  Site site_for_stores(const Ids& axes, const Ids& roots) {
    Ids along = by_level(axes);
    const auto ragged =
        std::ranges::find_if(axes, [&](Id axis) { return !extent_of(graph_, axis); });
    if (ragged != axes.end()) along = {*ragged};
    const Draft own{stage_over(set_difference(axes, sorted(along)), along)};
    check_size(own.stage, false);
    return find_site(needs(roots), own, [&](const Draft& other) -> std::optional<bool> {
      const Ids segment_axes = sorted(other.stage.segment_axes);
      if (other.reduces && segment_axes == axes) return false;
      if (other.stage.key != no_node) return std::nullopt;
      if (set_union(segment_axes, sorted(other.stage.element_axes)) == axes) return true;
      return std::nullopt;
    });
  }

  void add_store(const Site& site, Store store, Id fault) {
    Phase& phase = phase_at(site);
    (site.per_element ? phase.element_stores : phase.segment_stores).push_back(store);
    add_fault(graph_, site.per_element ? phase.element_fault : phase.segment_fault, fault);
  }

  void add_table(Id table) {
    const Node& node = graph_[table];
    const Site site =
        site_for_stores(set_union(graph_.free(table), sorted(graph_[node.operands[0]].operands)),
                        {node.operands[1]});
    const Id place =
        new_temporary(schedule_, graph_[node.operands[1]].type, by_level(graph_.free(table)),
                      graph_[node.operands[2]].operands, graph_[node.operands[3]].operands);
    add_store(site, {place, node.operands[1]}, no_node);
    producers_[table] = {site.draft, site.phase, place};
  }

  const Call& call_;
  const Unfused& unfused_;
  Schedule& schedule_;
  Graph& graph_;
  LinearAnalysis linear_;
  std::deque<Draft> drafts_;
  std::multimap<int, int> by_depth_;
  Producers producers_;
};

}  // namespace

void form_stages(const std::vector<Output>& outputs, const Call& call, const FusionRule& fuses,
                 Schedule& schedule) {
  // Everything is fused first, so that the rule sees the very stage that it decides on.
  const std::size_t given_memories = schedule.memories.size();
  Unfused unfused;
  for (bool settled = false; !settled;) {
    schedule.stages.clear();
    schedule.memories.resize(given_memories);
    StageFormer(call, unfused, schedule).run(outputs);
    settled = true;
    for (const Stage& stage : schedule.stages) {
      if (stage.phases.size() == 1 || fuses(schedule, stage)) continue;
      unfused.emplace(stage.segment_axes, stage.element_axes);
      settled = false;
    }
  }
}

}  // namespace segfold::ir

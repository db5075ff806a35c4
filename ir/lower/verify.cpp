// What each pass of lowering promises to the next.
#include <stdexcept>

#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

class ScheduleCheck {
 public:
  ScheduleCheck(Pass pass, const Schedule& schedule)
      : pass_(pass), schedule_(schedule), graph_(schedule.graph) {}

  void run() {
    for (const Output& output : schedule_.outputs) {
      require(can_stage(schedule_, output.axes), "no stage can run over an output's axes");
      check_values(roots_of({&output, 1}), output.axes);
    }
    for (const Stage& stage : schedule_.stages) check(stage);
  }

 private:
  void check(const Stage& stage) {
    const Ids segment_axes = sorted(stage.segment_axes);
    const Ids axes = set_union(segment_axes, sorted(stage.element_axes));
    require(can_stage(schedule_, axes) && is_rectangular(graph_, segment_axes),
            "a stage has axes that no kernel can run over");
    finished_.clear();
    std::set<std::uint32_t> writes;
    for (const Phase& phase : stage.phases) {
      for (const Id scan : phase.scans) {
        const Fold parts = as_fold(graph_, scan);
        require(parts.axes == stage.element_axes && stage.key == no_node, "a scan is out of order");
        check_values(parts.elements, axes);
        check_values({parts.monoid}, {});
      }
      running_ = phase.scans;
      check_values(element_roots(graph_, stage, phase), axes);
      running_.clear();
      for (const Id fold : phase.folds) {
        require(as_fold(graph_, fold).axes == stage.element_axes, "a fold is in the wrong stage");
        check_values({as_fold(graph_, fold).monoid}, {});
      }
      finished_.insert(finished_.end(), phase.folds.begin(), phase.folds.end());
      check_values(segment_roots(phase), segment_axes);
      for (const auto* stores : {&phase.element_stores, &phase.scatters, &phase.segment_stores}) {
        for (const auto& [place, value] : *stores) {
          require(graph_[place].type == graph_[value].type, "a store changes the type");
          require(stores == &phase.scatters || is_constant(graph_, as_load(graph_[place]).guard, 1),
                  "a guarded store is not a scatter");
          writes.insert(as_load(graph_[place]).memory);
        }
      }
    }
    for (const std::uint32_t memory : stage.sort ? stage.sort->reads() : Ids()) {
      require(
          schedule_.memories[memory].kind == Memory::Kind::argument || written_.contains(memory),
          "memory is sorted before a stage has written it");
    }
    for (const std::uint32_t memory : own_results(stage)) writes.insert(memory);
    written_.merge(writes);
  }

  void check_values(const Ids& roots, const Ids& axes) const {
    for (const Id root : roots) {
      require(root == no_node || set_difference(graph_.free(root), axes).empty(),
              "a value depends on an axis that nothing binds");
    }
    const bool has_stages = pass_ >= Pass::form_stages;
    walk(graph_, roots, [&](Id id) {
      const Node& node = graph_[id];
      require(is_lowered(node.op), "an array operation is left");
      require(node.op != Op::loop || pass_ >= Pass::place_folds, "a loop is placed too early");
      if (node.op == Op::load) {
        const Memory& memory = schedule_.memories.at(node.index);
        require(as_load(node).indices.size() == memory.extents.size(), "a load has the wrong rank");
        require(!has_stages || memory.kind == Memory::Kind::argument ||
                    memory.kind == Memory::Kind::constant || written_.contains(node.index),
                "memory is read before a stage has written it");
      }
      if (node.op == Op::fold && pass_ == Pass::place_folds) {
        require(can_stage(schedule_, set_union(graph_.free(id), sorted(as_fold(graph_, id).axes))),
                "a fold is neither a loop nor fit for a stage");
      }
      require(node.op != Op::table || graph_.free(id).empty(), "a table depends on an axis");
      if (!has_stages) return true;
      require(node.op != Op::table && node.op != Op::lookup, "a table has no memory");
      require(node.op != Op::fold || contains(finished_, id), "a fold is read before it has run");
      const bool is_scan = node.op == Op::running && contains(axes, as_fold(graph_, id).axes[0]);
      require(!is_scan || contains(running_, id), "a scan is read where it does not run");
      return node.op != Op::fold && !is_scan;
    });
  }

  static bool is_lowered(Op op) {
    return op <= Op::monoid || op >= Op::size || op == Op::result || op == Op::iterate ||
           op == Op::sorted || op == Op::segment_begin || op == Op::segment_length;
  }

  void require(bool condition, const char* problem) const {
    if (!condition) throw std::logic_error(problem + (", in\n" + print(schedule_)));
  }

  Pass pass_;
  const Schedule& schedule_;
  const Graph& graph_;
  /// The folds and scans whose results may be read, and the memories that earlier stages wrote.
  Ids finished_;
  Ids running_;
  std::set<std::uint32_t> written_;
};

}  // namespace

void verify(Pass pass, const Schedule& schedule) { ScheduleCheck(pass, schedule).run(); }

}  // namespace segfold::ir

// The lowered IR as text, for people.
#include <fmt/format.h>

#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"
#include "ir/text/syntax.hpp"

namespace segfold::ir {
namespace {

class SchedulePrinter {
 public:
  explicit SchedulePrinter(const Schedule& schedule)
      : schedule_(schedule), graph_(schedule.graph) {}

  std::string run() {
    constexpr std::string_view kinds[] = {"argument", "result", "temporary", "constant"};
    for (int number = 0; const Memory& memory : schedule_.memories) {
      line("m{}: {} [{}]{}", number++, kinds[static_cast<int>(memory.kind)],
           fmt::join(memory.extents, ", "), memory.offsets ? " offsets" : "");
    }
    for (const Output& output : schedule_.outputs) {
      line("output over ({})", names(output.axes));
      if (output.store.place != no_node) print_stores("store", {output.store});
      if (!is_constant(graph_, output.fault, 0)) print_fault("fault", output.fault);
    }
    for (const Stage& stage : schedule_.stages) {
      if (stage.sort) {
        line("sort of m{} into m{}", fmt::join(stage.sort->reads(), " m"),
             fmt::join(stage.sort->writes(), " m"));
        continue;
      }
      line("stage over ({}) of ({}){}", names(stage.segment_axes), names(stage.element_axes),
           stage.key == no_node ? "" : " by " + name(stage.key));
      for (const Phase& phase : stage.phases) {
        line("phase");
        for (const Id scan : phase.scans) line("  scan {}", name(scan));
        for (const Id fold : phase.folds) line("  fold {}", name(fold));
        print_stores("element store", phase.element_stores);
        print_stores("scatter", phase.scatters);
        print_stores("segment store", phase.segment_stores);
        print_fault("element fault", phase.element_fault);
        print_fault("key fault", phase.key_fault);
        print_fault("segment fault", phase.segment_fault);
      }
    }
    return text_;
  }

 private:
  void line(std::string_view format, const auto&... arguments) {
    text_ += fmt::format(fmt::runtime(format), arguments...) + '\n';
  }

  void print_stores(std::string_view kind, const std::vector<Store>& stores) {
    for (const Store& store : stores) {
      const std::string place = name(store.place);
      line("  {} {} <- {}", kind, place, name(store.value));
    }
  }

  void print_fault(std::string_view kind, Id fault) {
    if (fault != no_node) line("  {} {}", kind, name(fault));
  }

  std::string names(const Ids& ids) {
    std::vector<std::string> all;
    for (const Id id : ids) all.push_back(name(id));
    return fmt::format("{}", fmt::join(all, " "));
  }

  /// Defines it first, if that is needed.
  std::string name(Id root) {
    walk_up(
        graph_, root, [&](Id id) { return names_.contains(id); },
        [&](Id id) { names_[id] = define(id); });
    return names_.at(root);
  }

  std::string define(Id id) {
    const Node& node = graph_[id];
    const std::string operands = names(node.operands);
    std::string operation(node.op == Op::primitive ? primitives()[node.index].name
                                                   : name_of(node.op));
    switch (node.op) {
      case Op::constant: return text::print_literal({node.type, node.immediate});
      case Op::size: return fmt::format("${}", graph_.value_of(id));
      case Op::variable: return fmt::format("v{}", node.index);
      case Op::component: return fmt::format("{}.{}.{}", operands, node.index, node.immediate);
      case Op::tuple: return fmt::format("({})", operands);
      case Op::result:
        return fmt::format("{}.{}{}", operands, node.index, node.immediate != 0 ? "'" : "");
      case Op::load: operation += fmt::format(" m{}+{}", node.index, node.immediate); break;
      case Op::parameter: operation += fmt::format(" {}", node.index); break;
      default: break;
    }
    line("  %{} = {} {}{}", defined_, operation,
         node.type == Type::record ? "" : fmt::format("{} ", name_of(node.type)), operands);
    return fmt::format("%{}", defined_++);
  }

  const Schedule& schedule_;
  const Graph& graph_;
  std::unordered_map<Id, std::string> names_;
  int defined_ = 0;
  std::string text_;
};

}  // namespace

std::string print(const Schedule& schedule) { return SchedulePrinter(schedule).run(); }

}  // namespace segfold::ir

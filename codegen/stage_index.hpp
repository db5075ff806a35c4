// Questions about the nodes of one stage, for the layout, the facts and the printer.
#pragma once

#include <string>
#include <unordered_map>

#include "codegen/stage_info.hpp"
#include "ir/accumulators.hpp"
#include "ir/lower/index_bounds.hpp"

namespace segfold::codegen {

/// How often a value changes.
enum class Level : std::uint8_t { call, segment, element };

/// A costly per-element value that one phase computes and a later one needs.
struct SavedValue {
  ir::Id node;
  int phase;
};

class StageIndex {
 public:
  StageIndex(ir::Schedule& schedule, const ir::Stage& stage, const ir::Call& call);

  ir::Graph& graph() const { return graph_; }
  ir::IndexBounds& bounds() { return bounds_; }
  const ir::Stage& stage() const { return stage_; }
  const ir::Memory& memory(const ir::Node& load) const { return schedule_.memories[load.index]; }
  /// Where a memory starts.
  Word base_of(std::uint32_t memory) const;
  /// The text for where the constants that a load reads start, and the definitions of all such.
  std::string constants_address(const ir::Node& load);
  const std::string& constants() const { return constants_; }
  bool is_stage_axis(ir::Id id) const { return ir::contains(axes_, id); }
  /// Whether it depends on no axis or variable of an inner loop.
  bool is_outside_loops(ir::Id id) const;

  Level level(ir::Id id);
  /// The last phase whose results it uses, or -1.
  int ready_after(ir::Id id);

  /// The distinct values that a phase's folds take from each element. Those of the whole call are
  /// left out where others remain.
  ir::Ids items(const ir::Phase& phase);
  ir::Ids element_roots(const ir::Phase& phase) const {
    return ir::element_roots(graph_, stage_, phase);
  }
  /// The scans of a phase, as a phase that would reduce their elements.
  static ir::Phase scan_of(const ir::Phase& phase);
  /// Whether it is a scan that the kernel runs, and not one in an inner loop.
  bool is_stage_scan(ir::Id id) const;
  /// A fold's monoid, as the kernel runs it.
  ir::Id monoid(ir::Id fold, Size depth = ir::unbounded_depth) const;
  std::vector<SavedValue> saved_values();

  /// In a ragged stage: the begin and length of the segment, and the position in the whole array.
  ir::Id begin = ir::no_node;
  ir::Id length = ir::no_node;
  ir::Id position = ir::no_node;

 private:
  const ir::Schedule& schedule_;
  const ir::Call& call_;
  ir::Graph& graph_;
  const ir::Stage& stage_;
  ir::Ids axes_;
  ir::IndexBounds bounds_{schedule_};
  std::unordered_map<ir::Id, int> ready_after_;
  std::unordered_map<std::uint32_t, std::size_t> constant_numbers_;
  std::string constants_;
};

Layout find_layout(StageIndex& index, const ir::Schedule& schedule);

}  // namespace segfold::codegen

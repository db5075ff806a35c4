// Flattening, as in Blelloch and Sabot, "Compiling Collection-Oriented Languages onto Massively
// Parallel Computers" (JPDC 1990). A stage has rectangular segments, and at most its elements are
// ragged. Two rewrites bring other folds into that form:
//
//   - The axes around the fold, if one is ragged, become one axis over all their points.
//   - A range whose length varies becomes a ragged axis, whose offsets are a scan of the lengths.
//
// Outer folds go first. What lies inside a range with no useful bound cannot be stored, and stays a
// loop: by then there is an element's worth of parallelism for each.
#include <algorithm>
#include <map>
#include <utility>

#include "ir/faults.hpp"
#include "ir/lower/accesses.hpp"
#include "ir/lower/cost.hpp"
#include "ir/lower/linear.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/tables.hpp"
#include "ir/sizes.hpp"
#include "ir/stack_room.hpp"

namespace segfold::ir {
namespace {

using enum Primitive;

/// A range stays a loop if it is no longer than the share of one among so many workers.
constexpr std::int64_t most_workers = 1 << 14;

constexpr std::int64_t most_separate_columns = 4;

/// Several axes as one.
struct Merged {
  Ids axes;  // in rising order
  Id flat;
  /// What `flat` is at a point of `axes`, and they at a point of `flat`.
  Id place;
  std::unordered_map<Id, Id> values = {};
  /// Unchecked offsets may leave out points of `flat`.
  Id is_covered = no_node;
};

class Flattener {
 public:
  Flattener(Schedule& schedule, const std::set<std::uint64_t>& stored_scans)
      : schedule_(schedule),
        stored_scans_(stored_scans),
        graph_(schedule.graph),
        scalars_(graph_),
        accesses_(schedule),
        linear_(schedule) {}

  void run() {
    std::vector<Output> outputs = std::exchange(schedule_.outputs, {});
    // What one record's fields need comes before them all, so that they stay together.
    for (const std::span<Output> record : records_of(graph_, outputs)) {
      for (Output& output : record) output = rewrite(output);
      schedule_.outputs.insert(schedule_.outputs.end(), record.begin(), record.end());
    }
  }

 private:
  Output rewrite(Output output) {
    if (output.store.place != no_node)
      output.store = {rewrite(output.store.place), rewrite(output.store.value)};
    output.fault = rewrite(output.fault);
    return output;
  }

  void add_output(const Output& output) { schedule_.outputs.push_back(rewrite(output)); }

  Id rewrite(Id id) {
    if (!graph_.has_loop(id)) return id;
    if (const auto found = rewritten_.find(id); found != rewritten_.end()) return found->second;
    const Id result = with_stack_room([&] {
      if (const std::optional<Id> flat = flattened(id)) return rewrite(*flat);
      Ids operands = graph_[id].operands;
      for (Id& operand : operands) operand = rewrite(operand);
      return scalars_.rebuild(id, std::move(operands));
    });
    return rewritten_[id] = result;
  }

  /// One step nearer to a stage, if it is the result of a fold that should take one.
  std::optional<Id> flattened(Id result) {
    const Node& node = graph_[result];
    if (node.op != Op::result || graph_[node.operands[0]].op != Op::fold) return std::nullopt;
    const Id id = node.operands[0];
    if (const std::optional<Id> apart = with_columns_apart(result)) return apart;
    const auto [entry, is_new] = steps_.try_emplace(id);
    Step& step = entry->second;
    if (is_new) step = step_for(id);
    if (step.fold == no_node) return std::nullopt;
    const Id own = scalars_.rebuild(result, {step.fold});
    if (step.merged == nullptr) return own;
    if ((graph_[id].index & reports_flag) != 0) {
      add_output({graph_.free(own), {}, own});
      return scalars_.constant(false);
    }
    const Id flat = step.merged->flat;
    return through_table(schedule_,
                         {own, {flat}, {flat}, graph_[flat].operands, {step.merged->place}});
  }

  /// A few columns beside a ragged axis, such as those of points in space, would leave most lanes
  /// idle. Each becomes a fold of its own, and together they read records.
  std::optional<Id> with_columns_apart(Id result) {
    const Id id = graph_[result].operands[0];
    const Fold fold = as_fold(graph_, id);
    const std::optional<RaggedAxis> rows = as_ragged(schedule_, fold.axes[0]);
    if (!rows || fold.is_keyed() || !graph_.free(fold.monoid).empty()) return std::nullopt;
    const Ids columns = set_difference(graph_.free(id), {rows->segment});
    if (columns.size() != 1 || !is_rectangular(graph_, columns)) return std::nullopt;
    const Size width = volume(graph_, columns);
    if (width < 1 || width > most_separate_columns) return std::nullopt;
    const std::optional<Id> detached = with_outer_work_stored(id, columns);
    if (!detached) return std::nullopt;
    Id chosen = no_node;
    for (std::int64_t column = width.specialise(); column-- > 0;) {
      const Id index = scalars_.constant(column);
      const Id own = scalars_.rebuild(
          result, scalars_.substitute({*detached}, columns, {{columns[0], index}}));
      chosen = chosen == no_node
                   ? own
                   : scalars_.apply(Primitive::select,
                                    {scalars_.apply(equal, {columns[0], index}), own, chosen});
    }
    return chosen;
  }

  /// The fold that takes another's place, and the axes that were merged for it.
  struct Step {
    Id fold = no_node;
    const Merged* merged = nullptr;
  };

  Step step_for(Id id) {
    const Fold fold = as_fold(graph_, id);
    const Ids& around = graph_.free(id);
    if (fold.is_keyed() || !graph_.free(fold.monoid).empty() || !can_store(schedule_, around))
      return {};
    const auto ragged =
        std::ranges::find_if(around, [&](Id axis) { return !extent_of(graph_, axis); });
    const bool is_regular = is_rectangular(graph_, fold.axes);
    if (ragged == around.end() && can_stage(schedule_, fold.axes)) return {};
    if (is_regular ? !reads_rows(id, *ragged) : !is_worth_spreading(id)) return {};
    if (ragged != around.end()) return merge(id, merged_rows(*ragged));
    const Ids& setting = graph_.free(graph_[fold.axes[0]].operands[0]);
    if (setting.size() != 1) return merge(id, merged_rectangle(setting, fold.axes[0]));
    return {with_axis(id, ragged_axis(fold.axes[0]))};
  }

  /// Whether each element of a ragged row reduces a row of memory that is worth a stage's wide
  /// loads.
  bool reads_rows(Id id, Id ragged) {
    const Fold fold = as_fold(graph_, id);
    if (volume(graph_, fold.axes) < least_row_length) return false;
    bool reads = false;
    walk(graph_, fold.elements, [&](Id part) {
      if (!intersects(graph_.free(part), sorted(fold.axes))) return false;
      reads |=
          contains(graph_.free(part), ragged) && reads_along(schedule_, part, fold.axes.back());
      return true;
    });
    return reads;
  }

  bool is_worth_spreading(Id id) {
    const Fold fold = as_fold(graph_, id);
    if (fold.axes.size() != 1) return false;
    const Id axis = fold.axes[0];
    const Id length = graph_[axis].operands[0];
    const Size most = accesses_.bounds().most(length).value_or(most_total);
    const Real loops = evaluations(schedule_, graph_.free(id));
    if (most <= short_length || Real(most) * double(most_workers) <= loops) return false;
    // A stage is planned for its bound, in each of its columns.
    const Real columns =
        evaluations(schedule_, set_difference(graph_.free(id), graph_.free(length)));
    if (Real(most) * loops > double(most_elements) &&
        columns * double(most_unchecked_span) > double(most_elements))
      return false;
    // A stage would have to store a scan that another one reads, or that two passes share.
    const auto is_scan = [&](Id part) {
      return graph_[part].op == Op::running && as_fold(graph_, part).axes == fold.axes;
    };
    const auto has_scan = [&](const Ids& roots, const std::function<bool(Id)>& holds) {
      bool found = false;
      walk(graph_, roots, [&](Id part) {
        found = found || (is_scan(part) && holds(part));
        return !found && graph_.has_loop(part) && contains(graph_.free(part), axis);
      });
      return found;
    };
    return !has_scan(fold.elements, [&](Id scan) {
      const Fold parts = as_fold(graph_, scan);
      return stored_scans_.contains(graph_[scan].immediate) || !graph_.free(parts.monoid).empty() ||
             has_scan(parts.elements, [](Id) { return true; });
    });
  }

  /// `name` keeps it apart from other axes of that extent and level.
  Id new_axis(Size extent, std::uint32_t level, Id name) const {
    return graph_.add({Op::axis, Type::i64, {scalars_.size(extent)}, level, name});
  }

  const Merged& merged_rows(Id axis) {
    const RaggedAxis rows = *as_ragged(schedule_, axis);
    const Offsets offsets = *schedule_.memories[rows.offsets].offsets;
    const auto [start, length] = storage_of(schedule_, rows);
    const Id flat = new_axis(length, graph_[rows.segment].index, axis);
    const Ids axes = sorted({rows.segment, axis});
    const auto [entry, is_new] =
        merged_.try_emplace(axes, Merged{axes, flat, scalars_.apply(add, {start, axis})});
    Merged& merged = entry->second;
    if (!is_new) return merged;

    const Size count = volume(graph_, {rows.segment});
    const Type type = count <= INT32_MAX ? Type::i32 : Type::i64;
    Id segment = through_table(
        schedule_,
        {.value = scalars_.cast(rows.segment, type),
         .axes = axes,
         .writes = {merged.place},
         .extents = graph_[flat].operands,
         .reads = {flat},
         .is_written = offsets.checked ? no_node : accesses_.is_covered(rows.offsets, flat)});
    if (!offsets.checked) {
      // Offsets that decrease may leave garbage.
      const Id inside = scalars_.apply(minimum, {segment, scalars_.size(count - 1, type)});
      segment = scalars_.apply(maximum, {inside, scalars_.constant(Literal{type})});
    }
    merged.values[rows.segment] = scalars_.cast(segment, Type::i64);
    const Ids row = scalars_.substitute({rows.begin, rows.length}, axes, merged.values);
    merged.values[axis] = scalars_.apply(subtract, {plus(flat, offsets.first), row[0]});
    if (!offsets.checked) merged.is_covered = accesses_.in_range(merged.values[axis], row[1]);
    return merged;
  }

  /// With no axes it has one point.
  const Merged& merged_rectangle(const Ids& axes, Id inner) {
    const Ids nest = by_level(graph_, axes);
    std::vector<Size> extents;
    for (const Id axis : nest) extents.push_back(volume(graph_, {axis}));
    const Id flat = new_axis(checked_product(extents), graph_[nest.empty() ? inner : nest[0]].index,
                             scalars_.tuple(axes));
    Merged merged{axes, flat, scalars_.constant(std::int64_t{0})};
    Id rest = flat;
    for (const Id axis : Ids(nest.rbegin(), nest.rend())) {
      const Id extent = graph_[axis].operands[0];
      merged.values[axis] = axis == nest[0] ? rest : scalars_.apply(remainder, {rest, extent});
      rest = scalars_.apply(divide, {rest, extent});
    }
    for (const Id axis : nest) {
      merged.place =
          axis == nest[0]
              ? axis
              : graph_.add(
                    {Op::flat_index, Type::i64, {merged.place, axis, graph_[axis].operands[0]}});
    }
    return merged_.try_emplace(axes, std::move(merged)).first->second;
  }

  Id plus(Id index, Size constant) const {
    return constant == 0 ? index : scalars_.apply(add, {index, scalars_.size(constant)});
  }

  Step merge(Id id, const Merged& merged) {
    if (merged.axes.empty()) {
      const Id axis = as_fold(graph_, id).axes[0];
      return {with_axis(id, ragged_axis(axis, merged.flat)), &merged};
    }
    // Without a segment there is none for the points that unchecked offsets leave out.
    if (merged.is_covered != no_node && volume(graph_, {merged.axes[0]}) == 0) return {};
    const std::optional<Id> detached = with_outer_work_stored(id, merged.axes);
    if (!detached) return {};

    const Id fold =
        merged.is_covered == no_node ? *detached : only_where_covered(*detached, merged);
    std::unordered_map<Id, Id> values;
    // A position needs no segment.
    if (const auto rows = as_ragged(schedule_, merged.axes.back())) {
      const std::map<Id, Size> position{{rows->begin, 1}, {merged.axes.back(), 1}};
      const Size first = schedule_.memories[rows->offsets].offsets->first;
      walk(graph_, {fold}, [&](Id part) {
        if (!contains(graph_.free(part), merged.axes.back())) return false;
        if (graph_[part].type != Type::i64) return true;
        const std::optional<Linear>& form = linear_.of(part);
        if (!form || form->terms != position) return true;
        values[part] = plus(merged.flat, first + form->constant);
        return false;
      });
    }
    values.insert(merged.values.begin(), merged.values.end());
    return {scalars_.substitute({fold}, merged.axes, std::move(values))[0], &merged};
  }

  /// At a point that no row covers, the fold then takes no step that the data sets, raises nothing,
  /// and reads only what is in range for every position.
  Id only_where_covered(Id fold, const Merged& merged) {
    std::unordered_map<Id, Id> changed;
    const auto is_done = [&](Id id) {
      return changed.contains(id) || contains(merged.axes, id) ||
             !intersects(graph_.free(id), merged.axes);
    };
    const auto is_plain = [&](Id index) {
      const std::optional<Linear>& form = linear_.of(index);
      return graph_.free(index) == Ids{merged.axes[0]} ||
             (form && std::ranges::none_of(
                          form->terms, [&](auto& term) { return is_origin(graph_[term.first]); }));
    };
    const auto covered = [&](Id condition) { return scalars_.both(condition, merged.is_covered); };
    walk_up(graph_, fold, is_done, [&](Id id) {
      const Node& node = graph_[id];
      Ids operands = node.operands;
      for (Id& operand : operands) operand = changed.contains(operand) ? changed[operand] : operand;
      if (node.op == Op::load || node.op == Op::lookup) {
        const int guard = node.op == Op::load ? 0 : 1;
        if (!std::all_of(node.operands.begin() + guard + 1, node.operands.end(), is_plain))
          operands[guard] = covered(operands[guard]);
      } else if (node.op == Op::axis) {
        operands[0] = scalars_.apply(Primitive::select, {merged.is_covered, operands[0],
                                                         scalars_.constant(std::int64_t{0})});
      } else if (node.op == Op::iterate) {
        const auto [variable, results] = as_lambda(graph_, operands[1]);
        operands[1] =
            scalars_.rebuild(operands[1], {variable, scalars_.tuple({covered(results[0])})});
      } else if (node.op == Op::fold && (node.index & reports_flag) != 0) {
        Ids elements = graph_[operands[1]].operands;
        for (const int fault : {0, 1}) elements[fault] = covered(elements[fault]);
        operands[1] = scalars_.tuple(elements);
      }
      changed[id] = scalars_.rebuild(id, std::move(operands));
    });
    return changed.at(fold);
  }

  /// Stores what would be repeated, or lose its own axis, if these were merged.
  std::optional<Id> with_outer_work_stored(Id fold, const Ids& axes) {
    std::unordered_map<Id, Id> lookups;
    bool is_possible = true;
    walk(graph_, {fold}, [&](Id id) {
      const Ids& free = graph_.free(id);
      if (!intersects(free, axes)) return false;
      const Node& node = graph_[id];
      bool runs_along = false;
      if (node.op == Op::result && graph_[node.operands[0]].op != Op::iterate) {
        const Fold inner = as_fold(graph_, node.operands[0]);
        runs_along = contains(axes, inner.bin) || (graph_[node.operands[0]].op == Op::running &&
                                                   intersects(axes, sorted(inner.axes)));
      }
      const auto is_given = [&](Id part) {
        return graph_.free(part) != free || graph_[part].op == Op::lookup;
      };
      const bool repeats =
          !set_difference(axes, free).empty() &&
          (node.op == Op::result || (graph_.is_array(id) && is_costly(graph_, id, is_given)));
      if (!runs_along && !repeats) return true;
      if (!can_store(schedule_, free)) {
        is_possible &= !runs_along;
        return true;
      }
      lookups[id] = through_table(schedule_, {id});
      return false;
    });
    if (!is_possible) return std::nullopt;
    return scalars_.substitute({fold}, axes, std::move(lookups))[0];
  }

  Id with_axis(Id fold, Id axis) const {
    const Id old = as_fold(graph_, fold).axes[0];
    return scalars_.rebuild(fold, scalars_.substitute(graph_[fold].operands, {old}, {{old, axis}}));
  }

  /// The same range, along segments of its own. Its length depends on one axis, or else on none,
  /// and then `segment` has one point.
  Id ragged_axis(Id axis, Id segment = no_node) {
    if (const auto found = ragged_axes_.find(axis); found != ragged_axes_.end())
      return found->second;
    const Id length = graph_[axis].operands[0];
    if (segment == no_node) segment = graph_.free(length)[0];
    const Size count = volume(graph_, {segment});
    const Size most = larger(accesses_.bounds().most(length).value_or(most_total), 0);
    const Size bound =
        product_overflows(count, most) ? most_total : smaller(count * most, most_total);
    const std::uint32_t memory = accesses_.new_offsets(count, bound);
    schedule_.memories[memory].is_flattened = true;
    Id term = length;
    const Id monoid = total_monoid(graph_, term);
    const Id totals = graph_.add(
        {Op::running, Type::record, {scalars_.tuple({segment}), scalars_.tuple({term}), monoid}});
    const Id end = graph_.add({Op::result, Type::i64, {totals}});
    const Id excess = scalars_.add(
        {Op::fault,
         Type::boolean,
         {scalars_.apply(less, {scalars_.size(smaller(bound, most_unchecked_span)), end}),
          scalars_.constant(0)},
         FaultSite{FaultKind::total}.bits()});
    for (const Output& output :
         accesses_.write_offsets(memory, segment, end, scalars_.constant(false), excess))
      add_output(output);
    return ragged_axes_[axis] = graph_.add({Op::axis,
                                            Type::i64,
                                            {accesses_.segment_length(memory, segment)},
                                            graph_[axis].index});
  }

  Schedule& schedule_;
  const std::set<std::uint64_t>& stored_scans_;
  Graph& graph_;
  Scalars scalars_;
  Accesses accesses_;
  LinearAnalysis linear_;
  std::unordered_map<Id, Id> rewritten_;
  std::unordered_map<Id, Step> steps_;
  std::map<Ids, Merged> merged_;
  std::unordered_map<Id, Id> ragged_axes_;
};

}  // namespace

void flatten(Schedule& schedule, const std::set<std::uint64_t>& stored_scans) {
  Flattener(schedule, stored_scans).run();
}

}  // namespace segfold::ir

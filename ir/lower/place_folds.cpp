#include <algorithm>
#include <map>

#include "ir/accumulators.hpp"
#include "ir/lower/cost.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/tables.hpp"
#include "ir/stack_room.hpp"

namespace segfold::ir {
namespace {

/// Unrolling stops here, to keep compile times near those of other kernels.
constexpr std::int64_t most_unrolled_nodes = 2048;
/// Independent accumulators in an unrolled sum, which hide the four cycles of each addition.
constexpr std::int64_t unrolled_accumulators = 4;
/// Of an inner fold that is stored only for speed, unless its inputs are in proportion.
constexpr std::int64_t most_stored_results = 1 << 28;
constexpr std::int64_t most_results_per_input = 4;

/// Where an expression is evaluated.
struct Context {
  /// The sets of axes at which a value can be computed just once.
  std::vector<Ids> scopes;
  /// The axes of the reductions around it.
  Ids reduced = {};
  /// What each loop around it binds, outermost first. The first is the stage's element axes, if a
  /// scan can run along them, and otherwise empty.
  std::vector<Ids> loops = {{}};
  /// All the axes of its stage.
  Ids stage_axes = scopes.back();

  auto operator<=>(const Context&) const = default;
};

/// What a fold does for each element.
struct Body {
  std::int64_t nodes = 0;
  bool has_loop = false;
  /// It reads about as much memory as it has elements, so a stage would run at memory speed, and
  /// its results would be small beside its input.
  bool reads_memory = false;
  /// It reads a row that the data picks, which lanes across the folds would each have to gather.
  bool gathers_rows = false;
  /// The elements of the largest argument that it reads.
  Size largest_input = 0;
};

class FoldPlacer {
 public:
  FoldPlacer(Schedule& schedule, const std::set<std::uint64_t>& stored_scans)
      : schedule_(schedule),
        graph_(schedule.graph),
        scalars_(graph_),
        stored_scans_(stored_scans) {}

  void place(std::span<Output> record) {
    Memo& memo = memo_of(storing(record[0].axes, roots_of(record)));
    for (Output& output : record) {
      // A place is no value, and so is never stored itself.
      Store& store = output.store;
      if (store.place != no_node)
        store = {place_operands(store.place, memo), place_at(store.value, memo)};
      output.fault = place_at(output.fault, memo);
    }
  }

 private:
  using Placed = std::map<Context, std::unordered_map<Id, Id>>;
  /// A context, and what has been placed in it.
  using Memo = Placed::value_type;

  Memo& memo_of(Context context) { return *placed_.try_emplace(std::move(context)).first; }

  Id place_at(Id id, Memo& memo) {
    if (const auto found = memo.second.find(id); found != memo.second.end()) return found->second;
    const Id placed = with_stack_room([&] { return compute(id, memo); });
    return memo.second[id] = placed;
  }

  Id place_operands(Id id, Memo& memo) {
    Ids operands = graph_[id].operands;
    for (Id& operand : operands) operand = place_at(operand, memo);
    return scalars_.rebuild(id, std::move(operands));
  }

  Ids axes_of(Id loop) const { return sorted(graph_[graph_[loop].operands[0]].operands); }

  /// The context of a store. Its stage runs along the first scan that has all its axes.
  Context storing(const Ids& axes, const Ids& roots) const {
    Context context{{axes}};
    walk(graph_, roots, [&](Id id) {
      const Op op = graph_[id].op;
      if (op == Op::running && context.loops[0].empty() && graph_.free(id) == axes &&
          is_rectangular(graph_, set_difference(axes, axes_of(id)))) {
        context.loops[0] = as_fold(graph_, id).axes;
      }
      return graph_.has_loop(id) && op != Op::fold && op != Op::table && op != Op::running;
    });
    return context;
  }

  Id compute(Id id, Memo& memo) {
    const Node& node = graph_[id];
    const Ids& free = graph_.free(id);
    if (node.op == Op::table)
      return place_operands(id, memo_of(storing(set_union(free, axes_of(id)), node.operands)));
    if (node.op == Op::lambda && graph_.has_loop(id)) {
      Context inside = memo.first;
      inside.loops.push_back({as_lambda(graph_, id).variable});
      return place_operands(id, memo_of(std::move(inside)));
    }
    if (node.op == Op::result && repeats_loop(node.operands[0], memo.first)) return stored(id);
    const bool repeats = is_repeated(free, memo.first);
    if (node.op != Op::result || graph_[node.operands[0]].op == Op::iterate) {
      return repeats && graph_.is_array(id) && is_worth_storing(id) ? stored(id)
                                                                    : place_operands(id, memo);
    }

    const Id fold = node.operands[0];
    if (graph_[fold].op == Op::running) return place_scan(id, memo, repeats);
    if (!runs_inline(fold, memo.first, repeats)) {
      const Fold parts = as_fold(graph_, fold);
      const Ids elements = set_difference(set_union(free, axes_of(fold)), {parts.bin});
      return place_operands(
          id, memo_of({{free, elements}, axes_of(fold), {parts.is_keyed() ? Ids() : parts.axes}}));
    }
    if (repeats) return stored(id);
    const Id inlined = inline_fold(fold);
    if (graph_[inlined].op == Op::tuple)
      return place_at(graph_[inlined].operands[node.index], memo);
    Context inside = memo.first;
    inside.scopes.push_back(set_union(free, axes_of(inlined)));
    inside.reduced = set_union(inside.reduced, axes_of(inlined));
    inside.loops.push_back(as_fold(graph_, inlined).axes);
    return scalars_.rebuild(id, {place_at(inlined, memo_of(std::move(inside)))});
  }

  /// A scan runs in the loop over its axes, unless it depends on a loop inside that one.
  Id place_scan(Id result, Memo& memo, bool repeats) {
    const Id scan = graph_[result].operands[0];
    const Fold parts = as_fold(graph_, scan);
    const Ids& free = graph_.free(scan);
    const std::vector<Ids>& loops = memo.first.loops;
    const auto innermost = std::find_if(loops.rbegin(), loops.rend(),
                                        [&](const Ids& axes) { return intersects(axes, free); });
    const bool is_in_order = innermost != loops.rend() && *innermost == parts.axes;
    const bool is_storable = has_room(free) && graph_.free(parts.monoid).empty() &&
                             is_rectangular(graph_, set_difference(free, sorted(parts.axes)));
    const bool in_stage = is_in_order && innermost + 1 == loops.rend();
    if (is_storable && (!is_in_order || repeats || stored_scans_.contains(graph_[scan].immediate)))
      return through_table(schedule_, {run_scan(result, {{free}})});
    if (in_stage && graph_.free(parts.monoid).empty()) return run_scan(result, memo.first);
    if (is_in_order && !in_stage) return place_operands(result, memo);
    return place_at(as_own_fold(result), memo);
  }

  /// The scans of a phase run side by side, so those that they use must be stored.
  Id run_scan(Id result, Context context) {
    context.loops = {{}};
    return place_operands(result, memo_of(std::move(context)));
  }

  /// Axes of its own keep what is inside a loop apart from equal expressions outside.
  std::unordered_map<Id, Id> renamed_axes(Id loop) const {
    std::unordered_map<Id, Id> renamed;
    for (const Id axis : axes_of(loop)) {
      Node own = graph_[axis];
      own.immediate = loop;
      renamed[axis] = graph_.add(own);
    }
    return renamed;
  }

  /// The last resort for one prefix of a scan: a fold of the elements up to it.
  Id as_own_fold(Id result) const {
    const Node& node = graph_[result];
    const Id scan = node.operands[0];
    const Fold parts = as_fold(graph_, scan);
    const std::unordered_map<Id, Id> renamed = renamed_axes(scan);
    Ids axes;
    Id precedes = scalars_.constant(node.immediate == 0);
    for (const Id axis : Ids(parts.axes.rbegin(), parts.axes.rend())) {
      const Id own = *axes.insert(axes.begin(), renamed.at(axis));
      precedes = scalars_.apply(Primitive::select,
                                {scalars_.apply(Primitive::equal, {own, axis}), precedes,
                                 scalars_.apply(Primitive::less, {own, axis})});
    }
    Ids elements = scalars_.substitute(parts.elements, parts.axes, renamed);
    const Id monoid = masked(graph_, parts.monoid, elements, precedes, no_node);
    const Id fold = graph_.add(
        {Op::fold, Type::record, {scalars_.tuple(axes), scalars_.tuple(elements), monoid}});
    return graph_.add({Op::result, node.type, {fold}, node.index});
  }

  /// For what must be stored if it can be, even up to a loose bound.
  bool has_room(const Ids& axes) const {
    const auto is_flattened = [&](Id axis) {
      const std::optional<RaggedAxis> ragged = as_ragged(schedule_, axis);
      return ragged && schedule_.memories[ragged->offsets].is_flattened;
    };
    return std::ranges::any_of(axes, is_flattened) ? can_store(schedule_, axes)
                                                   : can_stage(schedule_, axes);
  }

  /// Whether a value over these axes would be recomputed along another, and could be stored.
  bool is_repeated(const Ids& axes, const Context& context) const {
    if (axes.empty() || std::ranges::count(context.scopes, axes) > 0 ||
        !can_store(schedule_, axes)) {
      return false;
    }
    const Ids others = set_difference(context.scopes.back(), axes);
    return others.empty() || !is_rectangular(graph_, others) || volume(graph_, others) > 1;
  }

  /// Whether a loop of any length would be run again for the points of a stage that it does not
  /// depend on. Kernels work out the values of a call or a segment once for each task or thread.
  bool repeats_loop(Id loop, const Context& context) const {
    const Ids& axes = graph_.free(loop);
    const Ids others = set_difference(context.stage_axes, axes);
    const Op op = graph_[loop].op;
    return (op == Op::iterate || (op == Op::fold && !can_be_staged(loop))) &&
           set_difference(axes, context.stage_axes).empty() && has_room(axes) &&
           (!is_rectangular(graph_, others) || volume(graph_, others) > 1);
  }

  /// What follows from a reduction is left to `form_stages`, which keeps it with that reduction.
  bool is_worth_storing(Id root) const {
    const auto is_given = [&](Id id) {
      return graph_.free(id) != graph_.free(root) || graph_[id].op == Op::lookup;
    };
    bool has_fold = false;
    walk(graph_, {root}, [&](Id id) {
      if (has_fold || is_given(id) || !graph_.has_loop(id)) return false;
      has_fold = graph_[id].op == Op::fold;
      return true;
    });
    return !has_fold && is_costly(graph_, root, is_given);
  }

  Id stored(Id value) {
    return through_table(schedule_,
                         {place_at(value, memo_of(storing(graph_.free(value), {value})))});
  }

  Body body_of(Id fold) const {
    const Ids axes = axes_of(fold);
    const Ids all = set_union(graph_.free(fold), axes);
    Body body{.nodes = 1};
    walk(graph_, as_fold(graph_, fold).elements, [&](Id id) {
      const Node& node = graph_[id];
      if (!intersects(graph_.free(id), axes)) return false;
      ++body.nodes;
      body.has_loop |= node.op == Op::fold || node.op == Op::table || node.op == Op::running ||
                       node.op == Op::iterate;
      if ((node.op == Op::load || node.op == Op::lookup) && is_rectangular(graph_, all) &&
          set_difference(all, graph_.free(id)).empty()) {
        body.reads_memory |=
            node.op == Op::lookup ||
            checked_product(schedule_.memories[node.index].extents) > volume(graph_, all) / 2;
      }
      if (node.op == Op::load) {
        body.largest_input =
            larger(body.largest_input, checked_product(schedule_.memories[node.index].extents));
      }
      body.gathers_rows |= reads_along(schedule_, id, axes.back()) && is_indirect(graph_, id);
      return true;
    });
    return body;
  }

  bool can_be_staged(Id id) const {
    const Fold fold = as_fold(graph_, id);
    if (!is_rectangular(graph_, graph_.free(id)) || !graph_.free(fold.monoid).empty()) return false;
    if (!fold.is_keyed()) return can_stage(schedule_, fold.axes);
    return is_rectangular(graph_, {fold.axes[0], fold.bin}) &&
           !contains(graph_.free(scalars_.tuple(fold.elements)), fold.bin) &&
           !contains(graph_.free(fold.key), fold.bin);
  }

  /// A loop gathers what a stage reads in tiles: 20 times slower for the nearest of many centres.
  bool gains_as_stage(Id fold, const Body& body) const {
    return !body.has_loop && body.largest_input > 0 &&
           volume(graph_, graph_.free(fold)) <=
               larger(most_stored_results, most_results_per_input * body.largest_input);
  }

  /// A fold is a stage, unless that would store more than it saves: one inside another reduction
  /// runs there if it is short or gains nothing as a stage, and any other if it is short, reads
  /// little, and either has a fixed length, so that it unrolls, or holds a reduction that should be
  /// the stage. The first answer stands for every use, so that all of them see the same bits.
  bool runs_inline(Id fold, const Context& context, bool repeats) {
    const auto [entry, is_new] = runs_inline_.try_emplace(fold, !can_be_staged(fold));
    const Node& node = graph_[fold];
    if (!is_new || entry->second || as_fold(graph_, fold).is_keyed() ||
        !is_rectangular(graph_, axes_of(fold)) || graph_.free(fold).empty()) {
      return entry->second;
    }
    const Body body = body_of(fold);
    if (body.gathers_rows && volume(graph_, axes_of(fold)) >= least_row_length &&
        evaluations(schedule_, graph_.free(fold)) <= Real(longest_extent(schedule_)))
      return false;
    const bool is_short = volume(graph_, axes_of(fold)) <= short_length;
    const bool is_inner = !repeats && intersects(graph_.free(fold), context.reduced);
    const bool is_fixed = (node.index & fixed_flag) != 0;
    return entry->second = is_inner ? is_short || !(body.reads_memory || gains_as_stage(fold, body))
                                    : is_short && !body.reads_memory && (body.has_loop || is_fixed);
  }

  /// A tuple of the unrolled results, or a `loop`.
  Id inline_fold(Id fold) {
    if (const auto found = inlined_.find(fold); found != inlined_.end()) return found->second;
    const Node& node = graph_[fold];
    const Ids axes = axes_of(fold);
    const Fold parts = as_fold(graph_, fold);
    if (!parts.is_keyed() && is_rectangular(graph_, axes) && !graph_.has_loop(parts.monoid)) {
      const Size length = volume(graph_, axes);
      const Body body = body_of(fold);
      std::int64_t nodes = body.nodes;
      walk(graph_, results_of(graph_, parts.monoid, step_part), [&](Id) { return ++nodes > 0; });
      if (length <= short_length && !body.has_loop && length * nodes <= most_unrolled_nodes) {
        return inlined_[fold] = scalars_.tuple(unroll(parts, length.specialise()));
      }
    }
    return inlined_[fold] = graph_.add(
               {Op::loop, Type::record,
                scalars_.substitute(node.operands, axes, renamed_axes(fold)), node.index});
  }

  /// How a sum rounds is ours to choose, so its terms' products may go unrounded.
  Id contracted(Id sum, Id before) const {
    const Node& node = graph_[sum];
    if (!is_float(node.type) || !node.is(Primitive::add) || node.operands[0] != before) return sum;
    const Node& term = graph_[node.operands[1]];
    return term.is(Primitive::multiply)
               ? scalars_.apply(Primitive::fma, {term.operands[0], term.operands[1], before})
               : sum;
  }

  Ids unroll(const Fold& fold, std::int64_t length) const {
    const Ids& axes = fold.axes;
    const Ids& monoid = graph_[fold.monoid].operands;
    if (length == 0) return graph_[monoid[identity_part]].operands;
    const auto operators = operators_of(graph_, fold.monoid);
    const bool is_plain = (graph_[fold.monoid].index & chunked_flag) == 0;
    const bool interleaves =
        is_plain && length >= 4 * unrolled_accumulators && is_commutative(graph_, fold.monoid);
    std::vector<Ids> accumulators(interleaves ? unrolled_accumulators : 1);
    for (std::int32_t position = 0; position < length; ++position) {
      std::unordered_map<Id, Id> indices;
      std::int64_t rest = position;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const std::int64_t extent = extent_of(graph_, *axis)->specialise();
        indices[*axis] = scalars_.constant(rest % extent);
        rest /= extent;
      }
      const Ids item = scalars_.substitute(fold.elements, axes, indices);
      Ids& local = accumulators[position % accumulators.size()];
      if (position < std::ssize(accumulators)) {
        local = scalars_.call(monoid[start_part], {item});
        continue;
      }
      Ids next = scalars_.call(monoid[step_part], {local, item, {scalars_.constant(position)}});
      for (std::size_t member = 0; member < next.size() && is_plain; ++member) {
        if (operators[member]) next[member] = contracted(next[member], local[member]);
      }
      local = next;
    }
    for (std::size_t other = 1; other < accumulators.size(); ++other) {
      accumulators[0] = scalars_.call(monoid[combine_part], {accumulators[0], accumulators[other]});
    }
    return scalars_.call(monoid[close_part],
                         {accumulators[0],
                          {scalars_.constant(static_cast<std::int32_t>(length))},
                          {scalars_.constant(std::int64_t{0})}});
  }

  Schedule& schedule_;
  Graph& graph_;
  Scalars scalars_;
  const std::set<std::uint64_t>& stored_scans_;
  Placed placed_;
  std::unordered_map<Id, bool> runs_inline_;
  std::unordered_map<Id, Id> inlined_;
};

}  // namespace

void place_folds(Schedule& schedule, const std::set<std::uint64_t>& stored_scans) {
  FoldPlacer placer(schedule, stored_scans);
  // The fields of a record are stored by one stage, so they must agree on the axes of its scans.
  for (const std::span<Output> record : records_of(schedule.graph, schedule.outputs))
    placer.place(record);
}

}  // namespace segfold::ir

#include <algorithm>
#include <map>

#include "ir/accumulators.hpp"
#include "ir/lower/passes.hpp"
#include "ir/lower/scalars.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {
namespace {

/// The longest inner reduction that is unrolled. Its loads then become streams of whole records.
constexpr std::int64_t short_length = 64;
/// Unrolling stops here, to keep compile times near those of other kernels.
constexpr std::int64_t most_unrolled_nodes = 2048;
/// Independent chains in an unrolled sum, which hide the four cycles of each addition.
constexpr std::int64_t unrolled_chains = 4;

/// Where an expression is evaluated.
struct Context {
  /// The sets of axes at which a value can be computed just once.
  std::vector<Ids> scopes;
  /// The axes of the reductions around it.
  Ids reduced = {};

  bool operator<(const Context& other) const {
    return std::tie(scopes, reduced) < std::tie(other.scopes, other.reduced);
  }
};

/// What a fold does for each element.
struct Body {
  std::int64_t nodes = 0;
  bool has_loop = false;
  /// It reads about as much memory as it has elements, so a stage would run at memory speed, and
  /// its results would be small beside its input.
  bool streams = false;
};

class Placer {
 public:
  Placer(const Call& call, Schedule& schedule)
      : call_(call), schedule_(schedule), graph_(schedule.graph), scalars_(graph_) {}

  Id place(Id id, Context context) { return place_at(id, site_of(std::move(context))); }

 private:
  using Placed = std::map<Context, std::unordered_map<Id, Id>>;
  using Site = Placed::value_type;

  Site& site_of(Context context) { return *placed_.try_emplace(std::move(context)).first; }

  Id place_at(Id id, Site& site) {
    if (const auto found = site.second.find(id); found != site.second.end()) return found->second;
    const Id placed = deeper([&] { return compute(id, site); });
    return site.second[id] = placed;
  }

  Id place_operands(Id id, Site& site) {
    Ids operands = graph_[id].operands;
    for (Id& operand : operands) operand = place_at(operand, site);
    return scalars_.rebuild(id, std::move(operands));
  }

  Ids axes_of(Id loop) const { return sorted(graph_[graph_[loop].operands[0]].operands); }

  Id compute(Id id, Site& site) {
    const Node& node = graph_[id];
    const Ids& free = graph_.free(id);
    if (node.op == Op::table) return place_operands(id, site_of({{set_union(free, axes_of(id))}}));
    const bool repeats = is_repeated(free, site.first);
    if (node.op != Op::result) {
      return repeats && graph_.is_array(id) && is_costly(id) ? stored(id)
                                                             : place_operands(id, site);
    }

    const Id fold = node.operands[0];
    if (!runs_inline(fold, site.first, repeats)) {
      Ids elements = set_union(free, axes_of(fold));
      if (graph_[fold].operands.size() > 3)
        elements = set_difference(elements, {graph_[fold].operands[4]});
      return place_operands(id, site_of({{free, elements}, axes_of(fold)}));
    }
    if (repeats) return stored(id);
    const Id inlined = inline_fold(fold);
    if (graph_[inlined].op == Op::tuple)
      return place_at(graph_[inlined].operands[node.index], site);
    Context inside = site.first;
    inside.scopes.push_back(set_union(free, axes_of(inlined)));
    inside.reduced = set_union(inside.reduced, axes_of(inlined));
    return scalars_.rebuild(id, {place(inlined, std::move(inside))});
  }

  /// Whether a value over these axes would be recomputed along another, and could be stored.
  bool is_repeated(const Ids& axes, const Context& context) const {
    if (axes.empty() || !is_rectangular(graph_, axes) ||
        std::ranges::count(context.scopes, axes) > 0) {
      return false;
    }
    const Ids others = set_difference(context.scopes.back(), axes);
    return others.empty() || !is_rectangular(graph_, others) || volume(graph_, others) > 1;
  }

  /// What follows from a reduction is left to `form_stages`, which keeps it with that reduction.
  bool is_costly(Id root) const {
    int cost = 0;
    bool has_result = false;
    walk(graph_, {root}, [&](Id id) {
      const Node& node = graph_[id];
      if (graph_.free(id) != graph_.free(root) || node.op == Op::lookup) return false;
      has_result |= node.op == Op::result;
      if (node.op == Op::primitive) cost += primitives()[node.index].cost;
      return node.op != Op::result && cost < 4 * costly;
    });
    return cost >= costly && !has_result;
  }

  Id stored(Id value) {
    const Id none = scalars_.tuple({});
    const Id table = graph_.add(
        {Op::table, Type::record, {none, place(value, {{graph_.free(value)}}), none, none}});
    return graph_.add({Op::lookup, graph_[value].type, {table, scalars_.constant(true)}});
  }

  Body body_of(Id fold) const {
    const Ids axes = axes_of(fold);
    const Ids all = set_union(graph_.free(fold), axes);
    Body body;
    walk(graph_, {graph_[fold].operands[1]}, [&](Id id) {
      const Node& node = graph_[id];
      if (!intersects(graph_.free(id), axes)) return false;
      ++body.nodes;
      body.has_loop |= node.op == Op::fold || node.op == Op::table;
      if ((node.op == Op::load || node.op == Op::lookup) && is_rectangular(graph_, all) &&
          set_difference(all, graph_.free(id)).empty()) {
        body.streams |=
            node.op == Op::lookup ||
            checked_product(schedule_.memories[node.index].extents) > volume(graph_, all) / 2;
      }
      return true;
    });
    return body;
  }

  bool can_be_staged(Id fold) const {
    const Node& node = graph_[fold];
    const Ids axes = axes_of(fold);
    if (!is_rectangular(graph_, graph_.free(fold)) || !graph_.free(node.operands[2]).empty())
      return false;
    if (node.operands.size() == 3) {
      return is_rectangular(graph_, axes) || ragged_parent(graph_, call_, axes[0]).has_value();
    }
    const Id bin = node.operands[4];
    return is_rectangular(graph_, {axes[0], bin}) &&
           !contains(graph_.free(node.operands[1]), bin) &&
           !contains(graph_.free(node.operands[3]), bin);
  }

  /// The first answer stands for every use, so that all of them see the same bits.
  bool runs_inline(Id fold, const Context& context, bool repeats) {
    const auto [entry, is_new] = runs_inline_.try_emplace(fold, !can_be_staged(fold));
    const Node& node = graph_[fold];
    if (!is_new || entry->second || node.operands.size() > 3 ||
        !is_rectangular(graph_, axes_of(fold)) || graph_.free(fold).empty()) {
      return entry->second;
    }
    const Body body = body_of(fold);
    const bool is_short = volume(graph_, axes_of(fold)) <= short_length;
    const bool is_inner = !repeats && intersects(graph_.free(fold), context.reduced);
    const bool is_fixed = (node.index & fixed_flag) != 0;
    return entry->second = is_inner ? is_short || !body.streams
                                    : is_short && !body.streams && (body.has_loop || is_fixed);
  }

  /// A tuple of the unrolled results, or a `loop`.
  Id inline_fold(Id fold) {
    if (const auto found = inlined_.find(fold); found != inlined_.end()) return found->second;
    const Node& node = graph_[fold];
    const Ids axes = axes_of(fold);
    if (node.operands.size() == 3 && is_rectangular(graph_, axes) &&
        !graph_.has_loop(node.operands[2])) {
      const Size length = volume(graph_, axes);
      const Body body = body_of(fold);
      std::int64_t nodes = body.nodes;
      walk(graph_, results_of(graph_, node.operands[2], step_part),
           [&](Id) { return ++nodes > 0; });
      if (length <= short_length && !body.has_loop && length * nodes <= most_unrolled_nodes) {
        return inlined_[fold] = scalars_.tuple(unroll(node, length.specialise()));
      }
    }
    // Axes of its own keep what is inside a loop apart from equal expressions outside.
    std::unordered_map<Id, Id> renamed;
    for (const Id axis : axes) {
      Node own = graph_[axis];
      own.immediate = fold;
      renamed[axis] = graph_.add(own);
    }
    return inlined_[fold] =
               graph_.add({Op::loop, Type::record,
                           scalars_.substitute(node.operands, axes, renamed), node.index});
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

  Ids unroll(const Node& fold, std::int64_t length) const {
    const Ids& axes = graph_[fold.operands[0]].operands;
    const Ids& monoid = graph_[fold.operands[2]].operands;
    if (length == 0) return graph_[monoid[identity_part]].operands;
    const auto operators = operators_of(graph_, fold.operands[2]);
    const bool is_plain = (graph_[fold.operands[2]].index & chunked_flag) == 0;
    const bool interleaves =
        is_plain && length >= 4 * unrolled_chains && is_commutative(graph_, fold.operands[2]);
    std::vector<Ids> chains(interleaves ? unrolled_chains : 1);
    for (std::int32_t position = 0; position < length; ++position) {
      std::unordered_map<Id, Id> indices;
      std::int64_t rest = position;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const std::int64_t extent = extent_of(graph_, *axis)->specialise();
        indices[*axis] = scalars_.constant(rest % extent);
        rest /= extent;
      }
      const Ids item = scalars_.substitute(graph_[fold.operands[1]].operands, axes, indices);
      Ids& local = chains[position % chains.size()];
      if (position < std::ssize(chains)) {
        local = scalars_.call(monoid[start_part], {item});
        continue;
      }
      Ids next = scalars_.call(monoid[step_part], {local, item, {scalars_.constant(position)}});
      for (std::size_t member = 0; member < next.size() && is_plain; ++member) {
        if (operators[member]) next[member] = contracted(next[member], local[member]);
      }
      local = next;
    }
    for (std::size_t chain = 1; chain < chains.size(); ++chain) {
      chains[0] = scalars_.call(monoid[combine_part], {chains[0], chains[chain]});
    }
    return scalars_.call(monoid[close_part],
                         {chains[0],
                          {scalars_.constant(static_cast<std::int32_t>(length))},
                          {scalars_.constant(std::int64_t{0})}});
  }

  const Call& call_;
  Schedule& schedule_;
  Graph& graph_;
  Scalars scalars_;
  Placed placed_;
  std::unordered_map<Id, bool> runs_inline_;
  std::unordered_map<Id, Id> inlined_;
};

}  // namespace

void place_folds(std::vector<Output>& outputs, const Call& call, Schedule& schedule) {
  Placer placer(call, schedule);
  for (Output& output : outputs) {
    output.store.value = placer.place(output.store.value, {{output.axes}});
    output.fault = placer.place(output.fault, {{output.axes}});
  }
}

}  // namespace segfold::ir

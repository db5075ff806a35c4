// Scalarising: the axes of arrays, and whether to fuse an array or store it.
#include <algorithm>
#include <limits>

#include "ir/fail.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

Scalariser::Nest Scalariser::nest_over(const Ids& extents, const Scope& scope, std::uint32_t level,
                                       bool by_segment) {
  Nest nest{no_fault_};
  for (const Id extent : extents) {
    const Node& node = program_[extent];
    if (!by_segment || node.op != Op::segments_total) {
      nest.indices.push_back(add_axes(extent, scope, level, max_rank, nest));
      continue;
    }
    by_segment = false;
    const Operand& offsets = call_.arguments[parameter_of(extent)];
    const Id segment = add_axis(scalars_.size(offsets.extents[0] - 1), level, nest);
    const Id along = add_axis(accesses_.segment_length(parameter_of(extent), segment), level, nest);
    const Id position = scalars_.apply(
        Primitive::add, {accesses_.segment_begin(parameter_of(extent), segment), along});
    nest.indices.push_back(scalars_.apply(
        Primitive::subtract, {position, scalars_.size(offsets.offsets.first, Type::i64, no_node)}));
    ragged_indices_[{parameter_of(extent), nest.indices.back()}] = {segment, along};
  }
  return nest;
}

Id Scalariser::add_axes(Id extent, const Scope& scope, std::uint32_t level, int depth, Nest& nest) {
  const Node& node = program_[extent];
  if (node.op == Op::flat_extent && sizes_.is_known(extent) && depth > 0) {
    const Id outer = add_axes(node.operands[0], scope, level, depth - 1, nest);
    const Id inner = add_axes(node.operands[1], scope, level, depth - 1, nest);
    return graph_.add(
        {Op::flat_index, Type::i64, {outer, inner, scalars_.size(sizes_[node.operands[1]])}});
  }
  const Lowered lowered = lower(extent, scope);
  nest.fault = scalars_.either(nest.fault, lowered.fault);
  return add_axis(lowered.value, level, nest);
}

Id Scalariser::add_axis(Id extent, std::uint32_t level, Nest& nest) const {
  if (const auto value = known_value(graph_, extent)) extent = scalars_.size(or_zero(*value));
  level += nest.axes.size();
  return nest.axes.emplace_back(graph_.add({Op::axis, Type::i64, {extent}, level}));
}

const Ids* Scalariser::ragged_index(Id concat, Id index) const {
  const auto found = ragged_indices_.find({parameter_of(program_.shape(concat)[0]), index});
  return found == ragged_indices_.end() ? nullptr : &found->second;
}

Scalariser::Lowered Scalariser::stack(const Node& node, const Scope& scope, const Ids& indices) {
  const Ids rest(indices.begin() + 1, indices.end());
  if (const Node& index = graph_[indices[0]];
      index.op == Op::constant && index.immediate < node.operands.size()) {
    return lower(node.operands[index.immediate], scope, rest);
  }
  Lowered chosen = lower(node.operands[0], scope, rest);
  for (std::int64_t item = 1; item < std::ssize(node.operands); ++item) {
    const Id matches = scalars_.apply(Primitive::equal, {indices[0], scalars_.constant(item)});
    chosen = select({matches, no_fault_}, lower(node.operands[item], scope, rest), chosen);
  }
  return chosen;
}

Scalariser::Lowered Scalariser::element(Id id, Scope scope, const Ids& indices) {
  const Node& node = program_[id];
  Ids rest(indices.begin() + 1, indices.end());
  if (node.op == Op::concat) {
    const Ids& pair = *ragged_index(id, indices[0]);
    rest.insert(rest.begin(), pair.begin(), pair.end());
    return lower(node.operands[0], scope, rest);
  }
  scope.emplace_back(node.operands[1], indices[0]);
  const Lowered result = lower(node.operands[2], scope, rest);
  graph_.mark_as_array(result.value);
  return result;
}

Real Scalariser::evaluations(const Ids& axes) const {
  Real count = 1;
  for (const Id axis : axes) {
    if (const auto parent = ragged_parent(graph_, call_, axis)) {
      count *= Real(call_.arguments[graph_[graph_[axis].operands[0]].index].offsets.span()) /
               Real(larger(volume(graph_, {*parent}), 1));
    } else {
      count *= Real(extent_of(graph_, axis).value_or(std::numeric_limits<std::int32_t>::max()));
    }
  }
  return count;
}

bool Scalariser::is_stored(Id id, const Scope& scope, const Ids& indices) {
  const Node& node = program_[id];
  const Ids outer = surroundings(id, scope);
  const Ids& shape = program_.shape(id);
  const bool can_store =
      is_rectangular(graph_, outer) &&
      std::ranges::all_of(shape, [&](Id extent) { return sizes_.is_known(extent); });
  if (node.op == Op::concat) {
    if (ragged_index(id, indices[0]) != nullptr) return false;
    if (can_store) return true;
    fail(
        "concat: its result has to be stored, which cannot be done inside a monoid or a map over "
        "ragged or data-dependent ranges. Move it outside");
  }
  if (!can_store) return false;
  if (stored_[id] || survey_[id].ends_chain) return true;
  if (survey_[node.operands[1]].is_bin) {
    const std::optional<Size> bins = extent_of(graph_, indices[0]);
    if (!bins || bins->identity() != sizes_[shape[0]].identity()) return true;
  }
  const Ids& moving = graph_.free(scalars_.tuple(indices));
  if (survey_[id].needs_rectangle && !is_rectangular(graph_, moving)) return true;
  if (survey_[id].cost < costly) return false;

  Real elements = evaluations(outer);
  for (const Id extent : shape) elements *= Real(sizes_[extent]);
  const Real reads = evaluations(set_union(outer, moving));
  // A slice reads a little less than the whole, but two of them still repeat nearly everything.
  if (2 * reads <= elements) return false;
  const auto [first, is_first] = first_uses_.try_emplace(instance(id, scope), indices);
  if (first->second == indices && reads < 1.5 * elements + 1) return false;
  stored_[id] = true;
  if (!is_first) newly_stored_.insert(id);
  return true;
}

Scalariser::Lowered Scalariser::look_up(Id id, const Scope& scope, const Ids& indices) {
  // This round will be repeated. Going on would count a second use of every array beneath.
  if (newly_stored_.contains(id)) return {scalars_.size(0, program_[id].type), no_fault_};
  const Ids& shape = program_.shape(id);
  const Nest nest = nest_over(shape, scope, level_inside(id, scope), true);
  const Lowered body = element(id, scope, nest.indices);
  std::vector<Size> extents;
  Ids sizes;
  for (const Id extent : shape) {
    sizes.push_back(scalars_.size(extents.emplace_back(or_zero(sizes_[extent]))));
  }
  const auto stored = [&](Id value) {
    if (graph_[value].op == Op::constant) return value;
    Ids operands{graph_.add({Op::table,
                             Type::record,
                             {scalars_.tuple(nest.axes), value, scalars_.tuple(nest.indices),
                              scalars_.tuple(sizes)}}),
                 accesses_.all_in_range(indices, extents)};
    operands.insert(operands.end(), indices.begin(), indices.end());
    return graph_.add({Op::lookup, graph_[value].type, operands});
  };
  return {stored(body.value), stored(body.fault)};
}

}  // namespace segfold::ir

// Scalarising: whether to fuse an array or store it.
#include <algorithm>

#include "ir/lower/cost.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

namespace {

/// Choosing among so many costs about as much as a gather.
constexpr std::size_t most_selected_constants = 16;

}  // namespace

std::optional<std::uint32_t> Scalariser::constants_of(Id stack) {
  const auto [entry, is_new] = constants_.try_emplace(stack);
  if (!is_new) return entry->second;
  Memory memory{Memory::Kind::constant, 0, size_of(program_[stack].type)};
  Ids items{stack};
  for (int axis = 0; axis < program_.rank(stack); ++axis) {
    Ids inner;
    for (const Id item : items) {
      const Node& node = program_[item];
      if (node.op != Op::stack || node.operands.size() != program_[items[0]].operands.size() ||
          inner.size() > max_nodes)
        return std::nullopt;
      inner.insert(inner.end(), node.operands.begin(), node.operands.end());
    }
    if (inner.empty()) return std::nullopt;
    const Size extent = inner.size() / items.size();
    for (Size& stride : memory.strides) stride *= extent;
    memory.extents.push_back(extent);
    memory.strides.emplace_back(memory.element_bytes);
    items = std::move(inner);
  }
  std::vector<std::uint64_t> values;
  for (const Id item : items) {
    if (program_[item].op != Op::constant) return std::nullopt;
    values.push_back(program_[item].immediate);
  }
  if (values.size() <= most_selected_constants) return std::nullopt;
  memory.values = std::make_shared<std::vector<std::uint64_t>>(std::move(values));
  schedule_.memories.push_back(std::move(memory));
  return entry->second = schedule_.memories.size() - 1;
}

Scalariser::Lowered Scalariser::stack(Id id, const Scope& scope, const Ids& indices) {
  const Node& node = program_[id];
  const Ids rest(indices.begin() + 1, indices.end());
  if (const Node& index = graph_[indices[0]];
      index.op == Op::constant && index.immediate < node.operands.size()) {
    return lower(node.operands[index.immediate], scope, rest);
  }
  if (const auto memory = constants_of(id))
    return {accesses_.load(*memory, 0, node.type, indices), no_fault_};
  Lowered chosen;
  for (std::int64_t item = 0; item < std::ssize(node.operands); ++item) {
    const Id matches = scalars_.apply(Primitive::equal, {indices[0], scalars_.constant(item)});
    const Lowered value = lower(node.operands[item], assuming(scope, matches), rest);
    chosen = item == 0 ? value : select({matches, no_fault_}, value, chosen);
  }
  return chosen;
}

Scalariser::Lowered Scalariser::array(Id id, const Scope& scope, const Ids& indices) {
  const Node& node = program_[id];
  const Ids& shape = program_.shape(id);
  const bool is_concat = node.op == Op::concat;
  const NodeUsage variable = is_concat ? NodeUsage() : usage_[as_generate(node).variable];
  // Some arrays give their elements only along a range of their own kind.
  bool is_in_order = true;
  if (is_concat) {
    is_in_order = find_segments(id, scope, indices[0]) != nullptr;
  } else if (variable.is_sequential || variable.is_bin) {
    const Range* range = find_range(indices[0], shape[0], id, scope);
    is_in_order = range != nullptr && (variable.is_bin ? graph_[range->index].op == Op::axis
                                                       : range->sources.size() < 2);
  }
  const bool is_regular =
      std::ranges::none_of(shape, [&](Id extent) { return program_[extent].op == Op::ragged; });
  // A scan that is stored for one use serves all, so that they see the same bits.
  if (variable.indexes_scan && !stored_[id]) {
    const bool is_first = first_uses_.try_emplace({id, no_node}).second;
    stored_[id] = !is_in_order;
    if (!is_in_order && !is_first) newly_stored_.insert(id);
  }
  if (variable.indexes_scan && stored_[id]) is_in_order = false;
  // Where a concat cannot be written row by row, each of its elements is searched for.
  if (is_concat && !is_in_order) {
    is_in_order = !program_.graph().free(shape[0]).empty() || !sizes_.bound(shape[0]) ||
                  !is_rectangular(graph_, enclosing_axes(id, scope));
  }
  if (is_regular && (!is_in_order || (!is_concat && is_worth_storing(id, scope, indices)))) {
    // This round will be repeated. Going on would count a second use of every array beneath.
    if (newly_stored_.contains(id)) return {scalars_.size(0, node.type), no_fault_};
    const Needs needs{.plain_axis = variable.is_bin,
                      .by_segment = !variable.is_sequential && !variable.is_bin};
    const auto found =
        stored(id, scope, shape, needs, indices, [&](const auto& ranges, const Scope& inside) {
          Ids own;
          for (const Range& range : ranges) own.push_back(range.index);
          return element(id, inside, own);
        });
    if (found) return *found;
  }
  return element(id, scope, indices);
}

Scalariser::Lowered Scalariser::element(Id id, Scope scope, const Ids& indices) {
  const Node& node = program_[id];
  Ids rest(indices.begin() + 1, indices.end());
  if (node.op == Op::generate) {
    scope.bindings.emplace_back(as_generate(node).variable, indices[0]);
    const Lowered result = lower(as_generate(node).body, scope, rest);
    graph_.mark_as_array(result.value);
    return result;
  }
  const Id total = program_.shape(id)[0];
  const Range* range = find_segments(id, scope, indices[0]);
  const Ids sources =
      range != nullptr ? range->sources : locate(program_[total].operands[0], scope, indices[0]);
  rest.insert(rest.begin(), sources.begin(), sources.end());
  return lower(node.operands[0], scope, rest);
}

std::optional<Real> Scalariser::typical_length(Id extent) const {
  if (sizes_.is_known(extent)) return Real(sizes_[extent]);
  // What a filter keeps has no index until it is stored.
  while (program_[extent].op != Op::filter_extent && program_[extent].op != Op::segment_length) {
    const std::optional<Id> enclosing = enclosing_extent(program_, extent);
    if (!enclosing) return std::nullopt;
    extent = *enclosing;
  }
  return program_.graph().free(extent).empty() ? std::nullopt : mean_row_length(extent);
}

std::optional<Real> Scalariser::mean_row_length(Id extent) const {
  if (sizes_.is_known(extent)) return Real(sizes_[extent]);
  if (program_[extent].op != Op::segment_length) return std::nullopt;
  const Node& segments = program_[program_[extent].operands[0]];
  if (lengths_of(segments) != no_node) return std::nullopt;
  const Memory& memory = schedule_.memories[segments.index];
  return Real(memory.offsets->span()) / Real(larger(memory.extents[0] - 1, 1));
}

bool Scalariser::is_worth_storing(Id id, const Scope& scope, const Ids& indices) {
  const Ids outer = enclosing_axes(id, scope);
  const Ids& shape = program_.shape(id);
  if (!can_store(schedule_, outer)) return false;
  if (!scope.conditions.empty() && may_not_end(id)) {
    // Storing would run the loops of the elements that are dropped. A check of an index drops none.
    Scope of_all = scope_of(id, scope);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      of_all = assuming(of_all, accesses_.in_range(indices[axis], lower(shape[axis], scope).value));
    if (!set_difference(scope.conditions, of_all.conditions).empty()) return false;
  }
  Real elements = evaluations(schedule_, outer);
  for (const Id extent : shape) {
    const std::optional<Real> length = typical_length(extent);
    if (!length) return false;
    elements *= *length;
  }
  if (stored_[id] || usage_[id].ends_chain) return true;
  const Ids& moving = graph_.free(scalars_.tuple(indices));
  if (usage_[id].needs_rectangle && !is_rectangular(graph_, moving)) return true;
  if (usage_[id].cost < costly) return false;

  const Real reads = evaluations(schedule_, set_union(outer, moving));
  // A slice reads a little less than the whole, but two of them still repeat nearly everything.
  if (2 * reads <= elements) return false;
  const auto [first, is_first] = first_uses_.try_emplace(instance(id, scope), indices);
  if (first->second == indices && reads < 1.5 * elements + 1) return false;
  stored_[id] = true;
  if (!is_first) newly_stored_.insert(id);
  return true;
}

std::optional<Scalariser::Lowered> Scalariser::stored(Id id, const Scope& outside,
                                                      const Ids& extents, Needs needs,
                                                      const Ids& indices, const Body& body) {
  const Ids outer = enclosing_axes(id, outside);
  const Scope scope = scope_of(id, outside);
  needs.bound = can_stage(schedule_, outer);
  needs.by_segment = needs.by_segment && is_rectangular(graph_, outer);
  const std::vector<Range> ranges = ranges_over(extents, scope, level_inside(id, scope), needs);
  const Range all = joined(ranges);
  // Rows that an index picks are stored for all segments, which a stage can do.
  std::optional<RaggedAxis> picked;
  if (!can_stage(schedule_, set_union(outer, sorted(all.axes)))) {
    picked = along_segment(graph_, all.axes[0]);
    if (!picked || usage_[id].iterates || graph_.free(picked->segment).empty() ||
        !is_rectangular(graph_, {all.axes.begin() + 1, all.axes.end()}) ||
        !is_rectangular(graph_, set_difference(outer, graph_.free(picked->segment)))) {
      return std::nullopt;
    }
  }

  Ids writes;
  Ids reads;
  Ids sizes;
  Id is_written = always_;
  for (std::size_t axis = 0; axis < ranges.size(); ++axis) {
    const Range& range = ranges[axis];
    const bool is_concat = range.sources.size() == 2;
    const auto ragged = is_concat ? std::nullopt : along_segment(graph_, range.axes[0]);
    const auto [base, size] =
        ragged ? storage_of(schedule_, *ragged)
               : RowStorage{scalars_.constant(std::int64_t{0}),
                            is_concat ? *sizes_.bound(extents[axis]) : volume(graph_, range.axes)};
    writes.push_back(scalars_.apply(Primitive::add, {base, range.index}));
    reads.push_back(scalars_.apply(Primitive::add, {base, indices[axis]}));
    sizes.push_back(scalars_.size(size));
    is_written = scalars_.both(is_written, accesses_.in_range(reads.back(), sizes.back()));
    if (ragged || (!all.is_dense && !sizes_.is_known(extents[axis]))) {
      is_written = scalars_.both(
          is_written, accesses_.in_range(indices[axis], lower(extents[axis], scope).value));
    }
  }
  Lowered element = body(ranges, assuming(scope, all.active));
  const Id own_fault = element.fault;
  Ids axes = all.axes;
  Id guard = all.is_dense ? always_ : all.active;
  if (picked) {
    const Id count = scalars_.size(schedule_.memories[picked->offsets].extents[0] - 1);
    const Id segment = graph_.add({Op::axis, Type::i64, {count}, 0, picked->segment});
    const auto parts = for_all_segments({element.value, element.fault, guard, axes[0], writes[0]},
                                        picked->segment, segment);
    if (!parts) return std::nullopt;
    std::tie(element.value, element.fault, guard, axes[0], writes[0]) =
        std::tie((*parts)[0], (*parts)[1], (*parts)[2], (*parts)[3], (*parts)[4]);
    axes.insert(axes.begin(), segment);
  }
  const auto read_back = [&](Id value) {
    return through_table(schedule_, {value, axes, writes, sizes, reads, guard, is_written});
  };
  return Lowered{read_back(element.value), sites_.carried(read_back(element.fault), own_fault)};
}

Scalariser::Lowered Scalariser::at_index(Id id, const Scope& outside, Id extent, Id index,
                                         const Body& body) {
  const Scope scope = scope_of(id, outside);
  const Range* own = find_range(index, extent, id, scope);
  // A filter's index needs a range over its own mask, and a scan one that is flat.
  const Node& node = program_[id];
  if (own != nullptr && own->sources.size() < 2 &&
      (node.op != Op::filter_extent ||
       own->source_of == value_of_extent(program_.shape(node.operands[0])[0], scope)))
    return body({*own}, scope);
  if (const auto found = stored(id, scope, {extent}, {}, {index}, body)) return *found;

  // With nowhere to store it, each use walks the range, and keeps the point that it wants.
  const Range range = range_over(
      extent, scope, std::max(level_inside(id, scope), level_above(graph_.free(index))), {});
  const Lowered value = body({range}, scope);
  const Type type = graph_[value.value].type;
  const Id variable = graph_.add({Op::variable, Type::record});
  Ids kept = scalars_.components(variable, 0, {Type::boolean, type, Type::boolean});
  const Ids later = scalars_.components(variable, 1, {Type::boolean, type, Type::boolean});
  for (std::size_t part = 0; part < kept.size(); ++part)
    kept[part] = scalars_.apply(Primitive::select, {later[0], later[part], kept[part]});
  const Id last_wanted = scalars_.monoid(
      variable, {{no_fault_, scalars_.constant(Literal{type}), no_fault_}, kept}, 0);
  const Id wanted = scalars_.apply(Primitive::equal, {range.index, index});
  const Id picked =
      fold(id, range, {wanted, value.value, value.fault}, last_wanted, no_fault_).value;
  return {member(picked, 1), sites_.carried(member(picked, 2), value.fault)};
}

}  // namespace segfold::ir

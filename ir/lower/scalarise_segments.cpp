// Scalarising: Segments. Those that a program computes get their offsets in a temporary, by a scan
// of their lengths, and are then read as a parameter's unchecked offsets are.
#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {

Scalariser::Lowered Scalariser::segments_value(Id id, const Scope& scope) {
  const Node& node = program_[id];
  const Id segments = node.operands[0];
  if (node.op == Op::segment_begin || node.op == Op::segment_length) {
    const Lowered segment = lower(node.operands[1], scope);
    return faulty(node.op == Op::segment_begin ? begin_of(segments, scope, segment.value)
                                               : length_of(segments, scope, segment.value),
                  segment.fault);
  }
  const Id lengths = lengths_of(program_[segments]);
  if (lengths == no_node) return {unchecked_total(segments), no_fault_};
  if (const std::optional<Range> flat = flat_filter(segments)) return count(id, *flat);
  if (program_.graph().free(segments).empty()) {
    const std::uint32_t memory = offsets_of(segments);
    const Id count = scalars_.size(schedule_.memories[memory].extents[0] - 1);
    return {accesses_.load(memory, 0, Type::i64, {count}), no_fault_};
  }
  const Range range = range_over(program_.shape(lengths)[0], scope, level_inside(id, scope), {});
  const Lowered length = length_of(segments, assuming(scope, range.active), range.index);
  const Lowered total = fold(id, range, {length.value},
                             operator_monoid(graph_, Primitive::add, {Type::i64}), length.fault);
  return {member(total.value, 0), total.fault};
}

Id Scalariser::unchecked_total(Id segments) {
  const std::uint32_t memory = program_[segments].index;
  if (written_offsets_.insert({segments}).second) {
    // The axis is not that of a ragged stage, which may pass over segments if offsets decrease.
    const Id count = scalars_.size(schedule_.memories[memory].extents[0] - 1);
    const Id segment = graph_.add({Op::axis, Type::i64, {count}, 0, no_node});
    const Id next = scalars_.apply(Primitive::add, {segment, scalars_.constant(std::int64_t{1})});
    const Type type = schedule_.memories[memory].offsets->type;
    const Id falls = scalars_.apply(Primitive::less, {accesses_.load(memory, 0, type, {next}),
                                                      accesses_.load(memory, 0, type, {segment})});
    add_check(
        sites_.with_row(sites_.site(FaultKind::decreasing_offsets, no_node, segments), falls));
  }
  return accesses_.span(memory);
}

void Scalariser::check_span(std::uint32_t parameter) {
  const std::optional<Offsets> offsets = schedule_.memories[parameter].offsets;
  if (!offsets || offsets->checked || offsets->last <= most_unchecked_span) return;
  const Id span = accesses_.span(parameter);
  add_check(sites_.with_value(
      {.kind = FaultKind::span, .operand = std::uint16_t(parameter + 1)},
      scalars_.apply(Primitive::less, {scalars_.constant(most_unchecked_span), span}), span));
}

std::optional<std::pair<Id, Scalariser::Scope>> Scalariser::length_expression(Id segments,
                                                                              Scope scope,
                                                                              Id segment) {
  std::optional<std::pair<Id, Scope>> found;
  Ids indices{segment};  // innermost first
  for (Id id = lengths_of(program_[segments]);;) {
    const Node& node = program_[id];
    if (indices.empty()) found = {id, scope};
    if (node.op == Op::at) {
      indices.push_back(lower(node.operands[1], scope).value);
      id = node.operands[0];
    } else if (node.op == Op::generate) {
      scope.bindings.emplace_back(as_generate(node).variable, indices.back());
      indices.pop_back();
      id = as_generate(node).body;
    } else {
      return found;
    }
  }
}

Scalariser::Lowered Scalariser::length_of(Id segments, const Scope& scope, Id segment) {
  const Node& node = program_[segments];
  if (lengths_of(node) == no_node) {
    return {accesses_.segment_length(node.index, segment),
            sites_.with_value(sites_.site(FaultKind::index, no_node, segments),
                              scalars_.negated(accesses_.segment_exists(node.index, segment)),
                              segment)};
  }
  const auto expression = length_expression(segments, scope, segment);
  return expression ? lower(expression->first, expression->second)
                    : lower(lengths_of(node), scope, {segment});
}

Scalariser::Lowered Scalariser::running_length(Id segments, const Scope& scope, const Range& range,
                                               bool exclusive) {
  const Lowered length = length_of(segments, assuming(scope, range.active), range.index);
  Id term = length.value;
  const Id monoid = total_monoid(graph_, term);
  return {member(running(range, {term}, monoid, 0), 0, exclusive),
          scalars_.both(range.active, length.fault)};
}

std::uint32_t Scalariser::offsets_of(Id segments) {
  const Id lengths = lengths_of(program_[segments]);
  if (lengths == no_node) return program_[segments].index;
  if (!written_offsets_.insert({segments}).second) return offsets_.at({segments});

  // Segments past a count that depends on data are empty.
  const Range range =
      range_over(program_.shape(lengths)[0], {}, 0, {.plain_axis = true, .bound = true});
  if (!offsets_.contains({segments})) {
    offsets_[{segments}] = accesses_.new_offsets(
        volume(graph_, range.axes), sizes_.bound_of_total(segments).value_or(most_total));
  }
  const std::uint32_t memory = offsets_[{segments}];
  const Lowered end = running_length(segments, {}, range, false);
  for (const Output& output :
       accesses_.write_offsets(memory, range.index, end.value, range.fault, end.fault))
    outputs_.push_back(output);
  return memory;
}

Scalariser::Lowered Scalariser::begin_of(Id segments, const Scope& scope, Id segment) {
  if (program_.graph().free(segments).empty())
    return {accesses_.segment_begin(offsets_of(segments), segment), no_fault_};
  const Id count = program_.shape(lengths_of(program_[segments]))[0];
  return at_index(segments, scope, count, segment, [&](const auto& ranges, const Scope& inside) {
    return Lowered{running_length(segments, inside, ranges[0], true).value, no_fault_};
  });
}

Ids Scalariser::locate(Id segments, const Scope& scope, Id index) {
  using enum Primitive;
  const Id lengths = lengths_of(program_[segments]);
  const auto number = [&](std::int64_t value) { return scalars_.constant(value); };
  const Id count = lengths != no_node
                       ? lower(program_.shape(lengths)[0], scope).value
                       : scalars_.size(schedule_.memories[offsets_of(segments)].extents[0] - 1);
  const Id position =
      lengths != no_node ? index
                         : scalars_.apply(add, {index, begin_of(segments, scope, number(0)).value});
  // A binary search for the last segment that begins at or before it.
  const std::uint32_t level =
      std::max(level_inside(segments, scope), level_above(graph_.free(index)));
  const Id variable = graph_.add({Op::variable, Type::record, {}, level});
  const Id low = scalars_.component(variable, 0, 0, Type::i64);
  const Id left = scalars_.component(variable, 0, 1, Type::i64);
  const Id half = scalars_.apply(shift_right, {left, number(1)});
  const Id middle = scalars_.apply(add, {low, half});
  const Id moves = scalars_.apply(less_equal, {begin_of(segments, scope, middle).value, position});
  const Id search =
      scalars_.iterate(variable, {number(0), count}, scalars_.apply(less, {number(1), left}),
                       {scalars_.apply(Primitive::select, {moves, middle, low}),
                        scalars_.apply(subtract, {left, half})});
  const Id segment = member(search, 0);
  return {segment, scalars_.apply(subtract, {position, begin_of(segments, scope, segment).value})};
}

std::optional<Scalariser::Range> Scalariser::range_along(Id segments, const Scope& scope,
                                                         Id segment, std::uint32_t level,
                                                         Needs needs) {
  if (lengths_of(program_[segments]) == no_node) {
    const Lowered length = length_of(segments, scope, segment);
    Range range = axis_over(length.value, level);
    range.fault = length.fault;
    return range;
  }
  // Rows that a filter or a split gave need no offsets of their own to be visited.
  const auto expression = length_expression(segments, scope, segment);
  const auto directly = [&] {
    return enumerate(expression->first, expression->second, level, needs);
  };
  if (const Op op = expression ? program_[expression->first].op : Op::ragged;
      op == Op::filter_extent || op == Op::segment_length) {
    needs.bound = false;
    Range range = directly();
    if (is_stageable(schedule_, range.axes[0])) return range;
  }
  if (program_.graph().free(segments).empty() && sizes_.bound_of_total(segments) &&
      (graph_[segment].op == Op::axis || needs.ragged_axis)) {
    Range range = axis_over(accesses_.segment_length(offsets_of(segments), segment), level);
    if (is_stageable(schedule_, range.index) || needs.ragged_axis) return range;
  }
  return expression ? std::optional(directly()) : std::nullopt;
}

std::optional<Scalariser::Range> Scalariser::range_along_own_offsets(Id extent, const Scope& scope,
                                                                     std::uint32_t level) {
  const Ids& variables = program_.graph().free(extent);
  if (variables.size() != 1 || usage_[extent].iterates) return std::nullopt;
  const Id segment = lower(variables[0], scope).value;
  if (graph_[segment].op != Op::axis || !is_rectangular(graph_, {segment})) return std::nullopt;
  const Size count = volume(graph_, {segment});
  const std::optional<Size> bound = sizes_.bound_of_sum(extent, variables[0], count);
  if (!bound) return std::nullopt;

  const Ids key{extent, scalars_.size(count)};
  if (!offsets_.contains(key)) offsets_[key] = accesses_.new_offsets(count, *bound);
  const std::uint32_t memory = offsets_[key];
  if (written_offsets_.insert(key).second) {
    const Range rows = axis_over(key[1], 0);
    Id term = lower(extent, {{{variables[0], rows.index}}}).value;
    const Id monoid = total_monoid(graph_, term);
    const Id end = member(running(rows, {term}, monoid, 0), 0);
    // The range raises the faults of its length, where it is used.
    for (const Output& output :
         accesses_.write_offsets(memory, rows.index, end, no_fault_, no_fault_))
      outputs_.push_back(output);
  }
  return axis_over(accesses_.segment_length(memory, segment), level);
}

Scalariser::Range Scalariser::range_by_segment(Id total, const Scope& scope, std::uint32_t level) {
  const Id segments = program_[total].operands[0];
  const Id lengths = lengths_of(program_[segments]);
  const std::optional<Size> bound = sizes_.bound(total);
  if (!bound || !program_.graph().free(total).empty())
    return bounded_range(total, scope, level, {.bound = true});

  const Range outer =
      lengths == no_node
          ? axis_over(scalars_.size(schedule_.memories[offsets_of(segments)].extents[0] - 1), level)
          : range_over(program_.shape(lengths)[0], scope, level,
                       {.plain_axis = true, .bound = true});
  const Scope inside = assuming(scope, outer.active);
  std::optional<Range> inner = range_along(segments, inside, outer.index, level + 1, {});
  if (!inner) return bounded_range(total, scope, level, {.bound = true});
  const Id length = length_of(segments, {scope.bindings}, outer.index).value;
  ranges_.insert_or_assign({inner->index, canonical_extent(length)}, *inner);

  Range range = joined({outer, *inner});
  range.sources = {outer.index, inner->index};
  range.source_of = segments;
  range.index =
      scalars_.apply(Primitive::add, {begin_of(segments, scope, outer.index).value, inner->index});
  if (lengths == no_node) {
    const std::uint32_t memory = offsets_of(segments);
    const Offsets offsets = *schedule_.memories[memory].offsets;
    range.index = scalars_.apply(
        Primitive::subtract,
        {range.index, offsets.checked ? scalars_.size(offsets.first, Type::i64, no_node)
                                      : accesses_.origin(memory, inner->index)});
    if (offsets.checked) return range;
  }
  // Offsets of its own raise the faults of the lengths. Otherwise the total has them.
  range.fault = lower(total, scope).fault;
  range.point_fault = no_fault_;
  range.active =
      scalars_.both(range.active, accesses_.in_range(range.index, scalars_.size(*bound)));
  range.is_dense = false;
  return range;
}

}  // namespace segfold::ir

// Scalarising: the axes that visit the indices of an extent.
#include <algorithm>

#include "ir/lower/cost.hpp"
#include "ir/lower/monoids.hpp"
#include "ir/lower/scalariser.hpp"

namespace segfold::ir {
namespace {

struct Slice {
  Id begin;
  /// The length that its bounds are checked against.
  Id whole;
};

/// If the extent is that of a slice. Text may hold any guard, so it must be just what the builder
/// writes.
std::optional<Slice> as_slice(const Program& program, Id extent) {
  if (program[extent].op != Op::guard) return std::nullopt;
  const auto operands = [&](Id id, Primitive primitive) {
    return id != no_node && program[id].is(primitive) ? program[id].operands : Ids(3, no_node);
  };
  const auto is_zero = [&](Id id) { return id != no_node && is_constant(program.graph(), id, 0); };
  const Ids chosen = operands(program[extent].operands[0], Primitive::select);
  if (!is_zero(chosen[2])) return std::nullopt;
  if (program[chosen[0]].is(Primitive::equal)) return as_slice(program, chosen[1]);
  const Ids width = operands(chosen[1], Primitive::maximum);
  const Ids both = operands(chosen[0], Primitive::bit_and);
  const Ids starts = operands(both[0], Primitive::less_equal);
  const Ids stops = operands(both[1], Primitive::less_equal);
  const Ids bounds = operands(starts[1], Primitive::minimum);
  const bool matches = is_zero(width[1]) && is_zero(starts[0]) && bounds[0] != no_node &&
                       operands(stops[0], Primitive::maximum) == bounds &&
                       operands(width[0], Primitive::subtract) == Ids{bounds[1], bounds[0]};
  return matches ? std::optional(Slice{bounds[0], stops[1]}) : std::nullopt;
}

}  // namespace

Scalariser::Range Scalariser::range_over(Id extent, const Scope& scope, std::uint32_t level,
                                         Needs needs) {
  Range range = enumerate(extent, scope, level, needs);
  ranges_.insert_or_assign({range.index, value_of_extent(extent, scope)}, range);
  return range;
}

std::vector<Scalariser::Range> Scalariser::ranges_over(const Ids& extents, const Scope& scope,
                                                       std::uint32_t level, Needs needs) {
  std::vector<Range> ranges;
  for (const Id extent : extents) {
    const Ids& axes = ranges.emplace_back(range_over(extent, scope, level, needs)).axes;
    level += axes.size();
    needs.by_segment = needs.by_segment && is_rectangular(graph_, axes);
  }
  return ranges;
}

const Scalariser::Range* Scalariser::find_range(Id index, Id extent, Id id, const Scope& scope) {
  const auto found = ranges_.find({index, value_of_extent(extent, scope)});
  if (found == ranges_.end() || intersects(enclosing_axes(id, scope), found->second.axes))
    return nullptr;
  return &found->second;
}

const Scalariser::Range* Scalariser::find_segments(Id concat, const Scope& scope, Id index) {
  const Id total = program_.shape(concat)[0];
  const Range* range = find_range(index, total, concat, scope);
  const bool is_own = range != nullptr && range->sources.size() == 2 &&
                      range->source_of == program_[total].operands[0];
  return is_own ? range : nullptr;
}

Id Scalariser::value_of_extent(Id extent, const Scope& scope) {
  // Without its conditions, an extent is the same node wherever it is asked for.
  return canonical_extent(lower(extent, {scope.bindings}).value);
}

Id Scalariser::canonical_extent(Id value) const {
  const std::optional<Size> known = known_value(graph_, value);
  return known ? scalars_.size(or_zero(*known)) : value;
}

Scalariser::Range Scalariser::enumerate(Id extent, const Scope& scope, std::uint32_t level,
                                        Needs needs) {
  const Node& node = program_[extent];
  if (node.op == Op::segments_total && needs.by_segment)
    return range_by_segment(extent, scope, level);
  needs.by_segment = false;
  needs.one_axis |= needs.plain_axis;
  if (node.op == Op::flat_extent && sizes_.is_known(extent) && !needs.one_axis) {
    // A limit on the axes of a stage keeps repeated flattening from multiplying them.
    needs.one_axis = level >= 2 * max_rank;
    const std::vector<Range> parts = ranges_over(node.operands, scope, level, needs);
    Range range = joined(parts);
    range.index =
        graph_.add({Op::flat_index,
                    Type::i64,
                    {parts[0].index, parts[1].index, scalars_.size(sizes_[node.operands[1]])}});
    return range;
  }
  if (sizes_.is_known(extent)) return axis_over(value_of_extent(extent, scope), level);
  if (node.op == Op::filter_extent && !needs.plain_axis)
    return filtered_range(node.operands[0], scope_of(extent, scope), level, needs);
  if (node.op == Op::segment_length) {
    const Lowered segment = lower(node.operands[1], scope);
    // One row by itself is stored as any other array whose length depends on data.
    const bool is_one = needs.bound && graph_.free(lower(extent, scope).value).empty();
    if (auto range = is_one ? std::nullopt
                            : range_along(node.operands[0], scope, segment.value, level, needs)) {
      range->fault = scalars_.either(range->fault, segment.fault);
      return *range;
    }
  }
  // Extents that the tracer could not tell were equal, such as those of one mask written twice.
  const Lowered length = lower(extent, {scope.bindings});
  for (auto other = enclosing_extent(program_, extent); other;
       other = enclosing_extent(program_, *other)) {
    const Op op = program_[*other].op;
    if (op != Op::filter_extent && op != Op::segment_length && !sizes_.is_known(*other)) continue;
    const Lowered same = lower(*other, {scope.bindings});
    if (same.value == length.value && same.fault == length.fault)
      return enumerate(*other, scope, level, needs);
  }
  return bounded_range(extent, scope, level, needs);
}

Scalariser::Range Scalariser::axis_over(Id extent, std::uint32_t level) const {
  const Id axis = graph_.add({Op::axis, Type::i64, {extent}, level});
  return {axis, {axis}, always_, no_fault_, no_fault_};
}

Scalariser::Range Scalariser::filtered_range(Id mask, const Scope& scope, std::uint32_t level,
                                             Needs needs) {
  Range range = range_over(program_.shape(mask)[0], scope, level, needs);
  const Lowered keeps = lower(mask, assuming(scope, range.active), {range.index});
  range.point_fault = scalars_.either(range.point_fault, scalars_.both(range.active, keeps.fault));
  range.active = scalars_.both(range.active, keeps.value);
  range.sources = {range.index};
  range.source_of = value_of_extent(program_.shape(mask)[0], scope);
  return ranked(range);
}

Scalariser::Range Scalariser::ranked(Range range) const {
  range.is_dense = false;
  const Type type = count_type(range.axes);
  const Id counts = running(range, {scalars_.cast(always_, type)},
                            operator_monoid(graph_, Primitive::add, {type}), no_node);
  range.index = scalars_.cast(member(counts, 0, true), Type::i64);
  return range;
}

Scalariser::Range Scalariser::bounded_range(Id extent, const Scope& scope, std::uint32_t level,
                                            Needs needs) {
  const Lowered length = lower(extent, scope);
  const bool is_one = graph_.free(length.value).empty();
  std::optional<Range> range;
  // Within a row, what encloses the extent is a far better bound than one for all rows.
  Id enclosing = extent;
  while (const std::optional<Id> next = enclosing_extent(program_, enclosing)) enclosing = *next;
  // A slice may be a small part of its row, so it takes the row's axis only if that costs little,
  // or if it needs a place in the row.
  const std::optional<Slice> slice = as_slice(program_, extent);
  const Id whole = slice ? lower(slice->whole, {scope.bindings}).value : no_node;
  const std::optional<Real> mean = slice ? mean_row_length(slice->whole) : std::nullopt;
  if (mean && enclosing != slice->whole && graph_.free(length.value).size() == 1 &&
      set_difference(graph_.free(whole), graph_.free(length.value)).empty() &&
      (*mean <= double(short_length) ||
       accesses_.bounds().is_ordered(whole, length.value, -short_length) ||
       (!sizes_.is_known(slice->whole) && (needs.bound || needs.one_axis))))
    enclosing = slice->whole;
  if (!is_one && enclosing != extent) {
    const Range outer = enumerate(enclosing, scope, level, {.plain_axis = true});
    if (is_stageable(schedule_, outer.axes[0])) range = outer;
  }
  if (const std::optional<Size> bound = is_one ? sizes_.bound(extent) : std::nullopt)
    range = axis_over(scalars_.size(*bound), level);

  if (range) {
    // Where the axis runs along the row itself, a slice's reads are plain ones.
    if (!is_one && slice && enclosing == slice->whole && !needs.plain_axis) {
      range->index = scalars_.apply(Primitive::subtract,
                                    {range->index, lower(slice->begin, {scope.bindings}).value});
      range->is_dense = range->index == range->axes[0];
    }
    range->active = range->is_dense ? scalars_.apply(Primitive::less, {range->index, length.value})
                                    : accesses_.in_range(range->index, length.value);
    range->point_fault = no_fault_;
  } else if (needs.ragged_axis) {
    range = range_along_own_offsets(extent, scope, level);
  }
  if (!range) {
    if (needs.bound && program_.graph().free(extent).empty()) throw UnboundedSize(extent);
    // A slice's length gets a bound. Any other may be anything where the value is dropped.
    const bool is_bounded = !slice || accesses_.bounds().is_ordered(length.value, whole);
    Id trips =
        is_bounded ? length.value : scalars_.apply(Primitive::minimum, {length.value, whole});
    for (const Id condition : scope_of(extent, scope).conditions) {
      trips =
          scalars_.apply(Primitive::select, {condition, trips, scalars_.constant(std::int64_t{0})});
    }
    range = axis_over(trips, level);
  }
  range->fault = length.fault;
  return *range;
}

bool Scalariser::may_not_end(Id id) {
  const auto is_done = [&](Id part) {
    return !usage_[part].iterates || may_not_end_.contains(part);
  };
  const auto holds = [&](Id part) { return usage_[part].iterates && may_not_end_.at(part); };
  walk_up(program_.graph(), id, is_done, [&](Id part) {
    const Node& node = program_[part];
    may_not_end_[part] = node.op == Op::iterate || std::ranges::any_of(node.operands, holds) ||
                         (node.op == Op::reduce && !sizes_.bound(node.operands[0]) &&
                          !as_slice(program_, node.operands[0]));
  });
  return holds(id);
}

Type Scalariser::count_type(const Ids& axes) const {
  const std::optional<RaggedAxis> ragged = as_ragged(schedule_, axes[0]);
  const bool fits = ragged ? schedule_.memories[ragged->offsets].offsets->span() <= INT32_MAX
                           : is_rectangular(graph_, axes) && volume(graph_, axes) <= INT32_MAX;
  return fits ? Type::i32 : Type::i64;
}

Scalariser::Range Scalariser::joined(const std::vector<Range>& ranges) const {
  Range all{no_node, {}, always_, no_fault_, no_fault_};
  for (const Range& range : ranges) {
    all.axes.insert(all.axes.end(), range.axes.begin(), range.axes.end());
    all.active = scalars_.both(all.active, range.active);
    all.fault = scalars_.either(all.fault, range.fault);
    all.point_fault = scalars_.either(all.point_fault, range.point_fault);
    all.is_dense = all.is_dense && range.is_dense;
  }
  return all;
}

}  // namespace segfold::ir

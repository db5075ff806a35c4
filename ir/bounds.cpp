// Host bounds for the sizes that depend on data.
#include "ir/sizes.hpp"
#include "ir/views.hpp"

namespace segfold::ir {
namespace {

using Bound = std::optional<Size>;

/// Deeper expressions count as having no bound.
constexpr int most_depth = 12;

Bound least(Bound a, Bound b) { return a && b ? smaller(*a, *b) : a ? a : b; }

Size times(Size a, Size b) {
  return product_overflows(a, b) ? most_total : smaller(a * b, most_total);
}

bool is_count(const Program& program, Id id) {
  const Node& node = program[id];
  return node.op == Op::constant ? static_cast<std::int64_t>(node.immediate) >= 0
                                 : node.op == Op::extent || node.op == Op::segment_length ||
                                       node.op == Op::filter_extent || node.op == Op::group_count;
}

}  // namespace

std::optional<Id> enclosing_extent(const Program& program, Id extent) {
  const Node& node = program[extent];
  const auto is_zero = [&](Id id) {
    return program[id].op == Op::constant && program[id].immediate == 0;
  };
  if (node.op == Op::filter_extent) return program.shape(node.operands[0])[0];
  if (node.is(Primitive::select) && is_zero(node.operands[2])) return node.operands[1];
  if (node.op == Op::guard || (node.is(Primitive::maximum) && is_zero(node.operands[1])) ||
      (node.is(Primitive::subtract) && is_count(program, node.operands[1]))) {
    return node.operands[0];
  }
  return std::nullopt;
}

std::optional<Size> Sizes::bound(Id extent) const { return bound(extent, nullptr, 0); }

std::optional<Size> Sizes::bound_of_total(Id segments) const { return bound_of_total(segments, 0); }

std::optional<Size> Sizes::bound_of_sum(Id extent, Id variable, Size count) const {
  const Rows rows{variable, count};
  return bound(extent, &rows, 0);
}

std::optional<Size> Sizes::limit_of(Id id) const {
  const auto found = limits_.find(id);
  return found == limits_.end() ? Bound() : found->second;
}

Id Sizes::key_of(Id extent) const {
  return program_[extent].op == Op::segments_total ? program_[extent].operands[0] : extent;
}

void Sizes::limit(Id extent, Size most) {
  const Id key = key_of(extent);
  limits_[key] = *least(limit_of(key), larger(most, 0));
}

std::optional<Size> Sizes::bound_of_total(Id segments, int depth) const {
  Id lengths = lengths_of(program_[segments]);
  if (lengths == no_node)
    return least(limit_of(segments), arguments_[program_[segments].index].offsets.span());
  // Any row of a nested array will do, since a bound holds for every value of its variables.
  int skipped = 0;
  for (; program_[lengths].op == Op::at; ++skipped) lengths = program_[lengths].operands[0];
  for (; skipped > 0 && program_[lengths].op == Op::generate; --skipped)
    lengths = as_generate(program_[lengths]).body;
  if (program_[lengths].op != Op::generate) return limit_of(segments);
  const Generate each = as_generate(program_[lengths]);
  const Rows rows{each.variable, bound(each.extent, nullptr, depth + 2)};
  return least(limit_of(segments), bound(each.body, &rows, depth + 1));
}

std::optional<Size> Sizes::bound(Id id, const Rows* rows, int depth) const {
  if (depth > most_depth) return std::nullopt;
  const Node& node = program_[id];
  const auto operand = [&](int position) {
    return bound(node.operands[position], rows, depth + 1);
  };
  if (rows != nullptr && !contains(program_.graph().free(id), rows->variable)) {
    const Bound each = bound(id, nullptr, depth + 1);
    return rows->count && each ? times(*rows->count, *each) : Bound();
  }
  if (is_known(id)) return or_zero((*this)[id]);

  Bound found;
  if (const std::optional<Id> enclosing = enclosing_extent(program_, id)) {
    found = bound(*enclosing, rows, depth + 1);
  } else if (node.op == Op::group_count) {
    found = bound(program_.shape(node.operands[0])[0], rows, depth + 1);
  } else if (node.op == Op::segments_total) {
    found = rows == nullptr ? bound_of_total(node.operands[0], depth + 1) : Bound();
  } else if (node.op == Op::segment_length) {
    // Rows that take different segments have no more elements than all segments have.
    Id segment = node.operands[1];
    while (program_[segment].op == Op::filter_index) segment = program_[segment].operands[1];
    if (rows == nullptr || segment == rows->variable)
      found = bound_of_total(node.operands[0], depth + 1);
  } else if (node.is(Primitive::minimum)) {
    found = least(operand(0), operand(1));
  } else if (node.is(Primitive::add) || node.is(Primitive::maximum)) {
    const Bound a = operand(0);
    const Bound b = a ? operand(1) : a;
    if (b) found = smaller(*a, most_total) + smaller(*b, most_total);
  } else if (rows == nullptr &&
             (node.op == Op::flat_extent ||
              (node.is(Primitive::multiply) && is_count(program_, node.operands[1])))) {
    const Bound a = operand(0);
    const Bound b = a ? operand(1) : a;
    if (b) found = times(*a, *b);
  }
  return least(found, limit_of(id));
}

}  // namespace segfold::ir

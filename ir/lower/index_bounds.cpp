#include "ir/lower/index_bounds.hpp"

#include <algorithm>
#include <cmath>

#include "ir/lower/scalars.hpp"

namespace segfold::ir {
namespace {

using enum Primitive;

/// A few sizes below the first add up within 32 bits, and many below the second within 64.
constexpr std::int64_t small_size = std::int64_t{1} << 28;
constexpr std::int64_t large_size = std::int64_t{1} << 48;
/// Together these keep a `Sum` from overflowing.
constexpr int most_steps = 200;
constexpr std::int64_t most_factor = 16;

double class_of(Size size) {
  const Size absolute = magnitude(clamp(size, -large_size, large_size));
  return absolute < small_size ? small_size : absolute < large_size ? large_size : INFINITY;
}

bool is_arithmetic(const Node& node) {
  return node.type == Type::i64 &&
         (node.op == Op::axis || node.op == Op::position || node.op == Op::flat_index ||
          (node.op == Op::primitive && !node.is(cast) && !node.is(bit_cast)));
}

}  // namespace

IndexBounds::Interval IndexBounds::interval(Id root) {
  const auto visit = [&](Id id) { intervals_[id] = compute(id); };
  const auto is_done = [&](Id id) {
    if (!is_arithmetic(graph_[id]) && !intervals_.contains(id)) visit(id);
    return intervals_.contains(id);
  };
  walk_up(graph_, root, is_done, visit);
  return intervals_.at(root);
}

IndexBounds::Interval IndexBounds::compute(Id id) const {
  constexpr Interval anything{-INFINITY, INFINITY};
  const Node& node = graph_[id];
  if (node.type != Type::i64) return anything;
  if (node.op == Op::constant) {
    const auto value = double(std::int64_t(node.immediate));
    return {value, value};
  }
  if (node.op == Op::size) return {-class_of(graph_.value_of(id)), class_of(graph_.value_of(id))};
  if (node.op == Op::segment_begin || node.op == Op::segment_length)
    return {0, class_of(schedule_.memories[node.index].offsets->last)};
  if (node.is(cast)) {
    const Type from = graph_[node.operands[0]].type;
    if (is_float(from) || size_of(from) == 8) return anything;
    const double values = std::ldexp(1, 8 * size_of(from));
    const double low = from == Type::boolean || is_unsigned(from) ? 0 : -values / 2;
    return {low, low + values - 1};
  }
  if (!is_arithmetic(node)) return anything;

  const Interval a = intervals_.at(node.operands.end()[node.operands.size() > 1 ? -2 : -1]);
  const Interval b = intervals_.at(node.operands.back());
  if (node.op == Op::axis) return {0, std::max(b.high, 0.0)};
  if (node.is(minimum)) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node.is(maximum)) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node.is(Primitive::select)) return {std::min(a.low, b.low), std::max(a.high, b.high)};
  Interval found = anything;
  if (node.is(Primitive::add) || node.op == Op::position) found = {a.low + b.low, a.high + b.high};
  if (node.is(subtract)) found = {a.low - b.high, a.high - b.low};
  if (node.is(divide) && b.low > 0) found = {std::min(a.low, 0.0), std::max(a.high, 0.0)};
  if (node.is(multiply)) {
    const double most = std::max(-a.low, a.high) * std::max(-b.low, b.high);
    found = {a.low >= 0 && b.low >= 0 ? 0 : -most, most};
  }
  // What may have wrapped is anything.
  return found.low > -0x1p62 && found.high < 0x1p62 ? found : anything;
}

bool IndexBounds::fits_i32(Id id) {
  const Interval found = interval(id);
  return found.low >= INT32_MIN && found.high <= INT32_MAX;
}

std::optional<Size> IndexBounds::most(Id id) {
  uses_longest_ = true;
  return most_of(id, no_node);
}

bool IndexBounds::is_ordered(Id a, Id b, int gap) {
  uses_longest_ = false;
  const std::optional<Size> difference = most_of(a, b);
  return difference && *difference + gap <= 0;
}

std::optional<Size> IndexBounds::most_of(Id a, Id subtracted) {
  steps_left_ = most_steps;
  Sum sum;
  if (a != no_node) add(sum, a, 1);
  if (subtracted != no_node) add(sum, subtracted, -1);
  return maximise(std::move(sum));
}

void IndexBounds::add(Sum& sum, Id id, std::int64_t factor) {
  const Node& node = graph_[id];
  const bool opens = --steps_left_ > 0 && interval(id).low >= -double(large_size) * most_factor &&
                     interval(id).high <= double(large_size) * most_factor;
  const bool adds = node.is(Primitive::add) || node.op == Op::position;
  if (opens && (adds || node.is(subtract))) {
    add(sum, node.operands[0], factor);
    add(sum, node.operands[1], adds ? factor : -factor);
  } else if (const auto known = opens ? known_value(graph_, id) : std::nullopt) {
    sum.constant += *known * factor;
  } else if ((sum.terms[id] += factor) == 0) {
    sum.terms.erase(id);
  }
}

// It takes out one term at a time. Those that might be either of two values go first, and the
// newest of them before those that they use, so that what they have in common cancels.
std::optional<Size> IndexBounds::maximise(Sum sum) {
  if (sum.terms.empty()) return sum.constant;
  const auto is_either = [&](const auto& term) {
    const Node& node = graph_[term.first];
    return node.is(Primitive::select) || node.is(term.second > 0 ? maximum : minimum);
  };
  auto next = std::find_if(sum.terms.rbegin(), sum.terms.rend(), is_either);
  const bool takes_worst = next != sum.terms.rend();
  if (!takes_worst) next = sum.terms.rbegin();
  const Id id = next->first;
  const std::int64_t factor = next->second;
  const Node& node = graph_[id];
  sum.terms.erase(id);
  if (--steps_left_ <= 0 || std::abs(factor) > most_factor) return std::nullopt;
  // With `factor * (node + constant)` in its place.
  const auto with = [&](Id other, Size constant = 0, int sign = 1) {
    Sum changed = sum;
    changed.constant += constant * factor;
    if (other != no_node) add(changed, other, factor * sign);
    return maximise(std::move(changed));
  };

  if (takes_worst || node.is(minimum) || node.is(maximum)) {
    const std::optional<Size> a = with(node.operands.end()[-2]);
    const std::optional<Size> b = a || !takes_worst ? with(node.operands.back()) : a;
    if (a && b) return takes_worst ? larger(*a, *b) : smaller(*a, *b);
    return takes_worst ? std::nullopt : a ? a : b;
  }
  if (node.op == Op::axis) return factor > 0 ? with(node.operands[0], -1) : with(no_node);
  const Interval own = interval(id);
  const double end = factor > 0 ? own.high : own.low;
  if (std::abs(end) > double(large_size)) return std::nullopt;
  if (node.op == Op::segment_begin || (node.op == Op::segment_length && factor > 0)) {
    // A segment that does not exist begins at 0, and is empty.
    const Offsets& offsets = *schedule_.memories[node.index].offsets;
    if (node.op == Op::segment_length) {
      return uses_longest_ ? with(no_node, smaller(offsets.longest, offsets.last))
                           : with(node.operands[1], offsets.last, -1);
    }
    return with(no_node, factor > 0 ? offsets.last : 0);
  }
  return with(no_node, std::int64_t(end));
}

}  // namespace segfold::ir

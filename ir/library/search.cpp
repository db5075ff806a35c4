// Binary search.
#include <algorithm>

#include "ir/fail.hpp"
#include "ir/library/scalar_code.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::dynamic {
namespace {

using enum Primitive;

/// Lexicographic and strict, with every NaN last.
Value precedes(const Math& m, const Values& a, const Values& b) {
  Value result = beats(m, maximum, b.back(), a.back());
  for (std::size_t member = a.size() - 1; member-- > 0;) {
    const Value not_after = m(bit_not, beats(m, maximum, a[member], b[member]));
    result = m(bit_or, beats(m, maximum, b[member], a[member]), m(bit_and, not_after, result));
  }
  return result;
}

Value search(Builder& builder, const Values& sorted, const Values& x, bool passes_equals) {
  const ir::Tracer tracer(builder, passes_equals ? "upper_bound" : "lower_bound");
  const ir::Ids arrays = tracer.arrays(sorted);
  const auto fits = [](const Value& array, const Value& sought) {
    return array.rank() == 1 && array.type() == sought.type();
  };
  if (!std::ranges::equal(sorted, x, fits)) {
    fail("{} takes sorted arrays of rank 1, then values of their types", tracer.operation());
  }
  const Math m(builder);
  const Value zero = m.integer(Type::i64, 0);
  const Value length = tracer.wrap(tracer.common_extent(arrays, 0));
  return tracer.wrap(tracer.elementwise(tracer.values(x), [&](const ir::Ids& scalars) {
    const Values sought = tracer.wrap(scalars);
    // The width halves whichever way a step goes, so all the searches of an array end together.
    enum { first, width };
    const auto is_open = [&](const Values& range) { return m(less, zero, range[width]); };
    const auto halve = [&](const Values& range) {
      const Value half = m(shift_right, range[width], m.integer(Type::i64, 1));
      const ir::Id middle = tracer.value(m(add, range[first], half));
      Values probe;
      for (const ir::Id array : arrays) probe.push_back(tracer.wrap(tracer.at(array, middle)));
      const Value passes =
          passes_equals ? m(bit_not, precedes(m, sought, probe)) : precedes(m, probe, sought);
      const Value step = m(Primitive::select, passes, m(subtract, range[width], half), zero);
      return Values{m(add, range[first], step), half};
    };
    return tracer.value(builder.loop({zero, length}, is_open, halve)[first]);
  }));
}

}  // namespace

Value Builder::lower_bound(const Values& sorted, const Values& x) {
  return search(*this, sorted, x, false);
}

Value Builder::upper_bound(const Values& sorted, const Values& x) {
  return search(*this, sorted, x, true);
}

}  // namespace segfold::dynamic

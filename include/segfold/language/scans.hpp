// Running reductions. They take the operators and initial values that reductions do.
#pragma once

#include "segfold/language/reductions.hpp"

namespace segfold {
namespace detail {

template <auto Scan, class X, class Op>
auto scan_along(const X& array, int axis, const Op& op, const auto&... initial) {
  static_assert(rank_of<X> > 0, "segfold: only an array can be scanned");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return (builder().*Scan)(builder().repeat_scalars(detail::values_of(array), rank_of<X>), monoid,
                             start, axis);
  };
  return detail::reduce_with<WithRank<X, rank_of<X>>, 0>(op, build, initial...);
}

}  // namespace detail

/// Place i of the outer axis holds the reduction of the first i + 1.
template <Value X, class Op>
auto scan(const X& array, const Op& op, const Value auto&... initial) {
  return detail::scan_along<&dynamic::Builder::scan>(array, 0, op, initial...);
}

template <Value X, class Op>
auto scan(const X& array, const Axes<1>& along, const Op& op, const Value auto&... initial) {
  return detail::scan_along<&dynamic::Builder::scan>(array, along.list[0], op, initial...);
}

/// Place i of the outer axis holds the reduction of the first i.
template <Value X, class Op>
auto exclusive_scan(const X& array, const Op& op, const Value auto&... initial) {
  return detail::scan_along<&dynamic::Builder::exclusive_scan>(array, 0, op, initial...);
}

template <Value X, class Op>
auto exclusive_scan(const X& array, const Axes<1>& along, const Op& op,
                    const Value auto&... initial) {
  return detail::scan_along<&dynamic::Builder::exclusive_scan>(array, along.list[0], op,
                                                               initial...);
}

/// Along the innermost axis. The initial value is one for all rows, or one for each.
template <Value X, class Op>
auto segmented_scan(const X& rows, const Op& op, const Value auto&... initial) {
  return detail::scan_along<&dynamic::Builder::scan>(rows, -1, op, initial...);
}

/// Within ragged runs of the outer axis. The result is flat, as after `concat`.
template <Value X, class Op>
auto segmented_scan(const X& array, const Segments& segments, const Op& op,
                    const Value auto&... initial) {
  static_assert(detail::rank_of<X> > 0, "segfold: only an array can be scanned");
  const auto build = [&](const dynamic::Monoid& monoid, const dynamic::Values& start) {
    return detail::builder().segmented_scan(
        detail::builder().repeat_scalars(detail::values_of(array)), segments.traced(), monoid,
        start);
  };
  return detail::reduce_with<detail::Rows<X>, 0>(op, build, initial...);
}

}  // namespace segfold

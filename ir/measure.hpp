// Programs derived from one whose sizes depend on data, through which the host learns those sizes.
#pragma once

#include "ir/program.hpp"

namespace segfold::ir {

/// What a call's `Segments` are. The host knows the span of checked ones.
enum class Checking : std::uint8_t { checked, unchecked };

/// Whether it has an array, outside any map, whose extent the shapes of such a call do not tell.
bool has_data_extents(const Program& program, Checking checking);

/// The distinct extents of the results that depend on data, in rising order.
struct ResultExtents {
  Ids all;
  /// Those that a new row-major array cannot leave open: they have no bound, or are not outermost.
  Ids fixed_by_layout;
};
ResultExtents data_extents_of_results(const Program& program, Checking checking);

/// `extents`, and the others that lowering needs a bound for, in rising order.
Ids with_unbounded_extents(const Program& program, Ids extents, Checking checking);
/// Throws the `Error` that lowering would, whatever the shapes.
void check_lowers(const Program& program);

/// The program with a last i64 parameter for each of `extents`, which is its bound.
Program with_bounds(Program program, const Ids& extents);
/// The program with a last result, which lists the values of `extents`.
Program with_extents_as_result(Program program, const Ids& extents);
/// With that result alone. It needs bounds only for extents that precede the last of these.
Program measuring(Program program, const Ids& extents);

}  // namespace segfold::ir

// The passes of lowering, in order.
#pragma once

#include "ir/sizes.hpp"
#include "ir/stage.hpp"

namespace segfold::ir {

/// A value to write at every point of some axes, and the condition under which it is a fault.
struct Output {
  Ids axes;
  Store store;
  Id fault = no_node;
};

/// Treats each array as a function of its indices, which fuses maps and views away. An array that
/// would be computed several times over becomes a `table`.
std::vector<Output> scalarise(const Program& program, const Call& call, const Sizes& sizes,
                              Schedule& schedule);

/// Decides where each fold runs: in a stage, as a `loop`, or unrolled. Stores costly values that
/// would be recomputed along an axis that they do not depend on.
void place_folds(std::vector<Output>& outputs, const Call& call, Schedule& schedule);

/// Groups folds, tables and outputs into stages, and passes values between those in temporaries.
void form_stages(const std::vector<Output>& outputs, const Call& call, const FusionRule& fuses,
                 Schedule& schedule);

/// Gives each temporary its offset. Those that are never needed together share memory.
void pack_temporaries(Schedule& schedule);

/// Work of this many instructions per element is stored rather than repeated: about what writing
/// an element and reading it back costs.
inline constexpr int costly = 16;

}  // namespace segfold::ir

// The passes of lowering, in order.
#pragma once

#include <set>

#include "ir/sizes.hpp"
#include "ir/stage.hpp"

namespace segfold::ir {

/// Treats each array as a function of its indices, which fuses maps and views away. An array that
/// would be computed several times over becomes a `table`. Makes the outputs, in which the writes
/// to a temporary come before its uses.
void scalarise(const Program& program, const Sizes& sizes, Schedule& schedule);

/// Rewrites the folds that no stage could run, because their range or an axis around them varies in
/// length, as folds that one can.
void flatten(Schedule& schedule, const std::set<std::uint64_t>& stored_scans);

/// Decides where each fold runs: in a stage, as a `loop`, or unrolled. Stores costly values that
/// would be recomputed along an axis that they do not depend on, scans that are not read in their
/// own order, and those whose names are in `stored_scans`.
void place_folds(Schedule& schedule, const std::set<std::uint64_t>& stored_scans);

/// Groups folds, tables and outputs into stages, and passes values between those in temporaries.
void form_stages(Schedule& schedule, const FusionRule& fuses);

/// Gives each temporary its offset. Those that are never needed together share memory.
void pack_temporaries(Schedule& schedule);

/// Those that a stage reads or writes.
Ids memories_of(const Graph& graph, const Stage& stage);
/// The outputs, in runs that are written together: the fields of one result.
std::vector<std::span<Output>> records_of(const Graph& graph, std::vector<Output>& outputs);
/// Their places, values and faults.
Ids roots_of(std::span<const Output> outputs);

}  // namespace segfold::ir

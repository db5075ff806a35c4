// The callable parts of a split program, and the state that they pass on.
#pragma once

#include <deque>

#include "ir/split/split.hpp"
#include "src/program_state.hpp"

namespace segfold::runtime {

/// Shared by all accumulators of one program and list of chunked parameters.
struct SplitProgram {
  SplitProgram(const ProgramState& origin, std::vector<int> chunked);

  /// In rising order.
  std::vector<int> chunked;
  ir::Split split;
  /// Of `split.whole`.
  std::string text;
  Signature signature;
  /// Only this one takes the options and the profile of its origin.
  mutable ProgramState add;
  mutable ProgramState merge;
  dynamic::Program start;
  dynamic::Program finish;
  /// Copies each of `split.kept` from its argument.
  std::vector<dynamic::Program> keep;
  /// See transaction.hpp.
  dynamic::Program commit;
};

struct AccumulatorState {
  dynamic::Device device;
  /// For each of `Split::settings`. The host does not wait to learn a scalar that is on a GPU.
  std::vector<std::optional<std::int64_t>> settings = {};
  std::vector<dynamic::Buffer> kept = {};
  std::vector<dynamic::Buffer> arrays = {};
  /// See runs.hpp.
  std::vector<std::vector<dynamic::Buffer>> earlier_runs = {};
  /// Where the next state goes, unless a copy of the accumulator still reads it.
  std::vector<dynamic::Buffer> spare = {};
  /// See transaction.hpp.
  dynamic::Buffer faults = {};

  /// Shares the arrays, which nothing changes while they are shared.
  AccumulatorState copy() const { return {device, settings, kept, arrays, earlier_runs}; }
};

/// Gives the state the arrays of no chunks.
void start(const SplitProgram& program, AccumulatorState& state);

/// The arguments of `start`, and so the first of `merge` and `finish`.
class Remembered {
 public:
  Remembered(const SplitProgram& program, const AccumulatorState& state);

  /// Appends these, which must outlive it.
  dynamic::Arguments with(std::span<const dynamic::Buffer> arrays);

 private:
  std::deque<dynamic::Segments> segments_;
  std::vector<dynamic::Argument> arguments_;
};

}  // namespace segfold::runtime

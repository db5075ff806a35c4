#include "src/accumulator/runs.hpp"

#include <utility>

#include "src/accumulator/transaction.hpp"

namespace segfold::runtime {
namespace {

using Run = std::vector<dynamic::Buffer>;

std::int64_t size_of_run(const Run& run) {
  std::int64_t largest = 0;
  for (const dynamic::Buffer& array : run) largest = std::max(largest, array.view.size());
  return largest;
}

void merge_into_last(const SplitProgram& program, const Run& earlier, const Run& later,
                     AccumulatorState& state) {
  Remembered remembered(program, state);
  remembered.with(earlier);
  advance(program, program.merge, remembered.with(later), state);
}

void merge_last_two(const SplitProgram& program, AccumulatorState& state) {
  merge_into_last(program, state.earlier_runs.back(), Run(state.arrays), state);
  state.earlier_runs.pop_back();
}

void balance(const SplitProgram& program, AccumulatorState& state) {
  while (!state.earlier_runs.empty() &&
         size_of_run(state.earlier_runs.back()) <= 2 * size_of_run(state.arrays))
    merge_last_two(program, state);
}

void add_to_last(const SplitProgram& program, dynamic::Arguments chunk, AccumulatorState& state) {
  DataSizes::Arguments all(chunk);
  all.insert(all.end(), state.arrays.begin(), state.arrays.end());
  advance(program, program.add, all, state);
}

}  // namespace

void add_chunk(const SplitProgram& program, dynamic::Arguments chunk, AccumulatorState& state) {
  if (!program.split.grows) return add_to_last(program, chunk, state);
  AccumulatorState next = state.copy();
  next.earlier_runs.push_back(next.arrays);
  start(program, next);
  add_to_last(program, chunk, next);
  balance(program, next);
  state = std::move(next);
}

void merge_run(const SplitProgram& program, const Run& later, AccumulatorState& state) {
  if (!program.split.grows) return merge_into_last(program, state.arrays, later, state);
  AccumulatorState next = state.copy();
  next.earlier_runs.push_back(std::exchange(next.arrays, later));
  balance(program, next);
  state = std::move(next);
}

AccumulatorState in_one_run(const SplitProgram& program, const AccumulatorState& state) {
  AccumulatorState whole = state.copy();
  while (!whole.earlier_runs.empty()) merge_last_two(program, whole);
  return whole;
}

}  // namespace segfold::runtime

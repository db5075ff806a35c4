// A regular stage with the figures that every strategy works from.
#pragma once

#include <cstdint>

#include "codegen/cpu/kernels/schedule.hpp"
#include "codegen/cpu/launcher.hpp"

namespace segfold::codegen::cpu {

using Schedule = sf::Schedule<std::int64_t>;

/// What a strategy decides.
struct Design {
  const char* kernel = nullptr;
  std::vector<std::int64_t> parameters = {};
  Schedule schedule = {};
  /// `ProblemOptions::chain`.
  std::int64_t chain = 0;
  /// The registers of elements that one phase maps before the next starts. 0 keeps no values.
  std::int64_t kept_vectors = 0;

  bool atomic = false;
  bool maps_once = false;
  /// A lane takes several steps in a row, so that costly maps can go two at a time.
  bool pairs = false;
  /// Memory is read a register at a time, where other kernels read it in bursts.
  bool reads_steadily = false;
};

struct Job {
  Job(const Work& stage, const Cpu& processor, const Options& given);

  /// Groups of up to `width` segments.
  std::int64_t groups(std::int64_t width) const;
  /// A schedule in which each task folds whole groups.
  Schedule whole_segments(std::int64_t width) const;
  /// Cuts segments into tiles of about `tile_length` elements, but at most `most_tiles`.
  void cut(Schedule& schedule, std::int64_t tile_length, std::int64_t most_tiles) const;
  /// The elements that are worth a task.
  std::int64_t task_elements() const { return task_elements_; }

  Selection launch(Design design) const;

  const Work& work;
  const Cpu& cpu;
  const Options& options;

  std::int64_t segments;
  /// The extent of the innermost segment axis.
  std::int64_t inner;
  std::int64_t length;
  std::int64_t run_length;
  std::int64_t runs;

  // Over all phases: the largest, or for costs the sum.
  int state_bytes = 0;
  int local_bytes = 0;
  std::int64_t element_cost = 0;
  std::int64_t combine_cost = 0;
  bool reduces = false;
  bool writes_elements = false;
  bool ordered = false;

  int lanes;
  /// The narrowest and widest records that blocks may transpose, and the largest stream's.
  int narrowest_bytes = 4;
  int widest_bytes = 4;
  int main_bytes = 4;
  /// Of one element of the inputs that no two segments share.
  int streamed_bytes = 0;
  /// The inputs that are not adjacent from segment to segment.
  int transposed_inputs = 0;
  /// The largest stream does not fit a last-level cache.
  bool from_memory = false;

 private:
  std::int64_t task_elements_;
};

}  // namespace segfold::codegen::cpu

// A regular stage with the figures that every strategy works from.
#pragma once

#include <cstdint>

#include "codegen/cpu/kernels/schedule.hpp"
#include "codegen/cpu/launcher.hpp"

namespace segfold::codegen::cpu {

using Schedule = sf::Schedule<Size>;

/// What a strategy decides.
struct Design {
  const char* kernel = nullptr;
  std::vector<std::int64_t> parameters = {};
  Schedule schedule = {};
  /// `ProblemOptions::depth`.
  Size chain = 0;
  /// The registers of elements that one phase maps before the next starts. 0 keeps no values.
  Size kept_vectors = 0;

  bool atomic = false;
  bool maps_once = false;
  /// A lane takes several steps in a row, so that costly maps can go two at a time.
  bool pairs = false;
  /// Memory is read a register at a time, where other kernels read it in bursts.
  bool reads_steadily = false;
};

struct Job {
  Job(const StageInfo& stage, const Cpu& processor, const Options& given);

  /// Groups of up to `width` segments.
  Size groups(Size width) const;
  /// A schedule in which each task folds whole groups.
  Schedule whole_segments(Size width) const;
  /// Cuts segments into tiles of about `tile_length` elements, but at most `most_tiles`.
  void cut(Schedule& schedule, Size tile_length, Size most_tiles) const;
  /// The elements that are worth a task.
  Size task_elements() const { return task_elements_; }

  StagePlan launch(Design design) const;

  const StageInfo& info;
  const Cpu& cpu;
  const Options& options;

  Size segments;
  /// The extent of the innermost segment axis.
  Size inner;
  Size length;
  Size run_length;
  Size runs;

  // Over all phases: the largest, or for costs the sum.
  int state_bytes = 0;
  int local_bytes = 0;
  Size element_cost = 0;
  Size combine_cost = 0;
  bool reduces = false;
  bool writes_elements = false;
  bool ordered = false;

  int lanes;
  /// The narrowest and widest records that blocks may transpose, and the largest access's.
  int narrowest_bytes = 4;
  int widest_bytes = 4;
  int main_bytes = 4;
  /// Of one element of the inputs that no two segments share.
  int streamed_bytes = 0;
  /// The inputs that are not adjacent from segment to segment.
  int transposed_inputs = 0;
  /// The largest access does not fit a last-level cache.
  bool from_memory = false;

 private:
  Size task_elements_;
};

}  // namespace segfold::codegen::cpu

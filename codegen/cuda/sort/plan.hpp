// The radix sort, which keyed stages share.
#pragma once

#include "codegen/cuda/sort/config.hpp"
#include "codegen/sort_job.hpp"

namespace segfold::codegen::cuda {

class RadixPlanner {
 public:
  /// `payloads` are those of the job's keys, or 0 for their positions. Unless the job has results,
  /// `arguments.source` ends up with the sorted arrays.
  RadixPlanner(const SortJob& job, Word payloads, int payload_bytes, const Gpu& gpu,
               StagePlan& plan);

  void sort(int bits);
  /// Where each of so many bins starts. With a `count`, the distinct keys are the bins.
  void find_offsets(Size bins, Word offsets, Word count = {}, Word keys = {});

  sf::RadixArguments<Word> arguments = {};

 private:
  void launch(sf::RadixStep step, Size blocks);

  const SortJob& job_;
  int payload_bytes_;
  const Gpu& gpu_;
  StagePlan& plan_;
  bool emits_;
  int tile_length_;
  Size tiles_;
};

}  // namespace segfold::codegen::cuda

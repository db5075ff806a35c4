// What the planners for regular segments share: cutting a stage into tasks, and prefetching.
#pragma once

#include <initializer_list>
#include <optional>

#include "codegen/cpu/cpu_stage.hpp"
#include "codegen/cpu/primitives/regular_arguments.hpp"

namespace segfold::codegen::cpu {

inline constexpr std::int64_t max_chunk = dynamic::ChunkFold::max_chunk;

struct RegularPlan {
  /// One of a kernel's loops. Each of its `trips` takes `step` along the axis whose prefetch
  /// distance is `distance`.
  struct Loop {
    Size& distance;
    Size step;
    Size trips = 0;
  };

  /// At first, each task folds whole groups of `group_size` segments.
  RegularPlan(const CpuStage& planned, std::string_view header, std::string_view name,
              int group_size);

  /// Splits segments into tiles of about `tile_length` elements, if there are too few `units` to go
  /// round: the groups, or the strips that tasks take.
  void split(Size tile_length, Size units, Size most_tiles = INT32_MAX);
  /// The groups of an even strip, where a group's accumulators take `group_bytes`.
  Size strip_groups(Size group_bytes, Size widest, Size tiles) const;

  /// The one prefetch policy: `ahead` bytes on in the order of reading, along the innermost of the
  /// loops that lasts twice as long. The first reads `bytes` in a trip.
  static void prefetch(Size ahead, Size bytes, std::initializer_list<Loop> loops);

  /// Sets up primitives/blocked.hpp, and returns how many steps fill a word of the narrowest
  /// access, if the shifts that take it apart are worth making constants.
  int use_blocked_chunks();
  /// Sets up primitives/shared_segment.hpp, for `width` segments side by side. `together` groups of
  /// those go through one phase at a time. It leaves `single_chunk` to the caller.
  void share_lanes(int width, int together);
  /// For interleaved chunks.
  int accumulators() const;

  StagePlan finish();

  const CpuStage& stage;
  Kernel kernel;
  sf::RegularArguments<Size> arguments = {};
  /// Unless it is set, `finish` prints it for this summation depth.
  std::optional<Problem> problem;
  Size depth = 0;
  /// The registers of elements that one phase maps before the next starts. 0 saves no values.
  Size saved_registers = 0;
  Size own_bytes = 0;
  /// For each tile, if they do not take consecutive groups.
  std::optional<Size> tasks;
  /// A lane takes several steps in a row, so that costly maps can go two at a time.
  bool pairs = false;
  /// The kernel has the code for several tiles, even if this call has one.
  bool splits = false;
  /// Of the records that blocked chunks may transpose.
  int narrowest_bytes = 4;
  int widest_bytes = 4;
};

}  // namespace segfold::codegen::cpu

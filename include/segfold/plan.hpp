#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "segfold/error.hpp"

namespace segfold {

enum class Strategy : std::uint8_t {
  automatic,
  large_segment,
  small_segment,
  many_segment,
  columns,
  ragged,
  keyed,
  elementwise,
  sort
};

/// How the partial results of one segment meet.
enum class Finish : std::uint8_t { automatic, tree, atomic };

/// "large-segment", "small-segment", ...
SEGFOLD_API std::string_view name_of(Strategy strategy);
SEGFOLD_API std::string_view name_of(Finish finish);

/// Overrides the selector for every stage that has a choice.
struct Options {
  static constexpr int max_grain = 2;

  /// One of the first five. It applies to stages that reduce regular segments.
  Strategy strategy = Strategy::automatic;
  /// `atomic` is refused unless the operator is exact.
  Finish finish = Finish::automatic;
  /// Scales the work of one block or task by 2^grain, from -2 to 2.
  int grain = 0;

  bool operator==(const Options&) const = default;
};

/// What a call would run.
struct Plan {
  struct Kernel {
    std::string name;
    std::int64_t blocks = 0;  // tasks, on the CPU
    int threads = 0;          // SIMD lanes, on the CPU
    int shared_bytes = 0;
  };

  struct Stage {
    Strategy strategy = Strategy::automatic;
    Finish finish = Finish::tree;
    std::string reason;
    std::int64_t segments = 0;
    std::int64_t segment_length = 0;  // of all segments together, if ragged or keyed
    int phases = 0;
    int reductions = 0;
    bool commutative = true;
    std::int64_t scratch_bytes = 0;  // partial results
    std::vector<Kernel> kernels;
    /// The most steps of each sequential loop inside an element or a segment. -1 if unknown.
    std::vector<std::int64_t> loops = {};
    /// Rough instructions for one element, and how many of those an earlier stage has run too.
    std::int64_t instructions = 0;
    std::int64_t recomputed = 0;
    /// Each byte counts once, and a size that depends on data counts as its bound.
    std::int64_t bytes_read = 0;
    std::int64_t bytes_written = 0;
    std::int64_t bytes_stored = 0;  // of those written: temporaries for later stages
  };

  /// `missed`: the program's profile has entries, but none for this text, device and shapes.
  enum class Tuning : std::uint8_t { none, missed, used };

  std::string device;
  std::vector<Stage> stages;
  std::int64_t temporary_bytes = 0;  // arrays passed from stage to stage
  Tuning tuning = Tuning::none;
  /// What reading the arguments once and writing the results would move.
  std::int64_t least_bytes = 0;

  std::int64_t bytes_moved() const {
    std::int64_t bytes = 0;
    for (const Stage& stage : stages) bytes += stage.bytes_read + stage.bytes_written;
    return bytes;
  }

  std::size_t kernel_count() const {
    std::size_t count = 0;
    for (const Stage& stage : stages) count += stage.kernels.size();
    return count;
  }
};

SEGFOLD_API std::ostream& operator<<(std::ostream& out, const Plan& plan);

}  // namespace segfold

// What is known of a lowered i64 wherever it is computed.
#pragma once

#include <map>
#include <unordered_map>

#include "ir/stage.hpp"

namespace segfold::ir {

class IndexBounds {
 public:
  explicit IndexBounds(const Schedule& schedule) : schedule_(schedule), graph_(schedule.graph) {}

  bool fits_i32(Id id);
  /// The most that it can be. It sees through clipping, as in `min(i + 3, n) - max(i - 2, 0)`.
  std::optional<Size> most(Id id);
  /// Whether `a + gap <= b` always holds. `no_node` stands for 0.
  bool is_ordered(Id a, Id b, int gap = 0);

 private:
  /// Sizes count only by their class, so that few guards are needed.
  struct Interval {
    double low;
    double high;
  };
  /// A constant plus multiples of nodes.
  struct Sum {
    Size constant = 0;
    std::map<Id, std::int64_t> terms = {};
  };

  Interval interval(Id id);
  Interval compute(Id id) const;
  std::optional<Size> most_of(Id a, Id subtracted);
  void add(Sum& sum, Id id, std::int64_t factor);
  std::optional<Size> maximise(Sum sum);

  const Schedule& schedule_;
  const Graph& graph_;
  std::unordered_map<Id, Interval> intervals_;
  int steps_left_ = 0;
  /// Proofs do without the longest segment, since each that it decided would be a new kernel.
  bool uses_longest_ = false;
};

}  // namespace segfold::ir

// What a monoid needs to carry its state from one chunk of the data to the next.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"

namespace segfold::ir {

/// A monoid whose float sums do not drift, however many chunks there are. All nodes are added to
/// the program.
class WideMonoid {
 public:
  WideMonoid(Program& program, Id monoid);

  const Ids& identity() const { return identity_; }
  Ids combine(const Ids& earlier, const Ids& later) const;
  /// A monoid whose elements are wide states.
  Id of_states() const;
  /// The state as the program wrote it.
  Ids narrow(const Ids& state) const;
  /// The wide state of a `reduce` with this monoid.
  Ids state_of(Id reduce) const;

  /// Whether the state holds positions of elements, as that of `argmax` does.
  bool has_positions() const { return !positions_.empty(); }
  /// The state, had `count` more elements come before its own.
  Ids shifted(Ids state, Id count) const;

 private:
  Ids widened(const Ids& state) const;

  Program& program_;
  Id monoid_;
  Ids identity_;
  /// Lambdas. The last two are `no_node` if the state is wide as it is.
  Id combine_;
  Id widen_ = no_node;
  Id narrow_ = no_node;
  /// Whether narrowing the state of a chunk would lose more than its last place.
  bool reduces_wide_ = false;
  /// Members of the state.
  std::vector<std::size_t> positions_;
};

}  // namespace segfold::ir

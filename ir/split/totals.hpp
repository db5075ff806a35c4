// The state that carries each total of a program from chunk to chunk.
#pragma once

#include <map>

#include "ir/split/roles.hpp"
#include "ir/trace/tracer.hpp"

namespace segfold::ir {

/// One array of the state. The first two are parameters, and the rest are in terms of them.
struct StateArray {
  Id earlier;
  Id later;
  /// For no chunks.
  Id empty;
  /// `earlier`, and then the chunk.
  Id added = no_node;
  /// `earlier`, and then `later`.
  Id merged = no_node;
};

/// Adds to the tracer's program, which starts as the one that `roles` describes.
class Totals {
 public:
  Totals(const Tracer& tracer, const Roles& roles);

  /// The node with each total in it read from the `earlier` state, which grows as needed.
  Id from_state(Id root);

  const std::vector<StateArray>& state() const { return state_; }
  bool grows() const { return grows_; }

 private:
  /// The members of a state, as scalars at some variables.
  using Merge = std::function<Ids(const Ids& earlier, const Ids& later)>;

  /// What stands for a total, or `no_node` for any other node.
  Id total(Id id);
  Id length(Id extent);
  const Ids& reduction(Id reduce);

  /// Adds an array over the variables for each member. Returns the `earlier` ones at those.
  Ids carry(const Ids& variables, const Ids& empty, const Ids& of_chunk, const Merge& merge);
  Id over(const Ids& variables, Id body) const;
  Id new_parameter(Type type, int rank) const;

  const Tracer& tracer_;
  Program& program_;
  const Roles& roles_;
  Ids first_equals_;
  std::vector<StateArray> state_;
  bool grows_ = false;
  /// By total: its members, read from the state.
  std::map<Id, Ids> members_;
};

}  // namespace segfold::ir

// The state that carries each total of a program from chunk to chunk.
#pragma once

#include <map>

#include "ir/split/monoids.hpp"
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
  /// If it has a place for each group: the `earlier` array of their keys. `added` is then for the
  /// chunk alone.
  Id group_keys = no_node;
};

/// Adds to the tracer's program, which starts as the one that `roles` describes.
class Totals {
 public:
  Totals(const Tracer& tracer, const Roles& roles);

  /// The node with each total in it read from the `earlier` state, which grows as needed.
  Id from_state(Id root);

  const std::vector<StateArray>& state() const { return state_; }
  bool grows() const { return !groups_.empty(); }
  /// What each chunk must satisfy besides the program's own.
  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  /// The members of a state, as scalars at some variables.
  using Merge = std::function<Ids(const Ids& earlier, const Ids& later)>;

  /// What stands for a total, or `no_node` for any other node.
  Id total(Id id);
  Id length(Id extent);
  const Ids& reduction(Id reduce);

  /// The distinct keys of both states, end to end, and their array in the state.
  struct Groups {
    Id both;
    Id earlier;
  };
  const Groups& groups(Id keys);
  Id distinct(Id keys) const;
  /// Like `carry`, for a reduction by rank.
  Ids carry_groups(Id reduce, const WideMonoid& monoid);

  /// The `earlier` array of what `element(place)` gives for each of the top k of a `sort`.
  /// `positions` count on from chunk to chunk. The first call for a sort must be for its keys.
  Id carry_top(Id sort, Id source, const std::function<Id(Id)>& element, bool positions = false);
  Id top(Id sort, std::uint32_t member);
  Id rows_of_top(Id sort, Id array);

  /// Adds an array over the variables for each member. Returns the `earlier` ones at those.
  Ids carry(const Ids& variables, const Ids& empty, const Ids& of_chunk, const Merge& merge);
  /// `empty` is at those variables. Returns its place in the state.
  std::size_t declare(const Ids& variables, Id empty);
  Id over(const Ids& variables, Id body) const;

  const Tracer& tracer_;
  Program& program_;
  const Roles& roles_;
  Ids first_equals_;
  std::vector<StateArray> state_;
  std::vector<Requirement> requirements_;
  /// By total: its members, read from the state.
  std::map<Id, Ids> members_;
  std::map<Id, Groups> groups_;
  /// By `sort`: those that order `earlier` with the chunk, and with `later`.
  std::map<Id, Ids> top_orders_;
  /// By `sort` and what is read of it.
  std::map<std::pair<Id, Id>, Id> tops_;
};

}  // namespace segfold::ir

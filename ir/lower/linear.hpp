// Indices and addresses as linear functions of the axes, whose coefficients are sizes.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "ir/stage.hpp"

namespace segfold::ir {

struct Linear {
  Size constant = 0;
  /// Non-zero coefficients of axes and of `segment_begin` nodes.
  std::map<Id, Size> terms = {};

  Size operator[](Id atom) const { return terms.contains(atom) ? terms.at(atom) : 0; }
};

/// Whether an atom is the first of some unchecked offsets, from which the places of a `concat`
/// count. It is a `segment_begin` whose `immediate` is a ragged axis. No stage along that axis
/// visits a position below it, whatever the other offsets are.
inline bool is_origin(const Node& atom) {
  return atom.op == Op::segment_begin && atom.immediate != 0;
}

/// An index into memory, and its axis.
struct Subscript {
  Id index;
  Size extent;
  Size stride;
};

/// Those of a load. `p / n` and `p % n` into rows of n with no gaps become one, `p`: that is how a
/// reshaped array is read.
std::vector<Subscript> subscripts_of(const Graph& graph, const Memory& memory,
                                     std::span<const Id> indices);

class LinearAnalysis {
 public:
  explicit LinearAnalysis(const Schedule& schedule) : schedule_(schedule) {}

  const std::optional<Linear>& of(Id index);
  /// The bytes from the start of its memory to what an unguarded load reads.
  std::optional<Linear> address(Id load);
  /// Takes from an address the origin of a ragged axis, and returns it or `no_node`.
  Id drop_origin(Linear& address, Id axis) const;
  /// Whether 0 <= index < extent holds wherever the index is computed.
  bool is_within(Id index, Size extent);

 private:
  std::optional<Linear> compute(Id index);

  const Schedule& schedule_;
  std::unordered_map<Id, std::optional<Linear>> forms_;
};

}  // namespace segfold::ir

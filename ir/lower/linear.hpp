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

class LinearAnalysis {
 public:
  explicit LinearAnalysis(const Schedule& schedule) : schedule_(schedule) {}

  const std::optional<Linear>& of(Id index);
  /// The bytes from the start of its memory to what an unguarded load reads.
  std::optional<Linear> address(Id load);
  /// Whether 0 <= index < extent holds wherever the index is computed.
  bool is_within(Id index, Size extent);

 private:
  std::optional<Linear> compute(Id index);

  const Schedule& schedule_;
  std::unordered_map<Id, std::optional<Linear>> forms_;
};

}  // namespace segfold::ir

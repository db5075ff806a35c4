// The one rule for whether memory runs along a stage's segments or across them.
#pragma once

#include "ir/symbolic.hpp"

namespace segfold::ir {

/// Accesses vote, each with its bytes, for the kind of axis along which they move less.
class Direction {
 public:
  /// The strides are to the next element of a segment, and to the next segment.
  void add(int bytes, Size along, Size across) {
    if (along == 0 || across == 0) return;
    balance_ += magnitude(across) < magnitude(along) ? bytes : -bytes;
  }
  bool runs_across() const { return balance_ > 0; }

 private:
  int balance_ = 0;
};

}  // namespace segfold::ir

// What kernels tell the host of a fault.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf {

/// The first to add to `claims` fills in the rest. The host finds two of these, of which the second
/// takes the faults that have a culprit: their site is odd.
struct FaultRecord {
  u32 claims;
  u32 site;
  i64 culprit;
};

}  // namespace sf

// The reference: a plain sequential interpreter of the traced program, which shares nothing with
// lowering. It brackets reductions as a balanced tree, so that float sums stay accurate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/program.hpp"

namespace segfold::ir {

/// Row-major elements. A scalar has no extents. Segments are their offsets, as i64.
struct HostArray {
  std::vector<std::int64_t> extents;
  std::vector<std::byte> bytes;
};

/// One array per result. Throws `Error` where a device would. It counts what it computes in
/// `operations`.
std::vector<HostArray> interpret(const Program& program, const std::vector<HostArray>& arguments,
                                 std::int64_t* operations = nullptr);

}  // namespace segfold::ir

#pragma once

#include "ir/stage.hpp"

namespace segfold::ir {

/// The most that a lowered length can be, if no index in it overflows. It sees through windows that
/// are clipped, as in `min(i + 3, n) - max(i - 2, 0)`.
std::optional<Size> longest(const Schedule& schedule, Id length);

}  // namespace segfold::ir

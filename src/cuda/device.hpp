#pragma once

#include "src/backend.hpp"
#include "src/cuda/driver.hpp"

namespace segfold::cuda {

/// A new backend on a real or stand-in driver. It lives until the process ends.
runtime::Backend& open_device(const Driver& driver, int ordinal);

}  // namespace segfold::cuda

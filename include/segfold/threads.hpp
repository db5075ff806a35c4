#pragma once

#include "segfold/error.hpp"

namespace segfold {

/// The most threads that a call on the CPU uses, its caller included. It is at first, and at most,
/// the number of cores that the process may use. Results do not depend on it.
SEGFOLD_API void set_num_threads(int count);
SEGFOLD_API int get_num_threads();

}  // namespace segfold

#pragma once

#include "src/backend.hpp"

namespace segfold::runtime::cpu {

/// This processor, using vectors of at most `vector_bytes`: 16, 32 or 64. It lets tests run the
/// code of narrower processors. `cpu_backend` has no limit.
Backend& backend_up_to(int vector_bytes);

}  // namespace segfold::runtime::cpu

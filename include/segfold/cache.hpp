#pragma once

#include <cstdint>
#include <string>

#include "segfold/error.hpp"

namespace segfold {

/// The disk cache of compiled kernels, as this process has seen it.
struct CacheStatus {
  std::string folder;       ///< Empty when no cache is in use.
  std::string problem;      ///< Why none is in use.
  std::int64_t hits = 0;    ///< Kernels read from the folder.
  std::int64_t misses = 0;  ///< Kernels that needed a compiler.
};

SEGFOLD_API CacheStatus cache_status();

/// Gives back the memory and the loaded kernels that segfold keeps for reuse, on every device. It
/// waits for the work on the GPUs that segfold has used. Everything stays usable.
SEGFOLD_API void release_idle_memory();

}  // namespace segfold

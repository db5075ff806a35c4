// Source text to machine code, through the disk cache. Safe from any number of threads.
#pragma once

#include <climits>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "src/cache/cache.hpp"

namespace segfold::runtime {

/// Whether code names the lines of its source, which takes longer to compile.
enum class LineInfo { omitted, included };

/// A card and its driver.
struct GpuPlatform {
  int architecture = 0;
  /// The CUDA release that the driver supports, as it counts them: 12040 is 12.4.
  int driver_version = INT_MAX;
};

/// "12.4" for 12040.
inline std::string cuda_release(int version) {
  return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

/// NVRTC's cubin, followed by the PTX that it was assembled from, which a driver ignores and the
/// simulator executes. For a card that is newer than NVRTC it is PTX alone, which the driver
/// compiles. `source` may include embedded headers.
std::string compile_module(const std::string& source, GpuPlatform platform,
                           LineInfo lines = LineInfo::omitted,
                           Storing storing = Storing::if_possible);

/// The same for those who read machine code: it throws if NVRTC does not know the architecture.
std::string compile_cubin(const std::string& source, int architecture,
                          LineInfo lines = LineInfo::omitted);

/// Throws unless there is an NVRTC whose code the platform runs, or such code in the cache.
void require_kernels_for(GpuPlatform platform);

/// Calls `compile(0)` to `compile(count - 1)`, several at a time.
void compile_in_parallel(std::size_t count, const std::function<void(std::size_t)>& compile);

/// Builds `source` with the host compiler as a shared library for this processor, and returns the
/// address of `symbol`, which keeps that library loaded.
std::shared_ptr<void> compile_and_load(const std::string& source,
                                       const std::vector<std::string>& options,
                                       const std::string& symbol);

}  // namespace segfold::runtime

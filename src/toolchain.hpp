// Source text to machine code, through the disk cache. Safe from any number of threads.
#pragma once

#include <string>
#include <vector>

namespace segfold::runtime {

/// Whether code names the lines of its source, which takes longer to compile.
enum class LineInfo { omitted, included };

/// NVRTC's cubin for `sm_<architecture>`, followed by the PTX that it was assembled from, which a
/// driver ignores and the simulator executes. `source` may include embedded headers.
std::string compile_cubin(const std::string& source, int architecture,
                          LineInfo lines = LineInfo::omitted);

/// Builds `source` with the host compiler as a shared library for this processor, loads it for
/// the life of the process, and returns the address of `symbol`.
void* compile_and_load(const std::string& source, const std::vector<std::string>& options,
                       const std::string& symbol);

}  // namespace segfold::runtime

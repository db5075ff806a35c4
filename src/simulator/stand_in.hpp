// The stand-in for the CUDA driver, as the library and tests reach it.
#pragma once

#include "codegen/target.hpp"
#include "src/cuda/driver.hpp"

namespace segfold::simulator {

/// Its `cuGetProcAddress`. Besides what we call, it has what a caller needs for streams and graphs.
CUresult resolve(const char* symbol, void** function, int version, cuuint64_t flags,
                 CUdriverProcAddressQueryResult* status);

const cuda::Driver& driver();

/// From now on it is a driver for this CUDA release: 12040 is 12.4. Returns what it was before.
int pose_as_driver(int version);

/// The CUDA release that made this null-terminated PTX, in the same form. 0 if it does not say.
int release_of(std::string_view ptx);

/// Plugs in one more card, and returns its ordinal. The default memory is an H100's.
int add_device(const codegen::Gpu& card, std::size_t memory_bytes = std::size_t{80} << 30);

}  // namespace segfold::simulator

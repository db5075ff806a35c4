// The stand-in driver as libcuda.so.1, with two H100s, for testing the way that we load a real one.
#include <mutex>

#include "segfold/error.hpp"
#include "src/simulator/stand_in.hpp"

/// For tests, which cannot reach this copy of the simulator otherwise.
extern "C" SEGFOLD_API int pose_as_driver(int version) {
  return segfold::simulator::pose_as_driver(version);
}

// cuda.h names this cuGetProcAddress_v2, and its parameters as here.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" SEGFOLD_API CUresult cuGetProcAddress(const char* symbol, void** pfn, int cudaVersion,
                                                 cuuint64_t flags,
                                                 CUdriverProcAddressQueryResult* symbolStatus) {
  static std::once_flag plugged_in;
  std::call_once(plugged_in, [] {
    segfold::simulator::add_device({});
    segfold::simulator::add_device({});
  });
  return segfold::simulator::resolve(symbol, pfn, cudaVersion, flags, symbolStatus);
}
// NOLINTEND(readability-identifier-naming)

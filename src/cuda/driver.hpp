// The CUDA driver as a table of functions, so that nothing links against it.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "src/toolchain.hpp"

// Our name, the driver's name, and the version whose signature we call.
#define SEGFOLD_DRIVER_FUNCTIONS(X)                                  \
  X(error_string, cuGetErrorString, 6000)                            \
  X(initialize, cuInit, 2000)                                        \
  X(driver_version, cuDriverGetVersion, 2020)                        \
  X(device_count, cuDeviceGetCount, 2000)                            \
  X(device, cuDeviceGet, 2000)                                       \
  X(device_name, cuDeviceGetName, 2000)                              \
  X(device_attribute, cuDeviceGetAttribute, 2000)                    \
  X(device_memory, cuDeviceTotalMem, 3020)                           \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, 7000)          \
  X(current_context, cuCtxGetCurrent, 4000)                          \
  X(push_context, cuCtxPushCurrent, 4000)                            \
  X(pop_context, cuCtxPopCurrent, 4000)                              \
  X(context_id, cuCtxGetId, 12000)                                   \
  X(synchronize_context, cuCtxSynchronize, 2000)                     \
  X(allocate, cuMemAlloc, 3020)                                      \
  X(release, cuMemFree, 3020)                                        \
  X(allocate_host, cuMemHostAlloc, 2020)                             \
  X(mapped_address, cuMemHostGetDevicePointer, 3020)                 \
  X(copy_to_device, cuMemcpyHtoDAsync, 3020)                         \
  X(copy_to_host, cuMemcpyDtoHAsync, 3020)                           \
  X(fill, cuMemsetD8Async, 3020)                                     \
  X(create_stream, cuStreamCreate, 2000)                             \
  X(stream_id, cuStreamGetId, 12000)                                 \
  X(synchronize_stream, cuStreamSynchronize, 2000)                   \
  X(create_event, cuEventCreate, 2000)                               \
  X(record_event, cuEventRecord, 2000)                               \
  X(wait_for_event, cuStreamWaitEvent, 3020)                         \
  X(capture_info, cuStreamGetCaptureInfo, 11030)                     \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(create_user_object, cuUserObjectCreate, 11030)                   \
  X(graph_retain_user_object, cuGraphRetainUserObject, 11030)        \
  X(load_module, cuModuleLoadData, 2000)                             \
  X(unload_module, cuModuleUnload, 2000)                             \
  X(module_function, cuModuleGetFunction, 2000)                      \
  X(set_function_attribute, cuFuncSetAttribute, 9000)                \
  X(launch, cuLaunchKernelEx, 11060)

namespace segfold::cuda {

/// What a driver cannot know about memory that we reuse.
enum class Annotation {
  fresh,            // from now on, it is an unwritten allocation of this size
  fresh_in_stream,  // the same, in the stream's order
  zero_in_stream,   // it must be zero at this point of the stream
};

/// A module image is what `compile_module` makes, then a null, the kernel's source and a null. A
/// real driver never reads the source. The simulator quotes it in errors.
inline std::string module_image(std::string code, std::string_view source) {
  return code.append(1, '\0').append(source);
}

/// Dynamic shared memory that a kernel gets without asking.
inline constexpr int default_shared_limit = 48 * 1024;

struct Driver {
#define SEGFOLD_MEMBER(name, symbol, version) PFN_##symbol##_v##version name = nullptr;
  SEGFOLD_DRIVER_FUNCTIONS(SEGFOLD_MEMBER)
#undef SEGFOLD_MEMBER

  /// Only the simulator listens.
  void (*annotate)(Annotation, CUdeviceptr, std::size_t, CUstream) = [](Annotation, CUdeviceptr,
                                                                        std::size_t, CUstream) {};
  runtime::LineInfo line_info = runtime::LineInfo::omitted;

  PFN_cuGetProcAddress_v12000 resolve;

  /// Resolves every function and initialises the driver.
  explicit Driver(PFN_cuGetProcAddress_v12000 resolve);

  /// The newest CUDA release that it supports: 12040 is 12.4.
  int version() const;
  CUdevice find_device(int ordinal) const;
  /// Unlike the handle, it is never reused, and it differs between threads' default streams.
  std::uint64_t id_of(CUstream stream) const;

  void check(CUresult result, std::string_view action) const {
    if (result != CUDA_SUCCESS) raise(result, action);
  }
  [[noreturn]] void raise(CUresult result, std::string_view action) const;
};

/// The machine's libcuda.so.1.
const Driver& system_driver();

/// A device's primary context, which the CUDA runtime uses too.
struct Context {
  const Driver& driver;
  CUdevice device = 0;
  CUcontext handle = nullptr;
  unsigned long long id = 0;

  Context(const Driver& driver, int ordinal);
  /// The handle may then stand for a new context, in which our addresses are someone else's.
  bool was_reset() const;
};

/// Makes a context current, and then leaves the thread's as it was.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

/// A `ContextScope` in which allocating and waiting do not break a graph capture, whether it is
/// this thread's or another's.
class BlockingScope {
 public:
  explicit BlockingScope(const Context& context);
  ~BlockingScope();
  BlockingScope(const BlockingScope&) = delete;
  BlockingScope& operator=(const BlockingScope&) = delete;

 private:
  ContextScope context_;
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Runs `work` in a `BlockingScope`, and returns its answer. It is for giving things back, so it
/// never throws: the answer is false if the context was reset or the driver has shut down.
bool tidy_up(const Context& context, const std::function<bool()>& work);

}  // namespace segfold::cuda

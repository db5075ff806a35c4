#include "src/cuda/driver.hpp"

#include <dlfcn.h>

#include "ir/fail.hpp"
#include "ir/signals.hpp"
#include "ir/stack_room.hpp"

namespace segfold::cuda {
namespace {

void* find_function(PFN_cuGetProcAddress_v12000 resolve, const char* symbol, int version) {
  void* function = nullptr;
  // A missing symbol is a success with a null pointer.
  const CUresult result =
      resolve(symbol, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (result != CUDA_SUCCESS || function == nullptr) {
    fail("Device::cuda: the NVIDIA driver has no {}. Install one for CUDA 12 or later", symbol);
  }
  return function;
}

PFN_cuGetProcAddress_v12000 open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail("Device::cuda: no NVIDIA driver ({}). Install one, or use Device::cpu()", dlerror());
  }
  void* resolve = dlsym(library, "cuGetProcAddress_v2");
  if (resolve == nullptr) {
    fail("Device::cuda: the NVIDIA driver is too old. Install one for CUDA 12 or later");
  }
  return reinterpret_cast<PFN_cuGetProcAddress_v12000>(resolve);
}

}  // namespace

Driver::Driver(PFN_cuGetProcAddress_v12000 resolve) : resolve(resolve) {
#define SEGFOLD_RESOLVE(name, symbol, version) \
  name = reinterpret_cast<PFN_##symbol##_v##version>(find_function(resolve, #symbol, version));
  SEGFOLD_DRIVER_FUNCTIONS(SEGFOLD_RESOLVE)
#undef SEGFOLD_RESOLVE
  const ir::BlockedSignals blocked;  // for the threads that the driver starts
  check(initialize(0), "Device::cuda: starting the NVIDIA driver");
}

int Driver::version() const {
  int version = 0;
  check(driver_version(&version), "Device::cuda: reading the driver's version");
  return version;
}

CUdevice Driver::find_device(int ordinal) const {
  int count = 0;
  check(device_count(&count), "Device::cuda: counting GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail("Device::cuda: there is no GPU {}. The driver reports {}, numbered from 0", ordinal,
         count);
  }
  CUdevice found = 0;
  check(device(&found, ordinal), "Device::cuda: finding the GPU");
  return found;
}

std::uint64_t Driver::id_of(CUstream stream) const {
  unsigned long long id = 0;
  check(stream_id(stream, &id), "using the stream");
  return id;
}

void Driver::raise(CUresult result, std::string_view action) const {
  const char* text = nullptr;
  if (error_string(result, &text) != CUDA_SUCCESS) text = "unknown error";
  fail("{} failed: {} (CUDA error {})", action, text, static_cast<int>(result));
}

const Driver& system_driver() {
  static const Driver driver = ir::with_stack_room([] { return Driver(open_library()); });
  return driver;
}

Context::Context(const Driver& driver, int ordinal)
    : driver(driver), device(driver.find_device(ordinal)) {
  const ir::BlockedSignals blocked;  // for the threads that the driver starts
  driver.check(driver.retain_primary_context(&handle, device), "Device::cuda: opening the GPU");
  driver.check(driver.context_id(handle, &id), "Device::cuda: opening the GPU");
}

bool Context::was_reset() const {
  unsigned long long now = 0;
  const CUresult result = driver.context_id(handle, &now);
  // Any other error is not about the context, and the next call reports it.
  if (result == CUDA_SUCCESS) return now != id;
  return result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
}

ContextScope::ContextScope(const Context& context) : driver_(context.driver) {
  CUcontext current = nullptr;
  driver_.check(driver_.current_context(&current), "reading the CUDA context");
  if (current == context.handle) return;
  driver_.check(driver_.push_context(context.handle), "entering the CUDA context");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.pop_context(&popped);
}

BlockingScope::BlockingScope(const Context& context) : context_(context), driver_(context.driver) {
  driver_.check(driver_.exchange_capture_mode(&mode_), "relaxing the capture mode");
}

BlockingScope::~BlockingScope() { driver_.exchange_capture_mode(&mode_); }

bool tidy_up(const Context& context, const std::function<bool()>& work) try {
  if (context.was_reset()) return false;
  const BlockingScope scope(context);
  return work();
} catch (const Error&) {
  return false;
}

}  // namespace segfold::cuda

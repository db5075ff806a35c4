// Takes the place of src/cuda and src/simulator in a build for the CPU only.
#include "ir/fail.hpp"
#include "src/backend.hpp"

namespace segfold::runtime {
namespace {

[[noreturn]] void refuse(const char* operation) {
  fail(
      "{}: this build of segfold is for the CPU only. Use Device::cpu(), or install the CUDA "
      "Toolkit and build segfold again",
      operation);
}

}  // namespace

Backend& cuda_backend(int /*ordinal*/) { refuse("Device::cuda"); }

Backend& simulator_backend(const codegen::Gpu& /*card*/) { refuse("Device::simulator"); }

}  // namespace segfold::runtime

#include "ir/fail.hpp"
#include "src/toolchain.hpp"

namespace segfold::runtime {

std::string compile_module(const std::string& /*source*/, GpuPlatform platform, LineInfo /*lines*/,
                           Storing /*storing*/) {
  fail("cannot compile for sm_{}: segfold was built without the CUDA Toolkit; rebuild it with one",
       platform.architecture);
}

std::string compile_cubin(const std::string& source, int architecture, LineInfo lines) {
  return compile_module(source, {architecture}, lines);
}

}  // namespace segfold::runtime

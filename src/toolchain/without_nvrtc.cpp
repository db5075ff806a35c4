#include "ir/fail.hpp"
#include "src/toolchain.hpp"

namespace segfold::runtime {

std::string compile_cubin(const std::string& /*source*/, int architecture, LineInfo /*lines*/) {
  fail("cannot compile for sm_{}: segfold was built without the CUDA Toolkit; rebuild it with one",
       architecture);
}

}  // namespace segfold::runtime

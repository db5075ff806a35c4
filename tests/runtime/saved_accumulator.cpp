#include "src/cache/file.hpp"
#include "tests/accumulators/sample.hpp"

namespace segfold::test {

// Users store these bytes, so the file must never change.
TEST_CASE("bytes of version 1 can be resumed") {
  const std::string bytes = runtime::read_file(SEGFOLD_STORED_DIR "/version-1.accumulator").value();
  check_goes_on(Sample(dynamic::Accumulator::resume(bytes)), Device::cpu());
}

}  // namespace segfold::test

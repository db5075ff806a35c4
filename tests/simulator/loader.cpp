#include <dlfcn.h>

#include "segfold/device.hpp"
#include "src/simulator/simulator.hpp"
#include "tests/simulator/hand_written.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test {
namespace {

// Hidden, because it needs the stand-in libcuda.so.1 first on the library path.
TEST_CASE("the CUDA device works through the real loader", "[.][loader]") {
  for (const int ordinal : {0, 1}) {
    CHECK(Device::cuda(ordinal).name().find("H100") != std::string::npos);
    runtime::Backend& backend = runtime::cuda_backend(ordinal);
    CHECK(run_on_numbers(backend, last_block_sum(5), 320)[0] == 320 * 319 / 2);
  }
  CHECK_THROWS_WITH(Device::cuda(2), mentions("no GPU 2. The driver reports 2"));
  CHECK_THROWS_WITH(Device::cuda(-1), mentions("no GPU -1"));
  CHECK(simulator::activity().launches == 0);  // this program's own stand-in was not involved
}

TEST_CASE("without a driver the error says so, and the CPU still works") {
  if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr) {
    WARN("skipped: this machine has a driver");
    return;
  }
  CHECK_THROWS_WITH(Device::cuda(), mentions("no NVIDIA driver") && mentions("Device::cpu()"));
  CHECK(Device::cpu().upload({4, 2}).to_vector() == std::vector{4, 2});
}

}  // namespace
}  // namespace segfold::test

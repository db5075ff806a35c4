// Segments that a cluster of blocks holds from phase to phase, and those that part of a warp does.
#include "bench/workloads/ragged.hpp"
#include "src/backend.hpp"
#include "tests/support/fixtures.hpp"

namespace segfold::test {
namespace {

Device card(int architecture) {
  static runtime::Backend& with = runtime::simulator_backend({.multiprocessors = 8});
  static runtime::Backend& without =
      runtime::simulator_backend({.architecture = 80, .multiprocessors = 8});
  return is_simulated(gpu()) ? Device({architecture >= 90 ? &with : &without}) : gpu();
}

TEST_CASE("a cluster runs every phase of a long segment, in order") {
  const auto program = jit([](Array<int, 2> rows) {
                         return map(rows, [](auto row) {
                           const auto shifted = row - max(row);
                           return tuple(shifted, get<0>(reduce(hash_terms(shifted), digits)));
                         });
                       }).with(finest);
  const int architecture = GENERATE(80, 90);
  const Device device = card(architecture);
  for (const int length : {4500, 20'001}) {
    CAPTURE(architecture, length);
    const Guarded memory(device, whole_numbers<int>(2 * length, -999, 999), length % 4);
    const auto rows = memory.view(2, length);
    if (is_simulated(gpu())) {
      CHECK((first_stage(program, rows).reason.find("in a cluster") != std::string::npos) ==
            (architecture >= 90));
    }
    CHECK(difference(program, rows) == "");
  }
}

TEST_CASE("ragged phases share a launch only where every segment is short") {
  const Device device = gpu();
  const auto program = workloads::ragged_softmax();
  for (const int longest : {1, 33, 500, 3000}) {
    CAPTURE(longest);
    const auto offsets = offsets_of({0, longest / 2, longest, 1, 0});
    const Segments rows = device.segments(device.upload(offsets));
    const auto x = device.upload(real_numbers<float>(offsets.back(), -5, 5));
    CHECK(program.explain(rows, x).kernel_count() == (longest <= 500 ? 1 : 3));
    CHECK(difference_within({.relative = 2e-5}, program, rows, x) == "");
  }
}

}  // namespace
}  // namespace segfold::test

// What segfold keeps for reuse is bounded, and one call gives it back.
#include <unistd.h>

#include <boost/range/irange.hpp>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "segfold/segfold.hpp"
#include "tests/host/sandbox.hpp"
#include "tests/support/catch.hpp"

namespace segfold::test::host {
namespace {

/// Each loaded CPU kernel is a file of its own.
int kernels_mapped() {
  std::set<std::string> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::string inode;
    std::istringstream(line) >> inode >> inode >> inode >> inode >> inode;
    if (line.find("segfold-kernel") != std::string::npos) files.insert(inode);
  }
  return static_cast<int>(files.size());
}

TEST_CASE_METHOD(Sandbox, "CPU kernels are unloaded when no program uses them") {
  const ScaledSum kept(501);
  release_idle_memory();
  const int before = kernels_mapped();
  // Compiling each would be slow. They all get the first one's code, each in its own copy.
  wrap_compiler(
      R"(if [ -f first.so ]; then exec cp first.so "$4"; fi; c++ "$@" && exec cp "$4" first.so)");
  REQUIRE(kept.is_right());
  for (int factor = 1000; factor < 1070; ++factor) REQUIRE_FALSE(ScaledSum(factor).is_right());
  CHECK(kernels_mapped() == before + 1 + 64);
  release_idle_memory();
  CHECK(kernels_mapped() == before + 1);
  CHECK(kept.is_right());
}

// The sanitizers hold on to freed memory, and end the process where `new` would throw.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
}

TEST_CASE("One call returns the CPU's idle memory to the system") {
  constexpr std::int64_t mib = 1 << 20;
  const auto kept = Device::cpu().upload(std::vector<char>(4 * mib, 7));
  release_idle_memory();
  for (const std::int64_t bytes : {40 * mib, 16 * mib, 8 * mib})
    std::memset(Device::cpu().empty<char>(bytes).data(), 1, bytes);
  const std::int64_t before = resident_bytes();
  release_idle_memory();
  CHECK(before - resident_bytes() >= 60 * mib);
  CHECK(kept.to_vector().back() == 7);
}

TEST_CASE("Uploading a range that no memory can hold is an error") {
  for (const int bits : {50, 62}) {
    CHECK_THROWS_AS(Device::cpu().upload(boost::irange(std::int64_t{1} << bits)), Error);
  }
}
#endif

}  // namespace
}  // namespace segfold::test::host

#include "tests/support/devices.hpp"

#include <cstdlib>
#include <ostream>
#include <string_view>

#include "src/backend.hpp"

namespace segfold::test {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets it
  return value == nullptr ? "" : value;
}

std::vector<Device> find_devices() {
  const std::string_view wanted = environment("SEGFOLD_DEVICE");
  if (wanted == "sim") return {tiny_card()};
  const Device best = Device::best();
  if (!wanted.empty()) return {best};

  std::vector<Device> found{Device::cpu()};
  if (SEGFOLD_HAS_CUDA) found.push_back(tiny_card());
  if (!best.is_cpu()) found.push_back(best);
  return found;
}

}  // namespace

Device tiny_card() {
  static runtime::Backend& backend =
      runtime::simulator_backend({.name = "tiny card", .multiprocessors = 2});
  return Device({&backend});
}

const std::vector<Device>& devices() {
  static const std::vector<Device> all = find_devices();
  return all;
}

bool accepts(Strategy strategy, std::int64_t segment_length) {
  constexpr std::int64_t longest_small_segment = 4096;
  return strategy != Strategy::small_segment || segment_length <= longest_small_segment;
}

bool runs_long() { return environment("SEGFOLD_TEST_LONG") == "1"; }

}  // namespace segfold::test

namespace segfold {

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }
std::ostream& operator<<(std::ostream& out, Strategy strategy) { return out << name_of(strategy); }

}  // namespace segfold

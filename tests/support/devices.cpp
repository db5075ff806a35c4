#include "tests/support/devices.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <cstdlib>
#include <ostream>
#include <string_view>

#include "src/backend.hpp"
#include "src/cpu/backend.hpp"
#include "src/simulator/simulator.hpp"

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

std::vector<Device> devices_and_cpus_up_to(const std::vector<int>& vector_bytes) {
  std::vector<Device> all = devices();
  if (!all.front().is_cpu()) return all;
  for (const int bytes : vector_bytes) {
    if (cpu_up_to(bytes) != all.front()) all.push_back(cpu_up_to(bytes));
  }
  return all;
}

std::vector<Device> devices_for_lowering() {
  return runs_long() ? devices() : std::vector{devices().back()};
}

Device gpu() { return devices().back().is_cpu() ? tiny_card() : devices().back(); }

Device cpu_up_to(int vector_bytes) { return Device({&runtime::cpu::backend_up_to(vector_bytes)}); }

bool is_simulated(const Device& device) { return SEGFOLD_HAS_CUDA && device == tiny_card(); }

void under_several_schedules(const Device& device, const std::function<void()>& work) {
  for (const int number : {1, 2, 7}) {
    if (device.is_cpu()) {
      const tbb::global_control past_the_cores(tbb::global_control::max_allowed_parallelism,
                                               number);
      tbb::task_arena(number).execute(work);
    } else {
      if constexpr (SEGFOLD_HAS_CUDA) simulator::seed_schedule(number);
      work();
    }
  }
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

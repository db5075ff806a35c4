#include "codegen/target.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "ir/fail.hpp"

namespace segfold::codegen {
namespace {

struct Architecture {
  int number;
  int threads_per_multiprocessor;
  int shared_kib_per_multiprocessor;
  int shared_kib_per_block;
};

/// From the programming guide's table of compute capabilities.
constexpr Architecture architectures[] = {
    {75, 1024, 64, 64},    {80, 2048, 164, 163}, {86, 1536, 100, 99},   {87, 1536, 164, 163},
    {89, 1536, 100, 99},   {90, 2048, 228, 227}, {100, 2048, 228, 227}, {103, 2048, 228, 227},
    {110, 1536, 228, 227}, {120, 1536, 100, 99}, {121, 1536, 100, 99}};

struct Model {
  std::string_view short_name;
  std::string_view name;  // as the driver reports it, by which profiles find a card
  int architecture;
  int multiprocessors;
  int l2_mib;
};

/// From NVIDIA's data sheets.
constexpr Model models[] = {{"T4", "Tesla T4", 75, 40, 4},
                            {"A100", "NVIDIA A100", 80, 108, 40},
                            {"A10", "NVIDIA A10", 86, 72, 6},
                            {"A40", "NVIDIA A40", 86, 84, 6},
                            {"RTX-3090", "NVIDIA GeForce RTX 3090", 86, 82, 6},
                            {"L4", "NVIDIA L4", 89, 58, 48},
                            {"L40S", "NVIDIA L40S", 89, 142, 96},
                            {"RTX-4090", "NVIDIA GeForce RTX 4090", 89, 128, 72},
                            {"H100", "NVIDIA H100 80GB HBM3", 90, 132, 50},
                            {"H100-PCIe", "NVIDIA H100 PCIe", 90, 114, 50},
                            {"H200", "NVIDIA H200", 90, 132, 50},
                            {"B200", "NVIDIA B200", 100, 148, 126},
                            {"RTX-5090", "NVIDIA GeForce RTX 5090", 120, 170, 96}};

/// Far more than any card has, and few enough that sizes computed from it cannot overflow.
constexpr int max_multiprocessors = 4096;

Gpu describe(const Model& model) {
  constexpr int kib = 1024;
  const Architecture& limits =
      *std::ranges::find(architectures, model.architecture, &Architecture::number);
  return {.name = std::string(model.name),
          .architecture = model.architecture,
          .multiprocessors = model.multiprocessors,
          .threads_per_multiprocessor = limits.threads_per_multiprocessor,
          .shared_bytes_per_multiprocessor = limits.shared_kib_per_multiprocessor * kib,
          .shared_bytes_per_block = limits.shared_kib_per_block * kib,
          .l2_bytes = std::int64_t{model.l2_mib} << 20};
}

}  // namespace

Gpu gpu_model(std::string_view model) {
  std::vector<std::string_view> names;
  for (const Model& known : models) {
    if (known.short_name == model) return describe(known);
    names.push_back(known.short_name);
  }
  std::vector<int> numbers;
  for (const Architecture& architecture : architectures) {
    numbers.push_back(architecture.number);
    const std::string prefix = fmt::format("sm_{}:", architecture.number);
    if (!model.starts_with(prefix)) continue;
    int count = 0;
    const char* end = model.data() + model.size();
    if (std::from_chars(model.data() + prefix.size(), end, count).ptr == end && count > 0 &&
        count <= max_multiprocessors) {
      return describe({model, model, architecture.number, count, 0});
    }
  }
  fail(
      "compile_for: the GPU model \"{}\" is unknown. Choose from {}; give an architecture (sm_{}) "
      "and the card's number of multiprocessors, as in \"sm_86:72\"; or call compile on the card",
      model, fmt::join(names, ", "), fmt::join(numbers, ", sm_"));
}

}  // namespace segfold::codegen

#include "codegen/target.hpp"

#include <vector>

#include "ir/fail.hpp"

namespace segfold::codegen {

Gpu gpu_model(std::string_view model) {
  constexpr int kib = 1024;
  // From NVIDIA's data sheets, and the programming guide's table of compute capabilities.
  static const std::pair<std::string_view, Gpu> models[] = {
      {"A100", {"NVIDIA A100", 80, 108, 2048, 65536, 164 * kib, 163 * kib, 40 << 20}},
      {"L4", {"NVIDIA L4", 89, 58, 1536, 65536, 100 * kib, 99 * kib, 48 << 20}},
      {"L40S", {"NVIDIA L40S", 89, 142, 1536, 65536, 100 * kib, 99 * kib, 96 << 20}},
      {"H100", {}},
      {"H100-PCIe", {"NVIDIA H100 PCIe", 90, 114}},
      {"H200", {"NVIDIA H200"}},
      {"B200", {"NVIDIA B200", 100, 148, 2048, 65536, 228 * kib, 227 * kib, 126 << 20}},
  };
  std::vector<std::string_view> names;
  for (const auto& [name, gpu] : models) {
    if (name == model) return gpu;
    names.push_back(name);
  }
  fail("compile_for: the GPU model \"{}\" is unknown. Choose from {}, or call compile on the card",
       model, fmt::join(names, ", "));
}

}  // namespace segfold::codegen

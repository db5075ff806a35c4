#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

namespace segfold::codegen {

/// The defaults describe an H100 SXM.
struct Gpu {
  std::string name = "NVIDIA H100 80GB HBM3";
  int architecture = 90;  // sm_90
  int multiprocessors = 132;
  int threads_per_multiprocessor = 2048;
  int registers_per_multiprocessor = 65536;
  int shared_bytes_per_multiprocessor = 228 * 1024;
  int shared_bytes_per_block = 227 * 1024;  // with the opt-in
  std::int64_t l2_bytes = 50 << 20;
};

/// A card by its short name, such as "H100", or by its architecture and multiprocessors, such as
/// "sm_86:72". Throws `Error`, listing the names, on any other.
Gpu gpu_model(std::string_view model);

/// It has no thread count: work is cut by shape alone, so results do not depend on one.
struct Cpu {
  std::string name;
  int vector_bytes = 16;
  std::int64_t l2_bytes = 1 << 20;
};

using Target = std::variant<Gpu, Cpu>;

inline std::string name_of(const Target& target) {
  return std::visit([](const auto& device) { return device.name; }, target);
}

}  // namespace segfold::codegen

// What depends on the kind of processor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/target.hpp"

namespace segfold::runtime::cpu {

codegen::Cpu describe_processor();

/// The host compiler's options for kernels with vectors of this size.
std::vector<std::string> kernel_options(int vector_bytes);

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever the
/// host program has set. Switching is slow, so it happens only if the mode differs.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    if (differs()) set(default_mode);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (differs()) set(saved_);
  }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t default_mode = 0x1f80;
  static constexpr std::uint64_t status_bits = 0x3f;
  static std::uint64_t get() { return __builtin_ia32_stmxcsr(); }
  static void set(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t default_mode = 0;
  static constexpr std::uint64_t status_bits = 0;
  static std::uint64_t get() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "segfold runs on x86-64 and AArch64"
#endif

  bool differs() const { return (saved_ & ~status_bits) != default_mode; }

  std::uint64_t saved_ = get();
};

}  // namespace segfold::runtime::cpu

// The host program may round another way, flush subnormals or trap. No result may depend on that.
#pragma once

#include <cstdint>

namespace segfold::ir {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. Switching is
/// slow, so it happens only if the mode differs. Compilers move arithmetic across the switch, so
/// the work that it guards must be a call into another file.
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
  // MXCSR, and above it the control word of the x87 unit, which rounds `long double`.
  static constexpr std::uint64_t default_mode = 0x037f'0000'1f80;
  static constexpr std::uint64_t status_bits = 0x3f;
  static std::uint64_t get() {
    std::uint16_t control = 0;
    asm volatile("fnstcw %0" : "=m"(control));
    return std::uint64_t{control} << 32 | __builtin_ia32_stmxcsr();
  }
  static void set(std::uint64_t mode) {
    const auto control = static_cast<std::uint16_t>(mode >> 32);
    std::uint16_t status = 0;
    asm volatile("fnstsw %0" : "=m"(status));
    // Unmasking an exception whose flag is set would trap at the host's next x87 instruction.
    if ((status & ~control & status_bits) != 0) asm volatile("fnclex");
    asm volatile("fldcw %0" : : "m"(control));
    __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode));
  }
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

}  // namespace segfold::ir

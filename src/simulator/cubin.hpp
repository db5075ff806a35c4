// What a cubin says about one of its kernels.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace segfold::simulator {

struct KernelFacts {
  int registers = 0;
  /// The stack of one thread: spills, and arrays that are indexed at run time.
  int local_bytes = 0;
  int parameter_bytes = 0;
  /// From `__launch_bounds__`.
  int max_threads = 1024;
};

/// Nothing if the cubin has no such entry.
std::optional<KernelFacts> read_kernel_facts(std::string_view cubin, std::string_view entry);

/// The length of the cubin that starts here, or 0 if none does.
std::size_t cubin_size(const char* image);

}  // namespace segfold::simulator

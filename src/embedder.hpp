// For a language binding that is linked with the library.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace segfold::runtime {

/// Tools that came with the binding. They are tried after the system's.
struct BundledTools {
  std::vector<std::string> compilers;
  std::vector<std::string> nvrtcs;
};

/// Set it before the first call.
inline BundledTools& bundled_tools() {
  static auto& tools = *new BundledTools;
  return tools;
}

/// How many calls this thread has enqueued on a GPU that may raise an error at the next
/// synchronisation.
inline thread_local std::uint64_t calls_that_may_fault = 0;

}  // namespace segfold::runtime

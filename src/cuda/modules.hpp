// Modules, unloaded once no plan, graph or launch in flight can use them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "src/cuda/captures.hpp"
#include "src/kernel_table.hpp"

namespace segfold::cuda {

struct Module {
  CUmodule handle = nullptr;
  /// To load it again after a reset.
  std::string source;
};

class Modules {
 public:
  Modules(const Context& context, Captures& captures, runtime::GpuPlatform platform)
      : context_(context), captures_(captures), platform_(platform) {}

  /// Releasing a module does not call the driver: it waits for one of the two below.
  std::shared_ptr<const Module> load(const std::string& source, std::string_view action);
  /// Waits for the GPU and unloads the released modules, if enough have gathered to be worth it.
  void trim();
  /// The same for any number, and for those that were only kept for reuse.
  void release_idle();

 private:
  void unload_if_at_least(std::size_t count);

  const Context& context_;
  Captures& captures_;
  runtime::GpuPlatform platform_;

  std::mutex mutex_;  // never held across a driver call, since the driver's threads release modules
  std::vector<CUmodule> released_;
  runtime::KernelTable<const Module> table_;
};

}  // namespace segfold::cuda

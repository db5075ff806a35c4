#pragma once

#include "codegen/target.hpp"
#include "src/cuda/captures.hpp"
#include "src/cuda/fault_words.hpp"
#include "src/cuda/modules.hpp"
#include "src/cuda/pool.hpp"
#include "src/cuda/workspaces.hpp"

namespace segfold::cuda {

/// All that we hold in one life of a GPU's primary context. `cudaDeviceReset` ends that life and
/// frees it all. This object stays, since buffers, plans and graphs are released through it.
struct Resources {
  Resources(const Driver& driver, int ordinal, const codegen::Gpu& card,
            runtime::GpuPlatform platform)
      : card(card), context(driver, ordinal), modules(context, captures, platform) {}

  void release_idle() {
    workspaces.clear();
    pool.shrink_to(0);
    modules.release_idle();
  }

  const codegen::Gpu& card;
  const Context context;
  Captures captures{context};
  Pool pool{context, captures, [this] { workspaces.clear(); }};
  Workspaces workspaces{context, pool};
  FaultWords faults{context};
  Modules modules;
};

}  // namespace segfold::cuda

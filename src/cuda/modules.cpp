#include "src/cuda/modules.hpp"

#include "ir/stack_room.hpp"
#include "src/cache/cache.hpp"

namespace segfold::cuda {
namespace {

/// A stream of new programs waits for the GPU once in this many kernels.
constexpr std::size_t modules_per_wait = 32;

}  // namespace

std::shared_ptr<const Module> Modules::load(const std::string& source, std::string_view action) {
  return table_.get(runtime::digest({source}), [&] {
    const Driver& driver = context_.driver;
    const std::string image =
        module_image(runtime::compile_module(source, platform_, driver.line_info), source);
    CUmodule handle = nullptr;
    // The driver may run a whole compiler here.
    ir::with_stack_room([&] {
      const BlockingScope scope(context_);
      driver.check(driver.load_module(&handle, image.c_str()), action);
    });
    const auto release = [this](const Module* module) {
      const std::unique_ptr<const Module> owner(module);
      const std::lock_guard lock(mutex_);
      released_.push_back(module->handle);
    };
    return std::shared_ptr<const Module>(new Module{handle, source}, release);
  });
}

void Modules::trim() { unload_if_at_least(modules_per_wait); }

void Modules::release_idle() {
  table_.forget_recent();
  unload_if_at_least(1);
}

void Modules::unload_if_at_least(std::size_t count) {
  std::vector<CUmodule> unused;
  {
    const std::lock_guard lock(mutex_);
    if (released_.size() < count) return;
    unused.swap(released_);
  }
  const bool unloaded = tidy_up(context_, [&] {
    if (!captures_.try_synchronize()) return false;
    for (CUmodule module : unused) context_.driver.unload_module(module);
    return true;
  });
  if (unloaded) return;
  const std::lock_guard lock(mutex_);
  released_.insert(released_.end(), unused.begin(), unused.end());
}

}  // namespace segfold::cuda

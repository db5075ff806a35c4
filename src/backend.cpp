#include "src/backend.hpp"

#include <malloc.h>

#include <vector>

#include "segfold/cache.hpp"
#include "src/once_map.hpp"

namespace segfold::runtime {
namespace {

/// Guarded by `table_mutex`.
std::vector<Backend*>& kept() {
  static auto& backends = *new std::vector<Backend*>;
  return backends;
}

std::vector<Backend*> all_backends() {
  const std::lock_guard lock(table_mutex());
  return kept();
}

}  // namespace

Loaded::Loaded(const codegen::Executable& executable) {
  for (const ir::Size number : codegen::numbers_of(executable)) planned_.push_back(number.hint());
}

Backend& keep(std::unique_ptr<Backend> backend) {
  const std::lock_guard lock(table_mutex());
  return *kept().emplace_back(backend.release());
}

}  // namespace segfold::runtime

void segfold::release_idle_memory() {
  for (runtime::Backend* backend : runtime::all_backends()) backend->release_idle();
  // Otherwise glibc keeps freed blocks of up to 32 MiB, and what NVRTC used.
  malloc_trim(0);
}

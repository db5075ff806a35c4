// Scratch memory and counters. Each stream has its own, and so has each call in a captured graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "src/cuda/driver.hpp"
#include "src/cuda/pool.hpp"

namespace segfold::cuda {

struct Workspace {
  /// Held while a call enqueues its kernels, so that two threads' calls do not interleave.
  std::mutex mutex;
  std::shared_ptr<void> scratch;
  std::shared_ptr<void> counters;
  std::size_t scratch_bytes = 0;
  std::size_t counter_bytes = 0;
};

struct WorkspaceSize {
  std::size_t scratch_bytes = 0;
  std::size_t counter_bytes = 0;

  bool is_empty() const { return scratch_bytes + counter_bytes == 0; }
};

class Workspaces {
 public:
  Workspaces(const Context& context, Pool& pool);

  std::shared_ptr<Workspace> of_stream(std::uint64_t stream_id);
  /// Grows a stream's workspace, whose mutex the caller holds.
  void reserve(Workspace& workspace, WorkspaceSize size, CUstream stream);
  /// A new workspace, ready for any stream, of which a graph must be the last owner.
  std::shared_ptr<const Workspace> for_graph(WorkspaceSize size);
  /// Releases every stream's workspace, each as soon as no call is being enqueued with it.
  void clear();

 private:
  struct Entry {
    std::shared_ptr<Workspace> workspace;
    std::uint64_t used_at = 0;
  };

  void grow(Workspace& workspace, WorkspaceSize size, CUstream stream, Pool::Owner owner);

  const Context& context_;
  Pool& pool_;
  CUstream setup_stream_ = nullptr;  // zeroes a graph's counters outside the capture

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> streams_;
  std::uint64_t uses_ = 0;
};

}  // namespace segfold::cuda

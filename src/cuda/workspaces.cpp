#include "src/cuda/workspaces.hpp"

#include <algorithm>
#include <utility>

namespace segfold::cuda {
namespace {

/// Nothing tells us that a stream was destroyed, so past this many the stalest is forgotten.
/// An H100 runs at most 128 kernels at once.
constexpr std::size_t max_streams = 128;

}  // namespace

Workspaces::Workspaces(const Context& context, Pool& pool) : context_(context), pool_(pool) {
  const BlockingScope scope(context);
  context.driver.check(context.driver.create_stream(&setup_stream_, CU_STREAM_NON_BLOCKING),
                       "Device::cuda: creating a stream");
}

std::shared_ptr<Workspace> Workspaces::of_stream(std::uint64_t stream_id) {
  std::shared_ptr<Workspace> forgotten;  // released after the lock, since that may wait
  const std::lock_guard lock(mutex_);
  Entry& entry = streams_[stream_id];
  entry.used_at = ++uses_;
  if (!entry.workspace) entry.workspace = std::make_shared<Workspace>();
  if (streams_.size() > max_streams) {
    const auto stalest = std::ranges::min_element(
        streams_, {}, [](const auto& stream) { return stream.second.used_at; });
    forgotten = std::move(stalest->second.workspace);
    streams_.erase(stalest);
  }
  return entry.workspace;
}

void Workspaces::reserve(Workspace& workspace, WorkspaceSize size, CUstream stream) {
  grow(workspace, size, stream, Pool::Owner::host);
}

std::shared_ptr<const Workspace> Workspaces::for_graph(WorkspaceSize size) {
  const Driver& driver = context_.driver;
  const BlockingScope scope(context_);
  auto workspace = std::make_shared<Workspace>();
  grow(*workspace, size, setup_stream_, Pool::Owner::graph);
  driver.check(driver.synchronize_stream(setup_stream_), "zeroing a graph's counters");
  return workspace;
}

void Workspaces::clear() {
  std::unordered_map<std::uint64_t, Entry> forgotten;
  const std::lock_guard lock(mutex_);
  forgotten.swap(streams_);
}

void Workspaces::grow(Workspace& workspace, WorkspaceSize size, CUstream stream,
                      Pool::Owner owner) {
  if (workspace.scratch_bytes < size.scratch_bytes) {
    workspace.scratch_bytes = 0;
    workspace.scratch.reset();  // first, so that the card need not hold both
    workspace.scratch = pool_.allocate(size.scratch_bytes, owner);
    workspace.scratch_bytes = size.scratch_bytes;
  }
  if (workspace.counter_bytes < size.counter_bytes) {
    auto counters = pool_.allocate(size.counter_bytes, owner);
    context_.driver.check(
        context_.driver.fill(device_address(counters.get()), 0, size.counter_bytes, stream),
        "zeroing counters");
    workspace.counters = std::move(counters);
    workspace.counter_bytes = size.counter_bytes;
  }
}

}  // namespace segfold::cuda

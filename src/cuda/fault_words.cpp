#include "src/cuda/fault_words.hpp"

#include <algorithm>
#include <memory>

namespace segfold::cuda {
namespace {

/// Nothing tells us that a stream was destroyed, so past this many a new one takes the pair of the
/// stalest. That keeps the table at 256 KiB.
constexpr std::size_t stream_pairs = 8191;
constexpr std::size_t graph_pair = stream_pairs;

}  // namespace

FaultWords::FaultWords(const Context& context) {
  const Driver& driver = context.driver;
  const BlockingScope scope(context);
  void* memory = nullptr;
  driver.check(
      driver.allocate_host(&memory, (graph_pair + 1) * sizeof(Pair), CU_MEMHOSTALLOC_DEVICEMAP),
      "Device::cuda: allocating mapped memory");
  host_ = static_cast<Pair*>(memory);
  std::uninitialized_fill_n(host_, graph_pair + 1, Pair{});
  driver.check(driver.mapped_address(&device_, memory, 0), "Device::cuda: mapping memory");
}

std::size_t FaultWords::pair_of(std::uint64_t stream_id) {
  const std::lock_guard lock(mutex_);
  Entry& entry = streams_.try_emplace(stream_id, Entry{streams_.size()}).first->second;
  entry.used_at = ++uses_;
  if (streams_.size() > stream_pairs) {
    const auto stalest = std::ranges::min_element(
        streams_, {}, [](const auto& stream) { return stream.second.used_at; });
    entry.pair = stalest->second.pair;
    streams_.erase(stalest);
  }
  return entry.pair;
}

CUdeviceptr FaultWords::of_stream(std::uint64_t stream_id) {
  return device_ + pair_of(stream_id) * sizeof(Pair);
}

CUdeviceptr FaultWords::of_graphs() const { return device_ + graph_pair * sizeof(Pair); }

void FaultWords::raise_pending(std::uint64_t stream_id) {
  const auto own = host_[pair_of(stream_id)].take();
  const auto of_graphs = host_[graph_pair].take();
  runtime::raise(own ? own : of_graphs);
}

}  // namespace segfold::cuda

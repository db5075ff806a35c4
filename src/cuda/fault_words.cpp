#include "src/cuda/fault_words.hpp"

#include <algorithm>
#include <atomic>
#include <memory>

#include "src/backend.hpp"

namespace segfold::cuda {
namespace {

/// Nothing tells us that a stream was destroyed, so past this many a new one takes the pair of the
/// stalest. That keeps the table at 64 KiB.
constexpr std::size_t stream_pairs = 8191;
constexpr std::size_t graph_pair = stream_pairs;

std::uint32_t take(std::uint32_t& word) { return std::atomic_ref(word).exchange(0); }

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
  Pair& stream = host_[pair_of(stream_id)];
  Pair& graphs = host_[graph_pair];
  raise_faults(take(stream.index) | take(graphs.index), take(stream.key) | take(graphs.key));
}

}  // namespace segfold::cuda

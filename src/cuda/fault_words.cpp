#include "src/cuda/fault_words.hpp"

#include <atomic>
#include <memory>

#include "src/backend.hpp"

namespace segfold::cuda {
namespace {

/// Stream ids count up, so streams share a pair only if made this many apart. That keeps the table
/// at 64 KiB, with no need to know when a stream ends.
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

CUdeviceptr FaultWords::of_stream(std::uint64_t stream_id) const {
  return device_ + stream_id % stream_pairs * sizeof(Pair);
}

CUdeviceptr FaultWords::of_graphs() const { return device_ + graph_pair * sizeof(Pair); }

void FaultWords::raise_pending(std::uint64_t stream_id) {
  Pair& stream = host_[stream_id % stream_pairs];
  Pair& graphs = host_[graph_pair];
  raise_faults(take(stream.index) | take(graphs.index), take(stream.key) | take(graphs.key));
}

}  // namespace segfold::cuda

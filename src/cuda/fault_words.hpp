// The records in which kernels report a fault, in mapped host memory.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "src/cuda/driver.hpp"
#include "src/fault_records.hpp"

namespace segfold::cuda {

class FaultWords {
 public:
  explicit FaultWords(const Context& context);

  CUdeviceptr of_stream(std::uint64_t stream_id);
  /// A graph may be replayed on any stream, so any stream's synchronisation reports these.
  CUdeviceptr of_graphs() const;
  /// Clears the stream's records and the graphs', and throws if any was set.
  void raise_pending(std::uint64_t stream_id);

 private:
  using Pair = runtime::FaultRecords;

  struct Entry {
    std::size_t pair = 0;
    std::uint64_t used_at = 0;
  };

  std::size_t pair_of(std::uint64_t stream_id);

  Pair* host_ = nullptr;
  CUdeviceptr device_ = 0;

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> streams_;
  std::uint64_t uses_ = 0;
};

}  // namespace segfold::cuda

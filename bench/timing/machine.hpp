// Timing on the device under test, and its ceiling.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "bench/peers/peer.hpp"
#include "bench/suite/data.hpp"
#include "bench/timing/race.hpp"

namespace segfold::bench {

class Machine {
 public:
  explicit Machine(const dynamic::Device& device);

  const dynamic::Device& device() const { return device_; }
  bool is_gpu() const { return is_gpu_; }

  /// By device events on a GPU.
  Timer timer(std::function<void()> call) const;
  /// Overwrites the start of a block, on the device, with bytes that are no case's answer.
  void poison(const Block& block, std::int64_t bytes) const;
  /// The best plain kernel that moves these bytes, until the next call. It may write to
  /// `destination`.
  Variant ceiling(std::int64_t read_bytes, std::int64_t written_bytes, const Block& destination,
                  double budget);

 private:
  dynamic::Device device_;
  bool is_gpu_;
  std::unique_ptr<Block> source_;
  std::map<std::pair<long, long>, std::size_t> best_streams_;
};

}  // namespace segfold::bench

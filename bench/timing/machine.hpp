// Timing on the device under test, and its ceiling.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "bench/peers/peer.hpp"
#include "bench/suite/data.hpp"

namespace segfold::bench {

/// Gives the seconds that this many calls in a row take.
using Timer = std::function<double(int calls)>;

struct Timing {
  double seconds = 0;  // of one call: the median
  int samples = 0;
};

/// Repeats something that has run once, in `first` seconds, for about `budget` seconds. A long run
/// gets fewer repeats, and so does one that is clearly slower than `rival`.
Timing repeat(const Timer& timer, double first, double budget, double rival);

/// Waits until the idle threads of a process have stopped spinning. 0 is this process.
void settle(pid_t process = 0);

class Machine {
 public:
  explicit Machine(const dynamic::Device& device);

  const dynamic::Device& device() const { return device_; }
  bool is_gpu() const { return is_gpu_; }

  /// By device events on a GPU.
  Timer timer(std::function<void()> call) const;
  /// Overwrites the start of a block, on the device, with bytes that are no case's answer.
  void poison(const Block& block, std::int64_t bytes) const;
  /// The time of the best plain kernel that moves these bytes. It may write to `destination`.
  std::pair<std::string, Timing> ceiling(std::int64_t read_bytes, std::int64_t written_bytes,
                                         const Block& destination, double budget);

 private:
  dynamic::Device device_;
  bool is_gpu_;
  std::unique_ptr<Block> source_;
  std::map<std::pair<long, long>, std::string> best_streams_;
};

}  // namespace segfold::bench

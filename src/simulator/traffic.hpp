// Counts instructions, sectors and bank conflicts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "src/simulator/ordering.hpp"
#include "src/simulator/simulator.hpp"

namespace segfold::simulator {

/// The accesses that the lanes of a warp make in one instruction.
struct Request {
  Lanes addresses;
  Mask lanes;
  int bytes;
};

class TrafficCounter {
 public:
  /// `so_far` includes them, and is of the same warp.
  void add_instructions(std::int64_t count, std::int64_t so_far) {
    total_.warp_instructions += count;
    total_.busiest_warp = std::max(total_.busiest_warp, so_far);
  }
  void add_shared(const Request& request);
  void add_global(const Request& request, bool writes);
  /// A load through the L1 cache of the block in `slot`.
  void add_cached(const Request& request, int slot) { add(request, false, in_l1_[slot]); }
  void end_block(int slot) { in_l1_[slot].clear(); }
  void end_launch();
  const Traffic& total() const { return total_; }

 private:
  using Sectors = std::unordered_set<std::uint64_t>;

  void add(const Request& request, bool writes, Sectors& fetched);

  Traffic total_;
  std::array<Sectors, slots> in_l1_;
  /// For each sector, a bit for each byte read, then a bit for each byte written.
  std::unordered_map<std::uint64_t, std::uint64_t> bytes_used_;
};

}  // namespace segfold::simulator

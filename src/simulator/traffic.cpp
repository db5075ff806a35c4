#include "src/simulator/traffic.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace segfold::simulator {
namespace {

constexpr int sector_bytes = 32;
constexpr int banks = 32;
constexpr int bank_bytes = 4;

}  // namespace

void TrafficCounter::add_global(const Request& request, bool writes) {
  Sectors own;
  add(request, writes, own);
}

void TrafficCounter::add(const Request& request, bool writes, Sectors& fetched) {
  for_lanes(request.lanes, [&](int lane) {
    const std::uint64_t address = request.addresses[lane];
    const std::uint64_t first_bit = address % sector_bytes + (writes ? sector_bytes : 0);
    bytes_used_[address / sector_bytes] |= ((std::uint64_t{1} << request.bytes) - 1) << first_bit;
    if (fetched.insert(address / sector_bytes).second) ++total_.sectors_touched;
  });
}

void TrafficCounter::end_launch() {
  for (const auto& [sector, bytes] : bytes_used_) {
    total_.bytes_needed += std::popcount(bytes);
    total_.sectors_needed +=
        (static_cast<std::uint32_t>(bytes) != 0) + (bytes >> sector_bytes != 0);
  }
  bytes_used_.clear();
}

/// A pass serves 128 bytes, so wide accesses go by half or quarter warps.
void TrafficCounter::add_shared(const Request& request) {
  const int lanes_per_pass = banks * bank_bytes / std::max(request.bytes, bank_bytes);
  for (int first = 0; first < warp_size; first += lanes_per_pass) {
    std::set<std::uint64_t> words;
    for_lanes(request.lanes & all_lanes >> (warp_size - lanes_per_pass) << first, [&](int lane) {
      for (int byte = 0; byte < request.bytes; byte += bank_bytes) {
        words.insert((request.addresses[lane] + byte) / bank_bytes);
      }
    });
    if (words.empty()) continue;
    std::array<int, banks> depth{};
    for (const std::uint64_t word : words) ++depth[word % banks];
    const int passes = std::ranges::max(depth);
    total_.shared_passes += passes;
    total_.bank_conflicts += passes - 1;
  }
}

}  // namespace segfold::simulator

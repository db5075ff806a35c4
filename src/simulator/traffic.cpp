#include "src/simulator/traffic.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "src/simulator/ordering.hpp"

namespace segfold::simulator {
namespace {

using sf::simulated::Space;

constexpr int sector_bytes = 32;
constexpr int banks = 32;
constexpr int bank_bytes = 4;

}  // namespace

void TrafficCounter::record(const Access& access, int line) {
  Lane& lane = lanes_[access.thread];
  const Site site{line, access.space, access.writes, access.bytes};
  requests_[{access.thread / warp_size, lane.meeting, site, lane.accesses[site]++}].push_back(
      access);
  if (access.space == Space::shared) return;
  const std::uint64_t first_bit =
      access.address % sector_bytes + (access.writes ? sector_bytes : 0);
  bytes_used_[access.address / sector_bytes] |= ((std::uint64_t{1} << access.bytes) - 1)
                                                << first_bit;
}

void TrafficCounter::converge(int warp, std::uint32_t mask) {
  // Groups of lanes that meet separately still run in step, so only whole warps start afresh.
  if (mask != ~0U) return;
  ++meetings_;
  for (int lane = 0; lane < warp_size; ++lane) lanes_[warp * warp_size + lane] = {meetings_, {}};
}

void TrafficCounter::end_block() {
  std::set<std::uint64_t> in_l1;
  for (const auto& [key, request] : requests_) {
    const Space space = request.front().space;
    if (space == Space::shared) {
      count_banks(request);
      continue;
    }
    std::set<std::uint64_t> own;
    auto& sectors = space == Space::cached ? in_l1 : own;
    for (const Access& access : request) {
      if (sectors.insert(access.address / sector_bytes).second) ++total_.sectors_touched;
    }
  }
  requests_.clear();
  lanes_.clear();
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
void TrafficCounter::count_banks(const std::vector<Access>& request) {
  const int lanes_per_pass = banks * bank_bytes / std::max(request.front().bytes, bank_bytes);
  std::map<int, std::set<std::uint64_t>> words_of_group;
  for (const Access& access : request) {
    for (int byte = 0; byte < access.bytes; byte += bank_bytes) {
      words_of_group[access.thread / lanes_per_pass].insert((access.address + byte) / bank_bytes);
    }
  }
  for (const auto& [group, words] : words_of_group) {
    std::array<int, banks> depth{};
    for (const std::uint64_t word : words) ++depth[word % banks];
    const int passes = std::ranges::max(depth);
    total_.shared_passes += passes;
    total_.bank_conflicts += passes - 1;
  }
}

}  // namespace segfold::simulator

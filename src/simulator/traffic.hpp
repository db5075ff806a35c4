// Counts sectors and bank conflicts.
//
// Fibers do not run in step, so requests are rebuilt: the n-th access that each lane of a warp
// makes from one line, since the warp last met, belongs to the same request.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "src/simulator/kernels/machine.hpp"
#include "src/simulator/simulator.hpp"

namespace segfold::simulator {

class TrafficCounter {
 public:
  struct Access {
    sf::simulated::Space space;
    bool writes;
    std::uint64_t address;
    int bytes;
    int thread;
  };

  void record(const Access& access, int line);
  /// The lanes of the mask have met, so their next accesses start new requests.
  void converge(int warp, std::uint32_t mask);
  void end_block();
  void end_launch();
  const Traffic& total() const { return total_; }

 private:
  /// A line, with the kind and size of access, which tell apart the instances of a template.
  using Site = std::tuple<int, sf::simulated::Space, bool, int>;
  struct Lane {
    std::int64_t meeting = 0;
    std::map<Site, int> accesses;
  };

  void count_banks(const std::vector<Access>& request);

  Traffic total_;
  std::int64_t meetings_ = 0;
  std::map<int, Lane> lanes_;
  /// By warp, meeting, site and count.
  std::map<std::tuple<int, std::int64_t, Site, int>, std::vector<Access>> requests_;
  /// For each sector, a bit for each byte read, then a bit for each byte written.
  std::unordered_map<std::uint64_t, std::uint64_t> bytes_used_;
};

}  // namespace segfold::simulator

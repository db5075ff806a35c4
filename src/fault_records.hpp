#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "codegen/common/kernels/faults.hpp"
#include "ir/faults.hpp"

namespace segfold::runtime {

/// What `slot::faults` points to.
struct FaultRecords {
  std::array<sf::FaultRecord, 2> records{};

  /// Clears them, and returns the one that says most. A kernel may be filling one in meanwhile.
  std::optional<sf::FaultRecord> take() {
    std::optional<sf::FaultRecord> found;
    for (sf::FaultRecord& record : records) {
      if (std::atomic_ref(record.site).load() == 0) continue;
      const sf::u32 site = std::atomic_ref(record.site).exchange(0);
      if (site != 0) found = {0, site, std::atomic_ref(record.culprit).load()};
      std::atomic_ref(record.claims).store(0);
    }
    return found;
  }
};

inline void raise(const std::optional<sf::FaultRecord>& fault) {
  if (fault) ir::raise_fault(ir::FaultSite::from_bits(fault->site), fault->culprit);
}

}  // namespace segfold::runtime

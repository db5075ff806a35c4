// Gets a sweep past a contender that takes too long or leaves the GPU unusable.
//
// Only ending the process stops a kernel or clears a fault. So the contender is noted in the
// results file, the process ends, and the one that resumes from that file does not run it again.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "bench/sweep/results.hpp"

namespace segfold::bench {

class Watchdog {
 public:
  /// With a `limit` of 0 seconds it never ends the process. `children` are ended with it.
  Watchdog(double limit, std::filesystem::path results, Metadata earlier,
           std::vector<pid_t> children);

  /// What became of this contender, if an earlier process abandoned it.
  std::optional<Measurement> abandoned(const std::string& item, Measurement contender) const;
  /// Abandons the contender unless the result is destroyed within the limit.
  [[nodiscard]] std::jthread watch(const std::string& item, const Measurement& contender) const;
  /// Returns only if there is no limit.
  void abandon(const std::string& item, const Measurement& contender,
               const std::string& reason) const;

 private:
  double limit_;
  std::filesystem::path results_;
  Metadata earlier_;
  std::vector<pid_t> children_;
};

}  // namespace segfold::bench

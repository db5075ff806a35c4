// Timing contenders against each other, on a machine whose speed drifts.
#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace segfold::bench {

/// Gives the seconds that this many calls in a row take.
using Timer = std::function<double(int calls)>;

/// The library whose threads do the work. One pool's must be idle before the next one's start.
struct Pool {
  std::string name = {};
  pid_t process = 0;  // if it is not this one

  bool operator==(const Pool&) const = default;
};

struct Runner {
  Timer timer;
  Pool pool = {};
};

struct Timing {
  double seconds = 0;  // of one call
  int samples = 0;
};

double median(std::vector<double> values);

/// Runners that have all run before take turns, for up to `budget` seconds. The first one's time is
/// its median. Each of the others is set against the first in every round, so that drift cancels,
/// and stops once the median of those ratios is settled.
std::vector<Timing> race(std::span<const Runner> runners, double budget);

/// Waits until a pool's idle threads have stopped spinning.
void settle(const Pool& pool);

}  // namespace segfold::bench

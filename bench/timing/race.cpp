#include "bench/timing/race.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

namespace segfold::bench {
namespace {

constexpr double shortest_sample = 5e-4;  // beside this, reading the clock is nothing
constexpr double long_sample = 0.05;      // and beside this, waking up is
/// Threads that have slept take this long to spread over the cores.
constexpr double waking_time = 3e-3;
constexpr std::size_t fewest_rounds = 3;

class Track {
 public:
  explicit Track(const Runner& runner) : runner_(&runner) {}

  const Pool& pool() const { return runner_->pool; }
  std::size_t rounds() const { return logs_.size(); }
  double typical() const { return std::exp(median(logs_)); }

  /// The seconds of one call.
  double sample(bool asleep) {
    for (double awake = 0; asleep && awake < waking_time && last_ < long_sample;) {
      awake += run();
      if (last_ >= long_sample) return last_ / calls_;
    }
    while (run() < shortest_sample) calls_ *= 2;
    return last_ / calls_;
  }

  void record(double ratio) { logs_.push_back(std::log(ratio)); }

  /// A near tie must be known to about 1%, and a wide gap less closely.
  bool is_settled() const {
    if (rounds() == 0) return false;
    const double gap = std::abs(median(logs_));
    if (rounds() < fewest_rounds) return last_ > long_sample && gap > 1;
    const auto [least, most] = std::minmax_element(logs_.begin(), logs_.end());
    // Without a second look, a few samples that agree by chance would end a close race.
    if (gap < 1 && rounds() < 3 * fewest_rounds) return false;
    return (*most - *least) / static_cast<double>(rounds()) < 0.01 + gap / 8;
  }

 private:
  double run() { return last_ = runner_->timer(calls_); }

  const Runner* runner_;
  int calls_ = 1;
  double last_ = 0;
  std::vector<double> logs_;
};

bool has_busy_thread(pid_t process) {
  std::error_code gone;
  const std::string tasks = "/proc/" + std::to_string(process) + "/task";
  for (const auto& task : std::filesystem::directory_iterator(tasks, gone)) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    if (status.find(") R ") != std::string::npos) return true;
  }
  return false;
}

}  // namespace

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<Timing> race(std::span<const Runner> runners, double budget) {
  if (runners.empty()) return {};
  std::vector<Track> tracks(runners.begin(), runners.end());
  const Pool* awake = nullptr;
  const auto turn = [&](Track& track) {
    const bool asleep = awake == nullptr || *awake != track.pool();
    if (asleep && awake != nullptr) settle(*awake);
    awake = &track.pool();
    return track.sample(asleep);
  };

  Track& first = tracks.front();
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(budget);
  for (bool open = true; open;) {
    const double pace = turn(first);
    first.record(pace);
    open = tracks.size() == 1;
    for (Track& track : std::span(tracks).subspan(1)) {
      if (!track.is_settled()) track.record(turn(track) / pace);
      open |= !track.is_settled();
    }
    open = first.rounds() < fewest_rounds || (open && std::chrono::steady_clock::now() < end);
  }
  settle(*awake);

  std::vector<Timing> timings;
  for (const Track& track : tracks) {
    const double unit = &track == &first ? 1 : first.typical();
    timings.push_back({unit * track.typical(), static_cast<int>(track.rounds())});
  }
  return timings;
}

void settle(const Pool& pool) {
  constexpr std::chrono::microseconds pause(200);
  constexpr int most_looks = 500;
  const pid_t process = pool.process != 0 ? pool.process : getpid();
  for (int look = 0; look < most_looks && has_busy_thread(process); ++look)
    std::this_thread::sleep_for(pause);
}

}  // namespace segfold::bench

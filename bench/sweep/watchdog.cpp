#include "bench/sweep/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <fstream>
#include <iostream>
#include <mutex>

#include "bench/sweep/sweep.hpp"

namespace segfold::bench {
namespace {

constexpr std::string_view overran = "one call took over";

std::string note_key(const std::string& item, const Measurement& contender) {
  return fmt::format("abandoned {} {} ({})", item, contender.contender, contender.detail);
}

}  // namespace

Watchdog::Watchdog(double limit, std::filesystem::path results, Metadata earlier,
                   std::vector<pid_t> children)
    : limit_(limit),
      results_(std::move(results)),
      earlier_(std::move(earlier)),
      children_(std::move(children)) {}

std::optional<Measurement> Watchdog::abandoned(const std::string& item,
                                               Measurement contender) const {
  const auto note =
      std::ranges::find(earlier_, note_key(item, contender), &Metadata::value_type::first);
  if (note == earlier_.end()) return {};
  const bool may_be_slow = contender.role != role::selector;
  contender.status = may_be_slow && note->second.starts_with(overran) ? "too-slow" : "failed";
  contender.detail += ": " + note->second;
  return contender;
}

std::jthread Watchdog::watch(const std::string& item, const Measurement& contender) const {
  if (limit_ == 0) return {};
  return std::jthread([=, this](const std::stop_token& finished) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    if (!std::condition_variable_any().wait_for(lock, finished,
                                                std::chrono::duration<double>(limit_),
                                                [&] { return finished.stop_requested(); })) {
      abandon(item, contender, fmt::format("{} {} s", overran, limit_));
    }
  });
}

void Watchdog::abandon(const std::string& item, const Measurement& contender,
                       const std::string& reason) const {
  if (limit_ == 0) return;
  const Metadata note = {{note_key(item, contender), reason}};
  std::ofstream file(results_, std::ios::app);
  write_metadata(file, note);
  const bool noted = file.flush().good();
  write_metadata(std::cout, note);
  std::cout << (noted ? "Run the command again to go on." : "Cannot write " + results_.string())
            << std::endl;
  for (const pid_t child : children_) kill(child, SIGKILL);
  std::_Exit(noted ? unfinished : 2);
}

}  // namespace segfold::bench

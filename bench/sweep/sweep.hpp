#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace segfold::bench {

/// The command line. An empty filter lets everything through.
struct Settings {
  std::string command;
  std::string device = "best";
  std::vector<std::string> families;
  std::vector<std::string> operators;
  std::string pattern;
  std::vector<int> sizes;
  int sample = 0;
  std::uint64_t seed = 0;
  std::vector<std::string> strategies;
  std::vector<std::string> interfaces = {"typed", "runtime"};
  std::vector<std::string> peers;
  std::filesystem::path python;
  double budget = 1;
  std::filesystem::path output;
  bool resume = false;
  double time_limit = 0;
  double call_limit = 0;
  bool list = false;
  bool list_peers = false;
  bool compile_only = false;
};

/// The exit status of a part that ran out of time.
inline constexpr int unfinished = 3;

/// Gives 0, `unfinished`, or 1 if segfold was wrong or failed.
int sweep(const Settings& settings);

}  // namespace segfold::bench

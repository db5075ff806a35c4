#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <regex>

#include "bench/sweep/contenders.hpp"
#include "bench/sweep/report.hpp"
#include "bench/sweep/sweep.hpp"

namespace {

using namespace segfold::bench;

/// As a shell would read it back.
std::string command_line(int count, char** words) {
  std::string command = "segfold-sweep";
  for (const std::string word : std::span(words + 1, count - 1)) {
    const bool plain =
        !word.empty() && word.find_first_of(" \t\n\"'\\$`|&;<>()*?[]{}#~!^") == std::string::npos;
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    command += " " + (plain ? word : quoted + "'");
  }
  return command;
}

void add_options(CLI::App& app, Settings& settings) {
  const auto add_list = [&](const std::string& flag, std::vector<std::string>& values,
                            const auto& allowed, const std::string& help) {
    const std::vector<std::string> names(std::begin(allowed), std::end(allowed));
    return app.add_option(flag, values, help)->delimiter(',')->check(CLI::IsMember(names));
  };
  settings.strategies = {"selector", "published"};
  for (const Forced& forced : forced_choices()) settings.strategies.push_back(forced.name);
  std::vector<std::string> peers = peer_names();
  peers.emplace_back("none");

  app.add_option("-d,--device", settings.device, "Default: the best")
      ->check(CLI::IsMember({"best", "cpu", "cuda", "sim"}));
  add_list("-f,--families", settings.families, family_names, "Default: all");
  add_list("--operators", settings.operators, operator_names, "Default: all");
  app.add_option("-m,--match", settings.pattern,
                 "Only cases whose name has this regular expression in it");
  app.add_option("-n,--sizes", settings.sizes,
                 "About 2^N elements, in place of each family's own sizes")
      ->delimiter(',')
      ->check(CLI::Range(min_size, max_size));
  app.add_option(
         "--sample", settings.sample,
         "Only this many cases of each family, spread over it. A larger sample has them too")
      ->check(CLI::PositiveNumber);
  app.add_option("--seed", settings.seed, "Draw fresh shapes between the listed ones");
  add_list("-s,--strategies", settings.strategies, settings.strategies, "Default: all");
  add_list("-i,--interfaces", settings.interfaces, settings.interfaces, "Default: both");
  add_list("-p,--peers", settings.peers, peers, "Default: all that are installed");
  settings.python = SEGFOLD_BENCH_PYTHON;
  if (!std::filesystem::exists(settings.python)) settings.python.clear();
  app.add_option("--python", settings.python, "An interpreter with NumPy and PyTorch");
  app.add_option("--seconds", settings.budget, "The most time to spend on settling a close case")
      ->check(CLI::Range(0.0, 60.0))
      ->capture_default_str();
  CLI::Option* output =
      app.add_option("-o,--output", settings.output, "A CSV file, written case by case");
  CLI::Option* resume = app.add_flag("--resume", settings.resume,
                                     "Skip the cases that the CSV file has, and add to it")
                            ->needs(output);
  app.add_option(
         "--time-limit", settings.time_limit,
         fmt::format("Take the families in turn, start no case after this many seconds, and "
                     "exit with {} if some are left",
                     unfinished))
      ->check(CLI::PositiveNumber);
  app.add_option(
         "--call-limit", settings.call_limit,
         fmt::format("If a contender's first call takes this many seconds or leaves the GPU "
                     "unusable, note that and exit with {}. Resuming leaves it out",
                     unfinished))
      ->check(CLI::Range(1e-3, 3600.0))
      ->needs(resume);
  app.add_flag("--list-peers", settings.list_peers,
               "Only start the peers, and give their versions");
  app.add_flag("--list", settings.list, "Only name the cases");
  app.add_flag("--compile-only", settings.compile_only, "Only put the kernels into the cache");
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  settings.command = command_line(argc, argv);
  CLI::App app("Checks and times segfold and its peers over a suite of shapes.", "segfold-sweep");
  add_options(app, settings);
  std::string summarized;
  app.add_option("--summarize", summarized,
                 "Only print the scores and missed targets of a CSV file")
      ->check(CLI::ExistingFile);
  CLI11_PARSE(app, argc, argv);

  try {
    if (summarized.empty()) return sweep(settings);
    const Results results = read_results(summarized);
    if (results.cases.empty()) throw segfold::Error(summarized + " has no results, only a header");
    fmt::print("{}", summary(results, true));
    return 0;
  } catch (const std::regex_error& error) {
    fmt::print(stderr, "segfold-sweep: --match {} is not a regular expression: {}\n",
               settings.pattern, error.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "segfold-sweep: {}\n", error.what());
  }
  return 2;
}

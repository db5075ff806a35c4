#include "bench/sweep/sweep.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>
#include <sys/utsname.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <numbers>
#include <regex>
#include <set>

#include "bench/sweep/referee.hpp"
#include "bench/sweep/report.hpp"

namespace segfold::bench {

extern const char* const commit;  // written by commit.cmake

namespace {

dynamic::Device device_named(const std::string& name) {
  return name == "cpu"    ? dynamic::Device::cpu()
         : name == "cuda" ? dynamic::Device::cuda()
         : name == "sim"  ? dynamic::Device::simulator()
                          : dynamic::Device::best();
}

/// Steps of the golden ratio, around a family's list, leave even gaps however many are taken.
void keep_sample(std::vector<Case>& cases, std::size_t per_family) {
  std::map<std::string, std::vector<std::string>> families;
  for (const Case& item : cases) families[item.family].push_back(item.name);
  std::set<std::string> kept;
  for (const auto& [family, names] : families) {
    const std::size_t wanted = kept.size() + std::min(per_family, names.size());
    for (double at = 0; kept.size() < wanted; at = std::fmod(at + std::numbers::phi, 1)) {
      kept.insert(names[static_cast<std::size_t>(at * static_cast<double>(names.size()))]);
    }
  }
  std::erase_if(cases, [&](const Case& item) { return !kept.contains(item.name); });
}

std::vector<Case> selected_cases(const Settings& settings, const Machine& machine) {
  const auto passes = [](const std::vector<std::string>& filter, std::string_view name) {
    return filter.empty() || std::count(filter.begin(), filter.end(), name) > 0;
  };
  const std::regex pattern(settings.pattern);
  std::vector<Case> cases = suite({settings.sizes, settings.seed, !machine.is_gpu()});
  std::erase_if(cases, [&](const Case& item) {
    return !passes(settings.families, item.family) ||
           !passes(settings.operators, name_of(item.op)) || !std::regex_search(item.name, pattern);
  });
  if (cases.empty()) throw Error("no case passes these filters; --list alone shows every case");
  if (settings.sample > 0) keep_sample(cases, settings.sample);
  return cases;
}

/// Takes the families in turn, so that even a short part visits them all.
void interleave(std::vector<Case>& cases) {
  std::map<std::string, int> seen;
  std::multimap<int, Case> by_turn;
  for (Case& item : cases) {
    const int turn = seen[item.family]++;
    by_turn.emplace(turn, std::move(item));
  }
  cases.clear();
  for (auto& [turn, item] : by_turn) cases.push_back(std::move(item));
}

Metadata describe_run(const Settings& settings, const Machine& machine, const Contest& contest) {
  utsname system{};
  uname(&system);
  const bool on_cpu = machine.device().is_cpu();
  Metadata metadata = {
      {"device", on_cpu             ? "cpu"
                 : machine.is_gpu() ? "cuda"
                                    : "simulator, whose times mean nothing"},
      {"hardware", machine.device().name()},
      {"host", fmt::format("{} threads, {} {} {}", tbb::info::default_concurrency(), system.sysname,
                           system.release, system.machine)},
      {"segfold",
       fmt::format("{}, commit {}, built by {}", SEGFOLD_VERSION, commit, SEGFOLD_COMPILER)}};
#if SEGFOLD_HAS_CUDA
  if (machine.is_gpu()) metadata.emplace_back("cuda", cuda_version());
#endif
  for (const Peer& peer : contest.peers) metadata.emplace_back(peer.name, peer.version);
  if (!machine.is_gpu()) {
    metadata.emplace_back("note",
                          "above 2^20 elements Black-Scholes runs up to 64 times smaller; its case "
                          "names give the shapes");
  }
  metadata.emplace_back("date", fmt::format("{:%F %R} UTC", fmt::gmtime(std::time(nullptr))));
  metadata.emplace_back("command", settings.command);
  return metadata;
}

/// What there is to resume from, if anything.
Results earlier_results(const Settings& settings, const Metadata& metadata) {
  if (!settings.resume || !std::filesystem::exists(settings.output)) return {};
  Results earlier = read_results(settings.output);
  const auto& hardware = metadata[1];
  if (std::ranges::count(earlier.metadata, hardware) == 0) {
    throw Error(fmt::format("{} was not measured on {}; name another --output",
                            settings.output.string(), hardware.second));
  }
  if (!std::ranges::equal(earlier.header, columns)) {
    throw Error(fmt::format("the columns of {} have been changed, so no row can be added to it",
                            settings.output.string()));
  }
  return earlier;
}

std::ofstream open_results(const Settings& settings, const Metadata& metadata, bool continues) {
  std::ofstream file(settings.output, continues ? std::ios::app : std::ios::trunc);
  if (continues) file << '\n';  // an editor may have left the last line without its end
  write_metadata(file, metadata);
  if (!continues) write_columns(file);
  if (!file.flush()) throw Error("cannot write " + settings.output.string());
  return file;
}

/// Cases with their data in place and their kernels compiled, in parallel.
struct Batch {
  Batch(const Contest& contest, Data& data, std::span<const Case> cases)
      : candidates(cases.size()) {
    for (const Case& item : cases) inputs.push_back(data.take(item));
    tbb::parallel_for(std::size_t{0}, cases.size(), [&](std::size_t i) {
      candidates[i] = prepare_candidates(contest, cases[i], inputs[i]);
    });
  }

  std::vector<Inputs> inputs;
  std::vector<std::vector<Candidate>> candidates;
};

/// Enough cases to keep every core compiling, and few enough for their data to fit in memory.
std::span<const Case> batch_from(std::span<const Case> cases, std::size_t first) {
  constexpr std::size_t batch_size = 14;
  return cases.subspan(first, std::min(batch_size, cases.size() - first));
}

int compile_all(const Machine& machine, const Contest& contest, std::span<const Case> cases) {
  Data data(machine.device(), cases, false);
  int status = 0;
  for (std::size_t done = 0; done < cases.size();) {
    for (const auto& candidates : Batch(contest, data, batch_from(cases, done)).candidates) {
      const std::string& name = cases[done++].name;
      fmt::print("{}/{} {}\n", done, cases.size(), name);
      for (const Candidate& candidate : candidates) {
        if (candidate.measurement.status != "failed") continue;
        fmt::print("  {} failed: {}\n", candidate.measurement.contender,
                   candidate.measurement.detail);
        status = 1;
      }
    }
    std::fflush(stdout);
  }
  return status;
}

/// The flat reduction is the best peer on the case that has the same elements in one segment.
void add_flat_reduction(const std::vector<CaseResult>& earlier, CaseResult& result) {
  if (result.family != "regular" && result.family != "small") return;
  const auto is_flat = [&](const CaseResult& other) {
    return other.segments == 1 && other.family == result.family && other.op == result.op &&
           other.size == result.size;
  };
  const auto found = std::find_if(earlier.begin(), earlier.end(), is_flat);
  const CaseResult* flat = found != earlier.end() ? &*found : is_flat(result) ? &result : nullptr;
  if (const Measurement* peer = flat != nullptr ? flat->fastest(role::peer) : nullptr) {
    result.measurements.push_back(
        {"flat", std::string(role::baseline), "ok", peer->seconds, peer->samples, peer->contender});
  }
}

}  // namespace

int sweep(const Settings& settings) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  Machine machine(device_named(settings.device));
  std::vector<Case> cases = selected_cases(settings, machine);
  if (settings.list) {
    for (const Case& item : cases) fmt::print("{}\n", item.name);
    return 0;
  }
  Contest contest{settings.strategies, settings.interfaces, {}, settings.budget};
  if (settings.compile_only) return compile_all(machine, contest, cases);

  contest.peers = find_peers(machine, settings.peers, settings.python);
  if (settings.list_peers) {
    for (const Peer& peer : contest.peers)
      fmt::print("peer {} is ready: {}\n", peer.name, peer.version);
    return 0;
  }
  const Metadata metadata = describe_run(settings, machine, contest);
  Results earlier = earlier_results(settings, metadata);
  std::ofstream file;
  if (!settings.output.empty()) file = open_results(settings, metadata, !earlier.header.empty());
  Results results{metadata, std::move(earlier.cases)};
  write_metadata(std::cout, results.metadata);
  std::cout.flush();

  std::set<std::string> finished;
  for (const CaseResult& result : results.cases) finished.insert(result.name);
  if (settings.time_limit > 0) interleave(cases);
  std::erase_if(cases, [&](const Case& item) { return finished.contains(item.name); });

  Data data(machine.device(), cases);
  std::vector<pid_t> children;
  for (const Peer& peer : contest.peers) {
    if (peer.process != 0) children.push_back(peer.process);
  }
  const Watchdog watchdog(settings.call_limit, settings.output, earlier.metadata, children);
  Referee referee(machine, contest, watchdog, cases);
  Table table;
  std::size_t done = 0;
  // A part always runs one case of each family.
  const auto more = [&] {
    const bool late = settings.time_limit > 0 && elapsed() > settings.time_limit;
    return done < cases.size() && (!late || done < family_names.size());
  };
  while (more()) {
    const Batch batch(contest, data, batch_from(cases, done));
    for (std::size_t i = 0; i < batch.inputs.size() && more(); ++i) {
      CaseResult result = referee.run(cases[done++], batch.inputs[i], batch.candidates[i]);
      add_flat_reduction(results.cases, result);
      if (file.is_open()) write_case(file, result);
      if (!file) throw Error("cannot write " + settings.output.string());
      table.print(result, done, cases.size());
      results.cases.push_back(std::move(result));
    }
  }

  fmt::print("\n{}\nRan {} cases in {:.0f} s.\n", summary(results, false), done, elapsed());
  if (done < cases.size())
    fmt::print("{} are left: run the command again with --resume.\n", cases.size() - done);
  if (std::any_of(results.cases.begin(), results.cases.end(), std::mem_fn(&CaseResult::faulty)))
    return 1;
  return done < cases.size() ? unfinished : 0;
}

}  // namespace segfold::bench

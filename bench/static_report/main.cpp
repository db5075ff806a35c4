// segfold-static-report: what can be said of each benchmark case's CUDA kernels without a GPU.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <regex>

#include "bench/static_report/figures.hpp"
#include "src/simulator/lanes.hpp"

namespace {

using namespace segfold::bench;

/// About as much work for one multiprocessor as the usual size gives each of an H100's.
constexpr int simulated_size = 18;
/// What a memory-bound case needs, by the bandwidth and latency of an H100.
constexpr double min_bytes_in_flight = 32 << 10;
constexpr double max_excess_sectors = 0.05;

/// A case's name without its extents.
std::string kind_of(const Case& item) {
  static const std::regex extents(R"(/\d+(x\d+)*(?=/|$))");
  return std::regex_replace(item.name, extents, "");
}

/// The cases that differ from this one in shape alone.
std::vector<const Case*> kin_of(const Case& item, const std::vector<Case>& cases) {
  const std::string kind = kind_of(item);
  std::vector<const Case*> kin;
  for (const Case& other : cases) {
    if (other.family == item.family && other.op == item.op && kind_of(other) == kind)
      kin.push_back(&other);
  }
  return kin;
}

/// The case that stands in for a large one in the simulator: the same in its list, or else the one
/// with the nearest segment length. Null if the small suite has none of its kind.
const Case* scaled_down(const Case& item, const std::vector<Case>& cases,
                        const std::vector<Case>& small_cases) {
  if (item.size <= simulated_size) return &item;
  const auto own = kin_of(item, cases);
  const auto small = kin_of(item, small_cases);
  if (small.empty()) return nullptr;
  if (small.size() == own.size()) return small[std::ranges::find(own, &item) - own.begin()];
  return *std::ranges::min_element(small, {}, [&](const Case* other) {
    return std::abs(std::log1p(other->length) - std::log1p(item.length));
  });
}

/// Prints one line, and tells whether the case meets the bounds.
bool report(const Case& item, const CodeFigures& code, const Case* simulated) {
  fmt::print("{},{},{},{},{},{},{},{:.2f},{},{:.1f},{:.2f}", item.name, item.memory_bound,
             code.strategy, code.kernel, code.kernels, code.registers, code.local_bytes,
             code.occupancy, code.load_bytes, code.bytes_in_flight / 1024, code.waves);
  double excess = 0;
  if (simulated != nullptr) {
    static std::map<std::string, segfold::simulator::Traffic> known;
    if (!known.contains(simulated->name)) known[simulated->name] = count_traffic(*simulated);
    const auto& traffic = known[simulated->name];
    excess = double(traffic.sectors_touched) / double(traffic.sectors_needed) - 1;
    // A warp's instruction takes the issue slots of all its lanes, however many are active.
    const double slots = double(traffic.warp_instructions) * segfold::simulator::warp_size;
    fmt::print(",{},{:.2f},{},{},{:.1f},{},{},{}\n", simulated->name,
               slots / double(simulated->read_bytes() + simulated->written_bytes()),
               traffic.sectors_touched, traffic.sectors_needed, 100 * excess, traffic.bytes_needed,
               traffic.shared_passes, traffic.bank_conflicts);
  } else {
    fmt::print(",,,,,,,,\n");
  }
  std::fflush(stdout);
  return !item.memory_bound ||
         (code.bytes_in_flight >= min_bytes_in_flight && excess <= max_excess_sectors);
}

void report_all(const std::regex& pattern, std::uint64_t seed, bool simulates) {
  const std::vector<Case> cases = suite({.seed = seed});
  const std::vector<Case> small_cases =
      suite({.sizes = {simulated_size}, .seed = seed, .shrink_compute_bound = true});
  fmt::print(
      "case,memory_bound,strategy,kernel,kernels,registers,local_bytes,occupancy,load_bytes,"
      "static_kib_in_flight,waves,simulated_as,instructions_per_byte,sectors_touched,"
      "sectors_needed,excess_percent,bytes_needed,shared_passes,bank_conflicts\n");
  int count = 0;
  std::vector<std::string> missed;
  for (const Case& item : cases) {
    if (!std::regex_search(item.name, pattern)) continue;
    const Inputs shapes = Data(segfold::dynamic::Device::cpu(), {&item, 1}, false).take(item);
    const Case* simulated = simulates ? scaled_down(item, cases, small_cases) : nullptr;
    if (!report(item, read_code(item, shapes), simulated)) missed.push_back(item.name);
    ++count;
  }
  if (count == 0) throw segfold::Error("no case has a name that matches --match");
  fmt::print(stderr,
             "{} cases. Static figures, not speeds. {} memory-bound ones have under {} KiB in "
             "flight or over {}% excess sectors.\n",
             count, missed.size(), min_bytes_in_flight / 1024, 100 * max_excess_sectors);
  for (const std::string& name : missed) fmt::print(stderr, "  {}\n", name);
}

}  // namespace

int main(int count, char** words) try {
  CLI::App app(
      "Writes CSV with static figures of each benchmark case's kernels for sm_90. It needs no GPU, "
      "and measures no speed.");
  std::string pattern;
  std::uint64_t seed = 0;
  bool code_only = false;
  app.add_option("-m,--match", pattern, "Only cases whose name has this regular expression in it");
  app.add_option("--seed", seed, "Draw fresh shapes between the listed ones");
  app.add_flag("--code-only", code_only, "Skip the simulator, which takes most of the time");
  CLI11_PARSE(app, count, words);
  report_all(std::regex(pattern), seed, !code_only);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "segfold-static-report: {}\n", error.what());
  return 1;
}

// What a host program pays besides the kernels' own time.
#include <fmt/core.h>
#include <spawn.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <fstream>
#include <map>

#include "bench/latency/isolated.hpp"
#include "bench/latency/new_sizes.hpp"
#include "bench/suite/suite.hpp"
#include "bench/timing/machine.hpp"
#include "segfold/cache.hpp"

namespace segfold::bench {
namespace {

constexpr Operator published[] = {Operator::sum, Operator::argmax, Operator::mss,
                                  Operator::black_scholes};

/// Where kernels are compiled for. Without a GPU, an H100's are compiled but not loaded or run.
struct Target {
  std::string name;
  dynamic::Device (*device)();
  bool is_gpu = false;
  bool runs = true;

  void compile(const dynamic::Program& program, dynamic::Arguments arguments) const {
    runs ? program.compile(arguments) : program.compile_for("H100", arguments);
  }
};

std::vector<Target> find_targets() {
  std::vector<Target> targets = {{"CPU", dynamic::Device::cpu}};
  if (in_new_process([] { return Machine(dynamic::Device::best()).is_gpu(); }) != 0) {
    targets.push_back({"GPU", dynamic::Device::best, true});
  } else if (SEGFOLD_HAS_CUDA) {
    targets.push_back({"NVRTC alone", dynamic::Device::cpu, true, false});
  }
  return targets;
}

Case regular_case(Operator op, int size, std::int64_t length) {
  const std::vector<Case> cases = suite({{size}});
  return *std::find_if(cases.begin(), cases.end(),
                       [&](const Case& item) { return item.op == op && item.length == length; });
}

/// A case with its operands on a device. Its program is not traced until it is used.
struct Ready {
  Ready(const Case& chosen, const dynamic::Device& device, bool values = true)
      : item(chosen),
        inputs(Data(device, {&item, 1}, values).take(item)),
        output(item.outputs[0], std::make_shared<Block>(device, item.written_bytes()), 0) {}

  std::function<void()> typed_call() const {
    return item.workload().typed_call(item.workload().program, inputs, {&output, 1});
  }

  Case item;
  Inputs inputs;
  Placed output;
};

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double seconds_per_call(const dynamic::Device& device, const std::function<void()>& call) {
  constexpr double budget = 0.5;
  const Machine machine(device);
  const Runner runner[] = {{machine.timer(call)}};
  call();
  return race(runner, budget)[0].seconds;
}

void report(const std::string& what, double value, std::string_view unit, double limit) {
  fmt::print("| {:<58} | {:>8.4g} {:<7} | {:>4.3g} {:<7} | {:<6} |\n", what, value, unit, limit,
             unit, value <= limit ? "met" : "missed");
}

/// From tracing to the result.
double first_call(const Target& target, Operator op, std::int64_t length) {
  constexpr int size = 12;
  const Ready ready(regular_case(op, size, length), target.device());
  return seconds_of([&] {
    if (!target.runs)
      return target.compile(ready.item.workload().program, ready.inputs.arguments());
    ready.typed_call()();
    target.device().synchronize();
  });
}

/// The median for the slowest of three shapes. Cases take turns, since a machine's speed drifts.
void first_calls(const Target& target) {
  constexpr int rounds = 9;
  using SamplesByLength = std::map<std::int64_t, std::vector<double>>;
  std::map<Operator, SamplesByLength> cold, cached;
  for (int round = 0; round < rounds; ++round) {
    for (const Operator op : published) {
      for (const std::int64_t length : {4, 128, 4096}) {
        const EmptyCache cache;
        for (auto* samples : {&cold, &cached})
          (*samples)[op][length].push_back(
              in_new_process([&] { return first_call(target, op, length); }));
      }
    }
  }
  const auto milliseconds = [](const SamplesByLength& by_length) {
    double slowest = 0;
    for (const auto& [length, samples] : by_length) slowest = std::max(slowest, median(samples));
    return slowest * 1e3;
  };
  for (const Operator op : published) {
    report(fmt::format("First call, {}, {}", target.name, name_of(op)), milliseconds(cold[op]),
           "ms", target.is_gpu ? 200 : 500);
    report(fmt::format("First call from the disk cache, {}, {}", target.name, name_of(op)),
           milliseconds(cached[op]), "ms", 5);
  }
}

void warm_calls(const Target& target) {
  if (!target.runs) return;
  for (const Operator op : published) {
    for (const std::int64_t length : {64, 8}) {
      const double seconds = in_new_process([&] {
        const Ready ready(regular_case(op, 6, length), target.device());
        double bare_launch = 0;
#if SEGFOLD_HAS_CUDA
        if (target.is_gpu) bare_launch = seconds_per_call(target.device(), cuda_launch_empty);
#endif
        return seconds_per_call(target.device(), ready.typed_call()) - bare_launch;
      });
      report(fmt::format("Warm call{}, {}, {}, {}x{}", target.is_gpu ? " less a bare launch" : "",
                         target.name, name_of(op), 64 / length, length),
             seconds * 1e6, "us", target.is_gpu ? 1 : 0.5);
    }
  }
}

void new_sizes(const Target& target) {
  if (!target.runs) return;
  for (const Rows rows : {Rows::regular, Rows::ragged}) {
    for (const Work work : {Work::sum, Work::softmax}) {
      const auto times = in_new_process<SizeTimes>(
          [&] { return time_new_sizes(Device(target.device()), rows, work); });
      const double repeated = times.repeated * 1e6;
      const double limit = std::max(1.5 * repeated, repeated + 1);
      const std::string what = fmt::format("{}, {} {}, {:.2f} us repeated", target.name,
                                           rows == Rows::regular ? "regular" : "ragged",
                                           work == Work::sum ? "sum" : "softmax", repeated);
      report("New sizes, " + what, times.with_new_sizes * 1e6, "us", limit);
      report("Sizes in turn, " + what, times.in_turn * 1e6, "us", limit);
    }
  }
}

void kernel_counts(const Target& target) {
  constexpr std::int64_t longest = 4096;
  for (const Operator op : {Operator::sum, Operator::mss}) {
    const EmptyCache cache;
    const double count = in_new_process([&] {
      const Ready ready(regular_case(op, 24, longest), target.device(), false);
      for (std::int64_t length = 1; length <= longest; ++length) {
        dynamic::View rows = ready.inputs.arrays[0].view;
        rows.extents[0] = rows.size() / length;
        rows.extents[1] = rows.strides[0] = length;
        const dynamic::Argument arguments[] = {rows};
        target.compile(ready.item.workload().program, arguments);
      }
      return cache_status().misses;
    });
    report(fmt::format("Row lengths 1 to {}, {}, {}", longest, target.name, name_of(op)), count,
           "kernels", 64);
  }
}

/// The calls allocate their results, so that a leak of any kind shows.
void memory_growth(const Target& target) {
  if (!target.runs) return;
  const double bytes = in_new_process([&] {
    const Ready ready(regular_case(Operator::mss, 6, 8), target.device());
    const std::vector<dynamic::Argument> arguments = ready.inputs.arguments();
    const auto resident_after = [&](int calls) {
      for (int i = 0; i < calls; ++i) ready.item.workload().program(arguments);
      target.device().synchronize();
      double total_pages = 0, resident_pages = 0;
      std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
      return resident_pages * getpagesize();
    };
    resident_after(10'000);
    const double before = resident_after(10'000);
    return resident_after(1'000'000) - before;
  });
  report(fmt::format("Memory growth over a million calls, {}", target.name), bytes / 1024, "KiB",
         0);
}

void keep_tenth(dynamic::View& view, int tenth) {
  view.extents[0] /= 10;
  view.data = static_cast<std::byte*>(view.data) +
              tenth * view.extents[0] * view.strides[0] * view.element.bytes;
}

void scaling(const Target& target) {
  if (!target.runs) return;
  for (const Operator op : {Operator::sum, Operator::argmax, Operator::mss}) {
    const double ratio = in_new_process([&] {
      constexpr double budget = 3;
      Case item = regular_case(op, usual_size, 1024);
      item.inputs[0].extents[0] = item.outputs[0].extents[0] = 10 * item.segments;
      const Ready whole(item, target.device());
      // A call on each tenth in turn, so that none finds its data in a cache.
      std::vector<std::function<void()>> tenths;
      for (int tenth = 0; tenth < 10; ++tenth) {
        Ready part = whole;
        keep_tenth(part.inputs.arrays[0].view, tenth);
        keep_tenth(part.output.view, tenth);
        tenths.push_back(part.typed_call());
      }
      const Machine machine(target.device());
      const Runner runners[] = {{machine.timer([&] {
                                  for (const auto& call : tenths) call();
                                })},
                                {machine.timer(whole.typed_call())}};
      for (const Runner& runner : runners) runner.timer(1);
      const std::vector<Timing> timings = race(runners, budget);
      return 10 * timings[1].seconds / timings[0].seconds;
    });
    report(fmt::format("Time for ten times the data, {}, {}", target.name, name_of(op)), ratio,
           "times", 11);
  }
}

void user_compilation(const Target& target) {
  if (target.is_gpu) return;
  const char* command[] = {SEGFOLD_CXX,
                           "-std=c++20",
                           "-O2",
                           "-I" SEGFOLD_SOURCE "/include",
                           "-idirafter" SEGFOLD_BOOST,
                           "-c",
                           SEGFOLD_SOURCE "/bench/latency/user_file.cpp",
                           "-o",
                           "/dev/null",
                           nullptr};
  const double seconds = seconds_of([&] {
    pid_t child = -1;
    posix_spawn(&child, command[0], nullptr, nullptr, const_cast<char**>(command), environ);
    wait_for(child, SEGFOLD_CXX);
  });
  report("Compiling a user's file with one program at -O2", seconds, "s", 3);
}

const std::vector<std::pair<std::string, void (*)(const Target&)>> measurements = {
    {"first-call", first_calls}, {"warm-call", warm_calls},
    {"new-sizes", new_sizes},    {"user-file", user_compilation},
    {"kernels", kernel_counts},  {"memory", memory_growth},
    {"scaling", scaling}};

}  // namespace
}  // namespace segfold::bench

int main(int argc, char** argv) {
  using namespace segfold::bench;
  CLI::App app("Measures compilation, call overhead, memory and scaling, as a Markdown table.",
               "segfold-latency");
  std::vector<std::string> chosen;
  app.add_option("measurements", chosen, "Default: all")->check(CLI::IsMember(measurements));
  CLI11_PARSE(app, argc, argv);
  try {
    const std::vector<Target> targets = find_targets();
    fmt::print("| Measurement | Result | Limit | |\n| --- | --- | --- | --- |\n");
    for (const auto& [name, measure] : measurements) {
      if (!chosen.empty() && std::count(chosen.begin(), chosen.end(), name) == 0) continue;
      for (const Target& target : targets) measure(target);
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "segfold-latency: {}\n", error.what());
    return 1;
  }
}

#include "bench/sweep/contenders.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bench/sweep/python.hpp"

namespace segfold::bench {
namespace {

struct Listed {
  std::string name;
  bool on_cpu;
  bool on_gpu;
  std::string needs;  // a CMake option, or nothing for a peer in Python
  Variants (*variants)(const Call&) = nullptr;
  std::string (*version)() = nullptr;
};

// The likely fastest come first, so that the others need fewer repeats.
const std::vector<Listed>& listed_peers() {
  static const std::vector<Listed> peers = {
    {"openmp", true, false, "SEGFOLD_BENCH", openmp_peer, openmp_version},
#if SEGFOLD_BENCH_EIGEN
    {"eigen", true, false, "SEGFOLD_BENCH_EIGEN", eigen_peer, eigen_version},
#else
    {"eigen", true, false, "SEGFOLD_BENCH_EIGEN"},
#endif
#if SEGFOLD_BENCH_CUB
    {"cub", false, true, "SEGFOLD_BENCH_CUB", cub_peer, cccl_version},
    {"thrust", false, true, "SEGFOLD_BENCH_CUB", thrust_peer, cccl_version},
    {"scan", false, true, "SEGFOLD_BENCH_CUB", scan_peer, cccl_version},
    {"cusparse", false, true, "SEGFOLD_BENCH_CUB", cusparse_peer, cusparse_version},
#else
    {"cub", false, true, "SEGFOLD_BENCH_CUB"},
    {"thrust", false, true, "SEGFOLD_BENCH_CUB"},
    {"scan", false, true, "SEGFOLD_BENCH_CUB"},
    {"cusparse", false, true, "SEGFOLD_BENCH_CUB"},
#endif
    {"torch", true, true, ""},
    {"torch-compile", false, true, ""},
    {"numpy", true, false, ""},
    {"polars", true, false, ""},
    {"duckdb", true, false, ""}
  };
  return peers;
}

Peer native_peer(const Machine& machine, const Listed& listed) {
  return {listed.name, listed.version(), [&machine, &listed](const Trial& trial) {
            std::vector<Entry> entries;
            for (Variant& variant : listed.variants(trial.call(true))) {
              entries.push_back(device_entry(machine, trial, std::move(variant)));
            }
            return entries;
          }};
}

}  // namespace

Call Trial::call(bool on_device) const {
  const auto pointer = [=](const Placed& placed) {
    return on_device ? placed.view.data : placed.host;
  };
  Call result{item};
  if (inputs.offsets) result.offsets = static_cast<const std::int32_t*>(pointer(*inputs.offsets));
  for (const Placed& input : inputs.arrays) result.inputs.push_back(pointer(input));
  for (const Placed& output : outputs) result.outputs.push_back(pointer(output));
  return result;
}

Entry device_entry(const Machine& machine, const Trial& trial, Variant variant) {
  const auto collect = [outputs = trial.outputs] {
    for (const Placed& output : outputs) {
      if (!output.view.device.is_cpu()) output.view.download(output.host);
    }
  };
  return {variant.name, machine.timer(std::move(variant.run)), collect, variant.deterministic};
}

std::vector<std::string> peer_names() {
  std::vector<std::string> names;
  for (const Listed& listed : listed_peers()) names.push_back(listed.name);
  return names;
}

std::vector<Peer> find_peers(const Machine& machine, const std::vector<std::string>& names,
                             const std::filesystem::path& python) {
  std::vector<Peer> peers;
  std::shared_ptr<Python> interpreter;
  for (const Listed& listed : listed_peers()) {
    const bool named = std::count(names.begin(), names.end(), listed.name) > 0;
    if (!named && !names.empty()) continue;
    std::string missing;
    if (!(listed.on_cpu && machine.device().is_cpu()) && !(listed.on_gpu && machine.is_gpu())) {
      missing = "it does not run on " + machine.device().name();
    } else if (listed.variants != nullptr) {
      peers.push_back(native_peer(machine, listed));
    } else if (!listed.needs.empty()) {
      missing =
          fmt::format("run scripts/install-peers, which configures with -D{}=ON", listed.needs);
    } else if (python.empty()) {
      missing = "run scripts/install-peers, or name an interpreter with --python";
    } else {
      if (!interpreter) interpreter = std::make_shared<Python>(python, machine.is_gpu());
      peers.push_back(python_peer(interpreter, listed.name));
    }
    if (named && !missing.empty()) throw Error(fmt::format("no peer {}: {}", listed.name, missing));
  }
  return peers;
}

const std::vector<Forced>& forced_choices() {
  static const std::vector<Forced> choices = [] {
    std::vector<Forced> list;
    for (const Strategy strategy : {Strategy::large_segment, Strategy::small_segment,
                                    Strategy::many_segment, Strategy::columns}) {
      list.push_back({std::string(name_of(strategy)), {.strategy = strategy}});
    }
    list.push_back({"tree", {.finish = Finish::tree}});
    list.push_back({"atomic", {.finish = Finish::atomic}});
    return list;
  }();
  return choices;
}

Strategy published_rule(std::int64_t segments, std::int64_t length) {
  if (segments > 1 << 16) return Strategy::many_segment;
  return length > 256 / 2 ? Strategy::large_segment : Strategy::small_segment;
}

}  // namespace segfold::bench

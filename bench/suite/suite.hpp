// The families of benchmark cases.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "bench/suite/case.hpp"
#include "bench/suite/data.hpp"

namespace segfold::bench {

inline constexpr std::array<std::string_view, 12> family_names = {
    "regular", "awkward", "axes",  "fused",  "ragged", "keyed",
    "scan",    "filter",  "order", "groups", "forms",  "small"};

/// 2^26 elements of four bytes are far larger than a last-level cache.
inline constexpr int usual_size = 26;
inline constexpr int min_size = 8;
inline constexpr int max_size = 30;  // offsets have 32 bits

struct SuiteOptions {
  /// Cases of about 2^size elements. If empty, each family's own sizes.
  std::vector<int> sizes = {};
  /// 0 gives the listed shapes, and any other seed draws shapes between them.
  std::uint64_t seed = 0;
  /// Runs Black-Scholes on up to 64 times fewer elements, for a CPU's sake.
  bool shrink_compute_bound = false;
};

struct Workload {
  dynamic::Program program;
  /// One call of `program`, or of `program.with(...)`, through the typed interface.
  std::function<std::function<void()>(const dynamic::Program& program, const Inputs& inputs,
                                      std::span<const Placed> outputs)>
      typed_call;
};

/// Every case, family by family. It traces no program and makes no data.
std::vector<Case> suite(const SuiteOptions& options = {});

}  // namespace segfold::bench

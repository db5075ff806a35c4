// What the files that list the families share.
#pragma once

#include <string>
#include <vector>

#include "bench/suite/sources.hpp"
#include "bench/suite/suite.hpp"

namespace segfold::bench {

struct Distribution {
  const char* name;
  Lengths lengths;
  std::int64_t mean;
};

inline constexpr Distribution zipf_lengths = {"zipf", Lengths::zipf, 16};
inline constexpr Distribution giant_lengths = {"giant", Lengths::giant, 8};

/// Collects the cases of one family at one size.
struct Family {
  std::string_view name;
  int size = 0;
  const SuiteOptions& options;
  std::vector<Case>& cases;

  std::int64_t elements() const { return std::int64_t{1} << size; }
  /// A listed extent or, with a seed, one within a factor of √2 of it.
  std::int64_t draw(std::int64_t listed) const;
  /// Cuts the case's first input into ragged segments, and gives the end of its name.
  std::string cut(Case& item, const Distribution& distribution) const;
  /// `detail` ends the case's name. A second case of one name is dropped.
  void add(Case item, const std::string& detail) const;
};

/// Calls `trace` once, when the workload is first asked for.
std::function<const Workload&()> once(std::function<Workload()> trace);

/// "2x3x4"
std::string shape_name(const std::vector<std::int64_t>& extents);

/// One result of type `result` for each row of a matrix of about `elements`.
Case row_case(Operator op, std::function<const Workload&()> workload, Type type, Source source,
              Type result, std::int64_t elements, std::int64_t length);

void add_regular(const Family& family);
void add_awkward(const Family& family);
void add_axes(const Family& family);
void add_fused(const Family& family);
void add_ragged(const Family& family);
void add_keyed(const Family& family);
void add_scan(const Family& family);
void add_filter(const Family& family);
void add_order(const Family& family);
void add_groups(const Family& family);
void add_forms(const Family& family);

}  // namespace segfold::bench

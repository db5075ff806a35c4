// Measurements, and the CSV file that holds them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace segfold::bench {

namespace role {
/// segfold as it chooses: through the typed and the run-time interface, and making its `Segments`.
inline constexpr std::string_view selector = "selector";
inline constexpr std::string_view forced = "forced";
inline constexpr std::string_view peer = "peer";
/// Shown, but not scored: the published rule, the flat reduction, the ceiling and the yardsticks.
inline constexpr std::string_view baseline = "baseline";
inline constexpr std::string_view all[] = {selector, forced, peer, baseline};
}  // namespace role

inline constexpr std::string_view statuses[] = {"ok",      "wrong",       "failed",
                                                "refused", "unsupported", "too-slow"};

/// Only the last is free text, and only it is quoted.
inline constexpr std::string_view columns[] = {
    "case", "family", "operator", "size",    "segments", "length",        "bytes",   "contender",
    "role", "status", "seconds",  "samples", "gb_per_s", "ceiling_share", "speedup", "detail"};

struct Measurement {
  std::string contender;
  std::string role;
  std::string status = "ok";
  double seconds = 0;
  int samples = 0;
  std::string detail = {};  // the strategy, the peer's variant, or what went wrong

  bool ok() const { return status == "ok"; }
};

struct CaseResult {
  std::string name;
  std::string family;
  std::string op;
  int size = 0;
  std::int64_t segments = 0;
  std::int64_t length = 0;
  std::int64_t bytes = 0;
  std::vector<Measurement> measurements = {};

  // These look only at measurements that are ok, and are null if there is none.
  const Measurement* find(std::string_view contender) const;
  const Measurement* fastest(std::string_view of_role) const;
  /// The selector through the typed interface, or else through the run-time one.
  const Measurement* segfold() const;

  /// Whether segfold gave a wrong answer or threw.
  bool faulty() const;
};

/// How many times faster `measurement` is than `other`, if there are both.
std::optional<double> speedup(const Measurement* measurement, const Measurement* other);

using Metadata = std::vector<std::pair<std::string, std::string>>;

struct Results {
  Metadata metadata = {};
  std::vector<CaseResult> cases = {};
  std::vector<std::string> header = {};  // of the file that they were read from
};

/// Lines of the form "# key: value".
void write_metadata(std::ostream& out, const Metadata& metadata);
void write_columns(std::ostream& out);
void write_case(std::ostream& out, const CaseResult& result);
/// The order of the rows does not matter: cases come by name, and measurements by contender.
Results read_results(const std::filesystem::path& path);

}  // namespace segfold::bench

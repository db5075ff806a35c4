// Random inputs. Each element is a hash of its position, so they are made in parallel and are
// the same in every run.
#pragma once

#include <cstdint>
#include <string_view>

#include "bench/suite/case.hpp"

namespace segfold::bench {

/// Uniform in [0, 1), from the position in one of many independent streams.
double random_unit(std::uint64_t stream, std::uint64_t position);

/// One of the `levels` values `low`, `low + step`, ...
Source levels(Type type, double low, double step, std::int64_t count, int stream = 0);

/// Small signed values whose sums, and sums of products, are exact: -5..5 for integers.
Source summable(Type type, int stream = 0);

/// Non-negative values with as few ties as the type allows.
Source distinct(Type type);

/// Floats that climb by 1 in 256 elements, under noise of 1, so that new peaks keep coming.
Source rising();

/// `workloads::Pixel`s. Rejected ones hold NaN.
Source pixels();

enum class Keys : std::uint8_t { uniform, sorted, equal };
Source keys(Keys order, std::int64_t count, std::int64_t bins);

/// 64-bit keys, of which the first `count` are all that there are.
Source sparse_keys(std::int64_t count);

enum class Lengths : std::uint8_t { equal, uniform, zipf, giant, mostly_empty };
/// 32-bit offsets that cut exactly `elements` into `segments`.
Source offsets(Lengths lengths, std::int64_t segments, std::int64_t elements, int stream);

}  // namespace segfold::bench

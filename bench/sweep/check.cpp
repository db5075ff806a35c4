#include "bench/sweep/check.hpp"

#include <fmt/core.h>
#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bench/suite/element_types.hpp"

namespace segfold::bench {

std::string find_mismatch(const Operand& output, const void* actual, const void* expected,
                          Tolerance tolerance) {
  return with_element_type(output.element.type, [&]<class T>(T) -> std::string {
    const auto* got = static_cast<const T*>(actual);
    const auto* wanted = static_cast<const T*>(expected);
    const auto close = [=](std::int64_t i) {
      const auto value = static_cast<double>(widen(wanted[i]));
      const auto found = static_cast<double>(widen(got[i]));
      if (!std::isfinite(value)) return found == value || (std::isnan(found) && std::isnan(value));
      return std::abs(found - value) <= tolerance.absolute + tolerance.relative * std::abs(value);
    };
    using Range = tbb::blocked_range<std::int64_t>;
    const auto search = [=](const Range& range, std::int64_t first) {
      const std::int64_t begin = range.begin();
      if (std::memcmp(got + begin, wanted + begin, range.size() * sizeof(T)) == 0) return first;
      for (std::int64_t i = begin, end = std::min(range.end(), first); i < end; ++i) {
        if (!close(i)) return i;
      }
      return first;
    };
    const std::int64_t count = output.size();
    const std::int64_t first =
        tbb::parallel_reduce(Range(0, count, 1 << 16), count, search,
                             [](std::int64_t a, std::int64_t b) { return std::min(a, b); });
    if (first == count) return {};
    return fmt::format("element {} of {} is {} but should be {}", first, count, widen(got[first]),
                       widen(wanted[first]));
  });
}

}  // namespace segfold::bench

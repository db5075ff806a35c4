// Data, devices and operators for the tests of ragged and keyed stages on the CPU.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "segfold/segfold.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/reference.hpp"

namespace segfold::test {

/// The smallest tiles, so that little data makes many tasks.
inline constexpr Options fine = {.grain = -2};

/// This processor, as if its vectors had at most so many bytes.
Device cpu_up_to(int vector_bytes);

/// Runs `work` on exactly so many threads, even if there are fewer cores.
void on_threads(int threads, const std::function<void()>& work);

/// Segment lengths, by the name of their distribution. The totals are a few times `scale`.
std::map<std::string, std::vector<int>> distributions(int scale);

/// The running sums, from `first`.
std::vector<int> offsets_of(const std::vector<int>& lengths, int first = 0);

/// A copy that ends where an unreadable page starts. Whole pages have one before them too.
std::shared_ptr<void> fenced(const void* data, std::size_t bytes);

template <class T>
class Fenced {
 public:
  explicit Fenced(const std::vector<T>& values)
      : size_(std::ssize(values)), memory_(fenced(values.data(), values.size() * sizeof(T))) {}

  View<T, 1> on(const Device& device) const {
    return device.view(static_cast<T*>(memory_.get()), size_);
  }

 private:
  std::int64_t size_;
  std::shared_ptr<void> memory_;
};

/// 560 bytes, which is more than the lanes take.
inline auto many_variants(const Scalar<std::int64_t>& value) {
  return [&]<int... i>(std::integer_sequence<int, i...>) { return std::array{(value ^ i)...}; }
  (std::make_integer_sequence<int, 70>());
}

/// Reads pairs of a digit and 31 as a number, so it changes with any change of order.
inline auto polynomial_hash() {
  return monoid(tuple(0, 1), [](auto a, auto b) {
    auto [a_value, a_scale] = a;
    auto [b_value, b_scale] = b;
    return tuple(a_value * b_scale + b_value, a_scale * b_scale);
  });
}

}  // namespace segfold::test

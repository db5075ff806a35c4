// What the examples share: random data, and a check that ends the program if it fails.
#pragma once

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <segfold/segfold.hpp>
#include <string_view>
#include <vector>

namespace sf = segfold;

/// Uniform from `low` up to `high`, and the same on every run.
template <class T>
std::vector<T> random_values(std::size_t count, double low, double high) {
  static std::mt19937 engine(1);  // NOLINT(cert-msc51-cpp)
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * double(engine()) * 0x1p-32);
  return values;
}

/// Prints the first value. The tolerance is relative for values above 1, and absolute below.
template <class T, class U = T>
void check(std::string_view what, const std::vector<T>& found, const std::vector<U>& expected,
           double tolerance = 0) {
  bool agrees = found.size() == expected.size();
  for (std::size_t i = 0; agrees && i < found.size(); ++i) {
    const auto wanted = double(expected[i]);
    agrees = std::abs(double(found[i]) - wanted) <= tolerance * std::max(std::abs(wanted), 1.0);
    if (!agrees) std::cerr << "at " << i << ": " << double(found[i]) << ", not " << wanted << '\n';
  }
  std::cout << what << ": " << (found.empty() ? 0 : double(found[0]))
            << (found.size() > 1 ? ", ..." : "") << (agrees ? "\n" : " is wrong\n");
  if (!agrees) std::exit(EXIT_FAILURE);
}

inline void check(std::string_view what, double found, double expected, double tolerance = 0) {
  check(what, std::vector{found}, std::vector{expected}, tolerance);
}

// The four published segmented reductions, on one total size cut into rows of several lengths.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <span>

#include "bench/peers/option_value.hpp"
#include "bench/workloads/published.hpp"

namespace sf = segfold;

namespace {

double milliseconds(auto action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

template <class Distribution>
auto draw(std::int64_t count, Distribution distribution) {
  static std::minstd_rand random;
  std::vector<typename Distribution::result_type> values(count);
  for (auto& value : values) value = distribution(random);
  return values;
}

void compile_for_h100(const auto& program, const auto&... arguments) {
  try {
    sf::Plan plan;
    const double time = milliseconds([&] { plan = program.compile_for("H100", arguments...); });
    std::cout << plan << fmt::format("Compiled for that GPU in {:.0f} ms, and not run.\n", time);
  } catch (const sf::Error& error) {
    std::cout << "No plan for a GPU: " << error.what() << '\n';
  }
}

/// Compares a hundred or so rows, from the first to the last, with a plain loop.
void check(const auto& results, auto expected) {
  const std::int64_t last = std::ssize(results) - 1;
  for (std::int64_t row = 0;; row = std::min(last, row + 1 + last / 100)) {
    const double wanted = expected(row);
    if (!(std::abs(results[row] - wanted) <= 1e-9 * (1 + std::abs(wanted)))) {
      throw std::runtime_error(fmt::format("row {} is {}, not {}", row, results[row], wanted));
    }
    if (row == last) return;
  }
}

/// `expected(row)` is a row's result. `bytes` were read, or 0 if arithmetic sets the pace.
void show(const std::string& title, double bytes, auto expected, const auto& program,
          const auto&... arguments) {
  const sf::Device device = sf::Device::best();
  std::cout << "\n== " << title << '\n' << program.explain(arguments...) << std::flush;

  decltype(program(arguments...)) results;
  const double first = milliseconds([&] {
    results = program(arguments...);
    device.synchronize();
  });
  check(results.to_vector(), expected);

  std::array<double, 3> times{};
  for (double& time : times) {
    time = milliseconds([&] {
      program.into(results)(arguments...);
      device.synchronize();
    });
  }
  std::sort(times.begin(), times.end());
  const double median = times[times.size() / 2];
  std::cout << fmt::format("Agrees with a plain loop. First call {:.0f} ms, then {:.3f} ms", first,
                           median)
            << (bytes > 0 ? fmt::format(": {:.1f} GB/s read.\n", bytes / median / 1e6) : ".\n");
  if (device.is_cpu()) compile_for_h100(program, arguments...);
}

int best_run(std::span<const int> row) {
  int best = 0;
  int tail = 0;
  for (const int x : row) best = std::max(best, tail = std::max(0, tail + x));
  return best;
}

void show_operators(const std::vector<int>& data, std::int64_t length) {
  const sf::Device device = sf::Device::best();
  const std::int64_t count = std::ssize(data) / length;
  const std::span used = std::span(data).first(count * length);
  const auto rows = device.upload(used, count, length);
  const auto row = [&](std::int64_t i) { return used.subspan(i * length, length); };
  const auto title = [&](const char* name) {
    return fmt::format("{}, {} rows of {}", name, count, length);
  };

  const auto sum = [&](auto i) { return std::accumulate(row(i).begin(), row(i).end(), 0); };
  const auto argmax = [&](auto i) { return std::ranges::max_element(row(i)) - row(i).begin(); };
  const auto mss = [&](auto i) { return best_run(row(i)); };
  show(title("Sum"), used.size_bytes(), sum, sf::workloads::row_sum(), rows);
  show(title("Index of maximum"), used.size_bytes(), argmax, sf::workloads::row_argmax(), rows);
  show(title("Maximum segment sum"), used.size_bytes(), mss, sf::workloads::row_mss(), rows);

  const auto rates = draw(count, std::uniform_real_distribution(0.01, 0.1));
  const auto volatilities = draw(count, std::uniform_real_distribution(0.1, 0.5));
  const auto price = [&](auto i) {
    double total = 0;
    for (std::int64_t day = 0; day < length; ++day) {
      total += sf::bench::option_value(rates[i], volatilities[i], day, length);
    }
    return total;
  };
  show(title("Black-Scholes"), 0, price, sf::workloads::black_scholes(), device.upload(rates),
       device.upload(volatilities), length);
}

}  // namespace

int main(int argc, char** argv) try {
  int size = 26;
  std::vector<std::int64_t> lengths = {8, 1024, 1 << 22};
  CLI::App app("Runs four segmented reductions, and prints their plans and timings.");
  app.add_option("-n,--size", size, "2^N elements")
      ->check(CLI::Range(0, 30))
      ->capture_default_str();
  app.add_option("-l,--lengths", lengths, "Row lengths")
      ->delimiter(',')
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  std::cout << fmt::format("2^{} elements on {}\n", size, sf::Device::best().name());
  const auto data = draw(std::int64_t{1} << size, std::uniform_int_distribution(-5, 5));
  for (const std::int64_t length : lengths)
    show_operators(data, std::min(length, std::ssize(data)));
} catch (const std::exception& error) {
  std::cerr << "segfold-demo: " << error.what() << '\n';
  return 1;
}

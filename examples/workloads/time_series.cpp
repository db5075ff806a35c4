// For each instrument: forward fill, a running sum, two moving averages and the worst drawdown.
#include <algorithm>
#include <numeric>

#include "check.hpp"

constexpr int window = 5;
constexpr double decay = 0.9;

constexpr auto latest =
    sf::monoid(NAN, [](auto a, auto b) { return sf::select(sf::isnan(b), a, b); });

// Composes the maps y -> factor * y + offset, from left to right.
constexpr auto recurrence = sf::monoid(sf::tuple(1, 0), [](auto a, auto b) {
  auto [a_factor, a_offset] = a;
  auto [b_factor, b_offset] = b;
  return sf::tuple(a_factor * b_factor, a_offset * b_factor + b_offset);
});

int main() {
  auto analyse = sf::jit([](sf::Segments instruments, sf::Array<double, 1> quotes) {
    auto [series, drawdowns] = sf::map(sf::split(quotes, instruments), [](auto row) {
      auto prices = sf::scan(row, latest, 0);
      auto totals = sf::scan(prices, sf::sum);
      auto simple = sf::map(sf::iota(sf::length(row)), [&](auto i) {
        return sf::select(i < window, totals[i] / sf::cast<double>(i + 1),
                          (totals[i] - totals[i - window]) / window);
      });
      auto exponential = sf::get<1>(sf::scan(sf::tuple(decay, (1 - decay) * prices), recurrence));
      auto known = row[!sf::isnan(row)];
      return sf::tuple(sf::tuple(prices, totals, simple, exponential),
                       sf::reduce(sf::scan(known, sf::max) - known, sf::max, 0));
    });
    return sf::tuple(sf::concat(series), drawdowns);
  });

  const std::vector<int> offsets{0, 3, 3, 40, 1000};
  auto quotes = random_values<double>(offsets.back(), 50, 100);
  std::ranges::replace_if(
      quotes, [](double quote) { return quote < 60; }, NAN);
  std::vector<double> prices, totals, simple, exponential, drawdowns;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    double price = 0, total = 0, average = 0, peak = 0, drawdown = 0;
    for (int i = offsets[row]; i < offsets[row + 1]; ++i) {
      prices.push_back(price = std::isnan(quotes[i]) ? price : quotes[i]);
      totals.push_back(total += price);
      const int width = std::min(window, i + 1 - offsets[row]);
      simple.push_back(std::accumulate(prices.end() - width, prices.end(), 0.0) / width);
      exponential.push_back(average = decay * average + (1 - decay) * price);
      peak = std::max(peak, price);
      drawdown = std::max(drawdown, peak - price);
    }
    drawdowns.push_back(drawdown);
  }

  const sf::Device device = sf::Device::best();
  const auto [series, worst] =
      analyse(device.segments(device.upload(offsets)), device.upload(quotes));
  check("filled", std::get<0>(series).to_vector(), prices);
  check("running sum", std::get<1>(series).to_vector(), totals, 1e-12);
  check("moving average", std::get<2>(series).to_vector(), simple, 1e-9);
  check("exponential average", std::get<3>(series).to_vector(), exponential, 1e-12);
  check("drawdown", worst.to_vector(), drawdowns);
}

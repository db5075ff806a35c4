// Query 1 of TPC-H. The filter is only a mask on the keyed reductions, so it stores nothing.
#include "check.hpp"

using Column = sf::Array<double, 1>;
using Codes = sf::Array<std::uint8_t, 1>;

constexpr int statuses = 2;
constexpr int groups = 3 * statuses;

int main() {
  auto summary = sf::jit([](sf::Array<int, 1> shipped, sf::Scalar<int> last_day, const Codes& flag,
                            const Codes& status, const Column& quantity, const Column& price,
                            const Column& discount, const Column& tax) {
    auto due = shipped <= last_day;
    auto keys = (flag * statuses + status)[due];
    auto net = price * (1 - discount);
    auto totals = sf::tuple(quantity, price, net, net * (1 + tax));
    return sf::tuple(
        sf::reduce_by_index(keys, totals[due], groups, sf::sum),
        sf::reduce_by_index(keys, sf::tuple(quantity, price, discount)[due], groups, sf::mean),
        sf::reduce_by_index(keys, 1, groups, sf::sum));
  });

  constexpr int rows = 3000;
  constexpr int last_day = 2000;
  const auto shipped = random_values<int>(rows, 0, 2500);
  const auto flag = random_values<std::uint8_t>(rows, 0, 3);
  const auto status = random_values<std::uint8_t>(rows, 0, statuses);
  const auto quantity = random_values<double>(rows, 1, 50);
  const auto price = random_values<double>(rows, 900, 100'000);
  const auto discount = random_values<double>(rows, 0, 0.1);
  const auto tax = random_values<double>(rows, 0, 0.08);
  std::vector<double> charges(groups);
  std::vector<double> mean_quantities(groups);
  std::vector<int> orders(groups);
  for (int i = 0; i < rows; ++i) {
    if (shipped[i] > last_day) continue;
    const int group = flag[i] * statuses + status[i];
    charges[group] += price[i] * (1 - discount[i]) * (1 + tax[i]);
    mean_quantities[group] += (quantity[i] - mean_quantities[group]) / ++orders[group];
  }

  const sf::Device device = sf::Device::best();
  const auto [sums, means, counts] = summary(
      device.upload(shipped), last_day, device.upload(flag), device.upload(status),
      device.upload(quantity), device.upload(price), device.upload(discount), device.upload(tax));
  check("charges", std::get<3>(sums).to_vector(), charges, 1e-12);
  check("mean quantities", std::get<0>(means).to_vector(), mean_quantities, 1e-12);
  check("orders", counts.to_vector(), orders);
}

// A language model's next token, from the k likeliest, and from the fewest whose chances reach p.
#include <algorithm>
#include <numeric>

#include "check.hpp"

/// The place that a uniform draw picks, among weights whose running sums these are.
auto pick(const sf::Array<float, 1>& totals, sf::Scalar<std::int64_t> count,
          sf::Scalar<float> draw) {
  return sf::minimum(sf::upper_bound(totals, draw * totals[count - 1]), count - 1);
}

int main() {
  auto top_k =
      sf::jit([](sf::Array<float, 2> logits, sf::Array<float, 1> draws, sf::Scalar<int> k) {
        return sf::map(logits, draws, [&](auto row, auto draw) {
          auto [best, tokens] = sf::top_k(row, k);
          return tokens[pick(sf::scan(sf::exp(best - best[0]), sf::add), sf::length(best), draw)];
        });
      });
  auto top_p =
      sf::jit([](sf::Array<float, 2> logits, sf::Array<float, 1> draws, sf::Scalar<float> p) {
        return sf::map(logits, draws, [&](auto row, auto draw) {
          auto tokens = sf::argsort(row, sf::descending);
          auto totals = sf::scan(sf::exp(row[tokens] - sf::logsumexp(row)), sf::add);
          return tokens[pick(totals, sf::minimum(sf::lower_bound(totals, p) + 1, sf::length(row)),
                             draw)];
        });
      });

  constexpr int rows = 6;
  constexpr int vocabulary = 5'000;
  constexpr int k = 50;
  constexpr float p = 0.9F;
  const auto logits = random_values<float>(std::size_t{rows} * vocabulary, -100, 20);
  const auto draws = random_values<float>(rows, 0, 1);
  std::vector<int> by_k;
  std::vector<int> by_p;
  for (const float* row = logits.data(); const float draw : draws) {
    std::vector<int> tokens(vocabulary);
    std::iota(tokens.begin(), tokens.end(), 0);
    std::ranges::stable_sort(tokens, std::greater(), [&](int token) { return row[token]; });
    std::vector<double> totals;
    totals.reserve(tokens.size());
    for (double total = 0; const int token : tokens)
      totals.push_back(total += std::exp(row[token]));
    const auto token = [&](double total) {
      return tokens[std::ranges::upper_bound(totals, draw * total) - totals.begin()];
    };
    by_k.push_back(token(totals[k - 1]));
    by_p.push_back(token(*std::ranges::lower_bound(totals, p * totals.back())));
    row += vocabulary;
  }

  const sf::Device device = sf::Device::best();
  const auto matrix = device.upload(logits, rows, vocabulary);
  check("top k", top_k(matrix, device.upload(draws), k).to_vector(), by_k);
  check("top p", top_p(matrix, device.upload(draws), p).to_vector(), by_p);
}

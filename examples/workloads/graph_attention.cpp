// A graph attention layer (Veličković et al., ICLR 2018), forward and backward. A node's output is
// a mean of its neighbours' features, weighted by a softmax of their scores. Edges are grouped by
// their target, so the backward pass reaches their sources through `reduce_by_index`.
#include <numeric>

#include "check.hpp"

using Vector = sf::Array<double, 1>;
using Vectors = sf::Array<double, 2>;
using Nodes = sf::Array<int, 1>;

constexpr double slope = 0.2;

/// For each row, the sum of its products with the vector.
Vector dots(const Vectors& rows, const Vector& vector) {
  return sf::map(rows, [&](auto row) { return sf::sum(row * vector); });
}

Vectors scaled(const Vector& weights, const Vectors& rows) {
  return sf::map(weights, rows, [](auto weight, auto row) { return weight * row; });
}

Vector weights_of(const Vector& logits) {
  auto scores = sf::select(logits > 0, logits, slope * logits);
  return sf::exp(scores - sf::logsumexp(scores));
}

int main() {
  auto forward = sf::jit(
      [](sf::Segments edges, Nodes sources, Vectors features, Vector outgoing, Vector incoming) {
        return sf::map(sf::split(sources, edges), incoming, [&](auto neighbours, auto own) {
          return sf::sum(scaled(weights_of(outgoing[neighbours] + own), features[neighbours]));
        });
      });

  auto backward = sf::jit([](sf::Segments edges, Nodes sources, Vectors features, Vector outgoing,
                             Vector incoming, Vectors gradients) {
    auto of_node = [&](auto neighbours, auto own, auto gradient) {
      auto logits = outgoing[neighbours] + own;
      auto weights = weights_of(logits);
      auto of_weights = dots(features[neighbours], gradient);
      auto of_scores = weights * (of_weights - sf::sum(weights * of_weights));
      return sf::tuple(scaled(weights, sf::broadcast(gradient, sf::length(weights))),
                       sf::select(logits > 0, of_scores, slope * of_scores));
    };
    auto [messages, of_logits] = sf::map(sf::split(sources, edges), incoming, gradients, of_node);
    auto to_sources = [&](auto rows) {
      return sf::reduce_by_index(sources, sf::concat(rows), sf::length(features), sf::sum);
    };
    return sf::tuple(to_sources(messages), to_sources(of_logits), sf::map(of_logits, sf::sum));
  });

  constexpr std::size_t nodes = 200;
  constexpr std::size_t width = 24;
  auto degrees = random_values<int>(nodes, 0, 9);
  degrees[7] = 900;  // a hub
  const sf::Device device = sf::Device::best();
  const sf::Segments edges = device.segments_from_lengths(device.upload(degrees));
  const auto sources = device.upload(random_values<int>(edges.element_count(), 0, nodes));
  const std::vector<std::vector<double>> inputs{random_values<double>(nodes * width, -1, 1),
                                                random_values<double>(nodes, -1, 1),
                                                random_values<double>(nodes, -1, 1)};
  const auto gradients = random_values<double>(nodes * width, -1, 1);
  const auto call = [&](const auto& program, const auto& given, const auto&... rest) {
    return program(edges, sources, device.upload(given[0], nodes, width), device.upload(given[1]),
                   device.upload(given[2]), rest...);
  };
  const auto dot = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };

  // Each gradient must give the slope of the forward pass along a random direction.
  const auto [of_features, of_outgoing, of_incoming] =
      call(backward, inputs, device.upload(gradients, nodes, width));
  const std::vector found{of_features.to_vector(), of_outgoing.to_vector(),
                          of_incoming.to_vector()};
  for (std::size_t which = 0; which < inputs.size(); ++which) {
    constexpr double step = 1e-7;
    const auto direction = random_values<double>(inputs[which].size(), -1, 1);
    const auto loss_at = [&](double distance) {
      auto moved = inputs;
      for (std::size_t i = 0; i < direction.size(); ++i) moved[which][i] += distance * direction[i];
      return dot(call(forward, moved).to_vector(), gradients);
    };
    check("slope", dot(found[which], direction), (loss_at(step) - loss_at(-step)) / (2 * step),
          1e-5);
  }
}

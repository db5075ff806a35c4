// The eight queries of the IRIS-HEP benchmark for analysis description languages (ADL).
#include <algorithm>
#include <numbers>
#include <numeric>

#include "check.hpp"

/// `code` is 11 for an electron and 13 for a muon, and negative for their antiparticles.
struct Particle {
  BOOST_HANA_DEFINE_STRUCT(Particle, (float, pt), (float, phi), (float, eta), (float, mass),
                           (int, code), (float, b_tag));
};
using Particles = sf::Array<Particle, 1>;

constexpr float pi = std::numbers::pi_v<float>;

auto pt(auto particles) { return sf::get<"pt">(particles); }
auto phi(auto particles) { return sf::get<"phi">(particles); }
auto eta(auto particles) { return sf::get<"eta">(particles); }
auto code(auto particles) { return sf::get<"code">(particles); }

auto momentum(auto p) {
  return sf::tuple(pt(p) * sf::cos(phi(p)), pt(p) * sf::sin(phi(p)), pt(p) * sf::sinh(eta(p)),
                   sf::hypot(pt(p) * sf::cosh(eta(p)), sf::get<"mass">(p)));
}

auto mass(auto momentum) {
  auto [x, y, z, energy] = momentum;
  return sf::sqrt(sf::maximum(energy * energy - x * x - y * y - z * z, 0));
}

auto distance(auto a, auto b) {
  return sf::hypot(eta(a) - eta(b), pi - sf::abs(pi - sf::abs(phi(a) - phi(b))));
}

/// The indices and the mass of each pair of one flavour and opposite charges.
auto opposite_pairs(auto leptons) {
  auto n = sf::length(leptons);
  auto i = sf::iota(n * n) / n;
  auto j = sf::iota(n * n) % n;
  auto masses = mass(sf::add(momentum(leptons[i]), momentum(leptons[j])));
  return sf::tuple(i, j, masses)[i < j && code(leptons[i]) == -code(leptons[j])];
}

/// The transverse momentum and the best b-tag of the three jets whose mass is nearest a top
/// quark's.
auto best_triple(auto jets) {
  auto n = sf::length(jets);
  auto all = sf::iota(n * n * n);
  auto [i, j, k] = sf::tuple(all / (n * n), all / n % n, all % n);
  auto total = sf::add(sf::add(momentum(jets[i]), momentum(jets[j])), momentum(jets[k]));
  auto tags = sf::get<"b_tag">(jets);
  auto [miss, answer] =
      sf::tuple(sf::abs(mass(total) - 172.5),
                sf::tuple(sf::hypot(sf::get<0>(total), sf::get<1>(total)),
                          sf::maximum(sf::maximum(tags[i], tags[j]), tags[k])))[i < j && j < k];
  return sf::min_by(miss, answer);
}

auto isolated_pt(auto jets, auto leptons) {
  auto is_isolated = sf::map(
      jets, [&](auto jet) { return !sf::any(pt(leptons) > 10 && distance(jet, leptons) < 0.4); });
  return sf::sum(pt(jets)[pt(jets) > 30 && is_isolated]);
}

/// Of the missing momentum and the hardest lepton beside a Z boson, and whether there is one.
auto transverse_mass(auto missing, auto leptons) {
  auto [i, j, masses] = opposite_pairs(leptons);
  auto [first, second] = sf::min_by(sf::abs(masses - 91.2), sf::tuple(i, j));
  auto all = sf::iota(sf::length(leptons));
  auto others = leptons[all != first && all != second];
  auto third = sf::max_by(pt(others), others);
  return sf::tuple(sf::sqrt(2 * pt(missing) * pt(third) * (1 - sf::cos(phi(missing) - phi(third)))),
                   sf::length(leptons) > 2 && sf::length(masses) > 0);
}

int main() {
  auto queries = sf::jit([](sf::Array<float, 1> edges, const Particles& missing,
                            sf::Segments jet_runs, const Particles& all_jets,
                            sf::Segments lepton_runs, const Particles& all_leptons) {
    // The counts between uneven edges, and the total.
    auto plot = [&](auto xs) {
      return sf::tuple(
          sf::reduce_by_index(sf::upper_bound(edges, xs), 1, sf::length(edges) + 1, sf::add),
          sf::sum(xs));
    };
    auto jets = sf::split(all_jets, jet_runs);
    auto leptons = sf::split(all_leptons, lepton_runs);
    auto has_two_hard = sf::map(jets, [](auto row) { return sf::sum(pt(row) > 40) >= 2; });
    auto has_three = sf::map(jets, [](auto row) { return sf::length(row) >= 3; });
    auto has_z = sf::map(leptons, [](auto row) {
      auto [i, j, masses] = opposite_pairs(row);
      return sf::any(sf::abs(code(row[i])) == 13 && masses > 60 && masses < 120);
    });
    auto [top_pt, top_tag] = sf::map(jets, [](auto row) { return best_triple(row); })[has_three];
    auto isolated = sf::map(jets, leptons, [](auto a, auto b) { return isolated_pt(a, b); });
    auto [masses, has_third] =
        sf::map(missing, leptons, [](auto a, auto b) { return transverse_mass(a, b); });
    return std::array{plot(pt(missing)),
                      plot(pt(all_jets)),
                      plot(pt(all_jets)[sf::abs(eta(all_jets)) < 1]),
                      plot(pt(missing)[has_two_hard]),
                      plot(pt(missing)[has_z]),
                      plot(top_pt),
                      plot(top_tag),
                      plot(isolated),
                      plot(masses[has_third])};
  });

  // Three events. Massless particles that fly apart have a mass of 2 sqrt(pt pt).
  const auto at = [](float pt, float phi, int code = 0, float b_tag = 0, float eta = 0) {
    return Particle{pt, phi, eta, 0, code, b_tag};
  };
  const std::vector<Particle> missing{at(25, 0), at(70, 1), at(12, 2)};
  const std::vector<Particle> jets{at(80, 0, 0, 0.25), at(50, pi, 0, 0.75), at(500, 1, 0, 0.9, 2),
                                   at(45, pi / 2, 0, 0.5), at(35, 3)};
  const std::vector<Particle> leptons{at(45, -3, 13), at(46, pi - 3, -13), at(16, pi, 11),
                                      at(9, 1, -13),  at(40, 0, 11),       at(50, pi, -11),
                                      at(5, 3, 13)};
  const std::vector<std::pair<const char*, std::vector<float>>> answers{
      {"1. missing momentum", {25, 70, 12}},
      {"2. jets", {80, 50, 500, 45, 35}},
      {"3. central jets", {80, 50, 45, 35}},
      {"4. two hard jets", {25}},
      {"5. a muon pair near the Z", {25}},
      {"6. the best triple", {std::hypot(80.F - 50, 45.F)}},
      {"6. its b-tag", {0.75}},
      {"7. isolated jets", {500 + 45, 0, 35}},
      {"8. transverse mass", {2 * std::sqrt(25.F * 16)}}};

  const std::vector<float> edges{0.6, 20, 42, 60, 100};
  const sf::Device device = sf::Device::best();
  const auto plots = queries(device.upload(edges), device.upload(missing),
                             device.segments(device.upload({0, 4, 4, 5})), device.upload(jets),
                             device.segments(device.upload({0, 4, 6, 7})), device.upload(leptons));
  for (std::size_t query = 0; query < answers.size(); ++query) {
    const auto& [name, values] = answers[query];
    std::vector<int> counts(edges.size() + 1);
    for (const float x : values) ++counts[std::ranges::upper_bound(edges, x) - edges.begin()];
    check(name, std::get<0>(plots[query]).to_vector(), counts);
    check("   total", std::get<1>(plots[query]).item(), std::reduce(values.begin(), values.end()),
          1e-5);
  }
}

// The ten group-by questions of the h2oai database benchmark. Its strings are codes here.
#include <algorithm>
#include <map>
#include <numeric>

#include "check.hpp"

/// Four keys of few values, two of many, and three measures.
struct Row {
  std::int8_t id1, id2, id4, id5;
  std::int16_t id3, id6;
  int v1, v2;
  double v3;
};
BOOST_HANA_ADAPT_STRUCT(Row, id1, id2, id4, id5, id3, id6, v1, v2, v3);

using Rows = std::vector<Row>;

/// What `answer` makes of each group, in the order of the keys.
template <class Key, class Answer>
std::vector<double> on_host(const Rows& table, Key key, Answer answer) {
  std::map<decltype(key(Row())), Rows> groups;
  for (const Row& row : table) groups[key(row)].push_back(row);
  std::vector<double> answers;
  answers.reserve(groups.size());
  for (const auto& [id, rows] : groups) answers.push_back(answer(rows));
  return answers;
}

double mean(const Rows& rows, auto term) {
  double sum = 0;
  for (const Row& row : rows) sum += std::invoke(term, row);
  return sum / double(rows.size());
}

double covariance(const Rows& rows, auto a, auto b) {
  return mean(rows, [&](const Row& row) { return double(row.*a) * row.*b; }) -
         mean(rows, a) * mean(rows, b);
}

Rows by_v3(Rows rows) {
  std::ranges::sort(rows, std::greater(), &Row::v3);
  return rows;
}

int main() {
  auto questions = sf::jit([](sf::Array<Row, 1> table) {
    const auto [id1, id2, id4, id5, id3, id6, v1, v2, v3] = table;
    const auto by = [](const auto& keys, const auto& values, auto answer) {
      return sf::map(sf::get<1>(sf::group_by(keys, values)), answer);
    };
    const auto spread = [](auto g) {
      const auto count = sf::cast<double>(sf::length(g));
      return sf::tuple(sf::median(g), sf::sqrt(sf::variance(g) * count / (count - 1)));
    };
    const auto range = [](auto g) { return sf::max(sf::get<0>(g)) - sf::min(sf::get<1>(g)); };
    const auto correlation_squared = [](auto g) {
      const auto [a, b] = g;
      const auto product = sf::mean(a * b) - sf::mean(a) * sf::mean(b);
      return product * product / (sf::variance(a) * sf::variance(b));
    };
    return sf::tuple(
        by(id1, v1, sf::sum), by(sf::tuple(id1, id2), v1, sf::sum),
        by(id3, sf::tuple(v1, v3),
           [](auto g) { return sf::tuple(sf::sum(sf::get<0>(g)), sf::mean(sf::get<1>(g))); }),
        by(id4, sf::tuple(v1, v2, v3), sf::mean), by(id6, sf::tuple(v1, v2, v3), sf::sum),
        by(sf::tuple(id4, id5), v3, spread), by(id3, sf::tuple(v1, v2), range),
        sf::concat(by(id6, v3, [](auto g) { return sf::get<0>(sf::top_k(g, 2)); })),
        by(sf::tuple(id2, id4), sf::tuple(v1, v2), correlation_squared),
        by(sf::tuple(id1, id2, id3, id4, id5, id6), v3,
           [](auto g) { return sf::tuple(sf::sum(g), sf::length(g)); }));
  });

  Rows table(4'000);
  for (Row& row : table) {
    const auto few = random_values<std::int8_t>(6, 1, 6);
    const auto many = random_values<std::int16_t>(2, 1, 100);
    row = {few[0], few[1],  few[2],
           few[3], many[0], many[1],
           few[4], few[5],  random_values<double>(1, 0, 100)[0]};
  }
  const auto [q1, q2, q3, q4, q5, q6, q7, q8, q9, q10] =
      questions(sf::Device::best().upload(table));

  const auto verify = [&](const char* name, const auto& found, auto key, auto answer) {
    check(name, found.to_vector(), on_host(table, key, answer), 1e-9);
  };
  const auto key = [](auto... members) {
    return [=](const Row& row) { return std::tuple(row.*members...); };
  };
  const auto mean_of = [](auto member) { return [=](const Rows& g) { return mean(g, member); }; };
  const auto sum_of = [](auto member) {
    return [=](const Rows& g) { return mean(g, member) * double(g.size()); };
  };
  verify("sum of v1 by id1", q1, key(&Row::id1), sum_of(&Row::v1));
  verify("sum of v1 by id1, id2", q2, key(&Row::id1, &Row::id2), sum_of(&Row::v1));
  verify("sum of v1 by id3", std::get<0>(q3), key(&Row::id3), sum_of(&Row::v1));
  verify("mean of v3 by id3", std::get<1>(q3), key(&Row::id3), mean_of(&Row::v3));
  verify("mean of v2 by id4", std::get<1>(q4), key(&Row::id4), mean_of(&Row::v2));
  verify("sum of v3 by id6", std::get<2>(q5), key(&Row::id6), sum_of(&Row::v3));
  verify("median of v3 by id4, id5", std::get<0>(q6), key(&Row::id4, &Row::id5), [](const Rows& g) {
    return (by_v3(g)[(g.size() - 1) / 2].v3 + by_v3(g)[g.size() / 2].v3) / 2;
  });
  verify("deviation of v3 by id4, id5", std::get<1>(q6), key(&Row::id4, &Row::id5),
         [](const Rows& g) {
           return std::sqrt(covariance(g, &Row::v3, &Row::v3) * double(g.size()) /
                            double(g.size() - 1));
         });
  verify("range by id3", q7, key(&Row::id3), [](const Rows& g) {
    return std::ranges::max(g, {}, &Row::v1).v1 - std::ranges::min(g, {}, &Row::v2).v2;
  });
  const auto first = on_host(table, key(&Row::id6), [](const Rows& g) { return by_v3(g)[0].v3; });
  const auto second =
      on_host(table, key(&Row::id6), [](const Rows& g) { return by_v3(g).at(1).v3; });
  std::vector<double> top_two;
  for (std::size_t group = 0; group < first.size(); ++group)
    top_two.insert(top_two.end(), {first[group], second[group]});
  check("top two of v3 by id6", q8.to_vector(), top_two);
  verify("correlation by id2, id4", q9, key(&Row::id2, &Row::id4), [](const Rows& g) {
    return std::pow(covariance(g, &Row::v1, &Row::v2), 2) / covariance(g, &Row::v1, &Row::v1) /
           covariance(g, &Row::v2, &Row::v2);
  });
  const auto all = key(&Row::id1, &Row::id2, &Row::id3, &Row::id4, &Row::id5, &Row::id6);
  verify("sum of v3 by all", std::get<0>(q10), all, sum_of(&Row::v3));
  verify("count by all", std::get<1>(q10), all, [](const Rows& g) { return double(g.size()); });
}

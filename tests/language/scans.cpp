// Element i of a scan obeys every rule of the reduction of its prefix.
#include "tests/language/answers.hpp"

using namespace sf::test;
using Ints = sf::Array<int, 1>;

namespace {

/// Runs `body` on a flat array, and on rows, columns and ragged rows that are copies of it.
template <class T>
class Layouts {
 public:
  template <class Body>
  explicit Layouts(Body body)
      : flat_(sf::jit([&](const sf::Array<T, 1>& xs) { return body(xs); }).handle()),
        rows_(sf::jit([&](const sf::Array<T, 2>& xs) { return sf::map(xs, body); }).handle()),
        columns_(sf::jit([&](const sf::Array<T, 2>& xs) {
                   return sf::transpose(body(sf::transpose(xs)));
                 }).handle()),
        ragged_(sf::jit([&](const sf::Segments& runs, const sf::Array<T, 1>& xs) {
                  return sf::concat(sf::map(sf::split(xs, runs), body));
                }).handle()) {}

  /// `compare(found)` sees each scan of `elements`.
  void check(const sf::Device& device, const std::vector<T>& elements,
             const std::function<void(const Numbers&)>& compare) const {
    const auto length = static_cast<int>(elements.size());
    std::vector<T> twice = elements;
    twice.insert(twice.end(), elements.begin(), elements.end());
    std::vector<T> interleaved;
    for (const T element : elements) interleaved.insert(interleaved.end(), 2, element);
    const auto each = [&](const char* layout, const std::vector<sf::dynamic::Buffer>& results) {
      CAPTURE(layout, length);
      const Numbers all = numbers_of(results[0].view);
      for (auto row = all.begin(); row != all.end(); row += length) compare({row, row + length});
    };
    const auto flat = device.upload(twice);
    const auto rows = device.upload(twice, 2, length);
    const auto columns = device.upload(interleaved, 2, length).with_strides(1, 2);
    const auto one = device.upload(elements);
    const sf::Segments runs = runs_of(device, {0, length, 0, length});
    each("flat", flat_({one.handle()}));
    each("rows", rows_({rows.handle()}));
    each("columns", columns_({columns.handle()}));
    each("ragged", ragged_({runs.handle(), flat.handle()}));
  }

 private:
  sf::dynamic::Program flat_;
  sf::dynamic::Program rows_;
  sf::dynamic::Program columns_;
  sf::dynamic::Program ragged_;
};

}  // namespace

TEST_CASE("a scan applies its initial value once, along any axis", "[scans]") {
  ON_EACH(devices());
  const auto flat = sf::jit([](const Ints& xs) {
    return sf::tuple(sf::scan(xs, sf::add, 100), sf::exclusive_scan(xs, sf::sum, 100),
                     sf::exclusive_scan(xs, sf::argmax), sf::scan(xs, sf::mean));
  });
  check_answers({{101, 102, 104, 106}, {100, 101, 102, 104}, {-1, 0, 0, 2}, {1, 1, 4.0 / 3, 1.5}},
                flat, device.upload({1, 1, 2, 2}));
  check_answers({{}, {}}, flat, device.empty<int>(0));

  const auto middle = sf::jit([](const sf::Array<int, 3>& xs, const Ints& start) {
    return sf::scan(xs, sf::axes(1), sf::add, start);
  });
  check_answers({{11, 12, 14, 16, 25, 26, 32, 34}}, middle,
                device.upload({1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2), device.upload({10, 20}));

  const auto ragged = sf::jit([](const sf::Segments& runs, const Ints& xs, const Ints& start) {
    return sf::segmented_scan(xs, runs, sf::add, start);
  });
  check_answers({{12, 15, 34}}, ragged, device.segments(device.upload({1, 3, 3, 4})),
                device.upload({1, 2, 3, 4, 5}), device.upload({10, 20, 30}));
}

TEST_CASE("a scan keeps its operands in the order of the array, reversed or not", "[scans]") {
  ON_EACH(devices_for_lowering());
  const Layouts<int> hashes(
      [](const auto& xs) { return sf::get<0>(sf::scan(hash_terms(sf::reverse(xs)), digits)); });
  const auto xs = whole_numbers<int>(by_device(device, 40'003, 4'099), 0, 99);
  Numbers expected;
  std::uint32_t hash = 0;
  for (auto x = xs.rbegin(); x != xs.rend(); ++x)
    expected.push_back(hash = append_to_hash(hash, *x));
  hashes.check(device, xs, [&](const Numbers& found) { CHECK((found == expected)); });
}

TEST_CASE("a running sum has a safe accumulator", "[scans]") {
  ON_EACH(devices());
  const Layouts<sf::Half> sums([](const auto& xs) { return sf::scan(xs, sf::sum); });
  constexpr int length = 100'000;
  Numbers expected;
  for (int count = 1; count <= length; ++count) expected.push_back(sf::Half(count / 2.0));
  CHECK(expected.back() == 49'984);
  sums.check(device, std::vector(length, sf::Half(0.5)),
             [&](const Numbers& found) { CHECK((found == expected)); });
}

TEST_CASE("a running float sum is as accurate as a sum", "[scans]") {
  ON_EACH(devices());
  const auto sums = sf::jit([](const sf::Array<float, 1>& xs) { return sf::scan(xs, sf::add); });
  const auto xs = device.upload(std::vector(is_simulated(device) ? 20'000 : 3'000'000, 0.1F));
  const std::vector<float> running = sums(xs).to_vector();
  double worst = 0;
  for (std::size_t i = 0; i < running.size(); ++i)
    worst = std::max(worst, std::abs(running[i] / (double(0.1F) * double(i + 1)) - 1));
  CHECK(worst <= 1e-5);
}

TEST_CASE("empty states make no NaN in a scan", "[scans]") {
  ON_EACH(devices());
  const Layouts<float> running([](const auto& xs) { return sf::scan(xs, sf::logsumexp); });
  running.check(device, {2, -INFINITY, -INFINITY}, [](const Numbers& found) {
    CHECK(found == Numbers{2, 2, 2});
  });
}

TEST_CASE("maps fuse into a scan and out of it", "[scans]") {
  ON_EACH(devices());
  const auto drawdown = sf::jit([](const sf::Segments& runs, const Ints& prices) {
    return sf::map(sf::split(prices * 2, runs),
                   [](auto row) { return sf::max(sf::scan(row, sf::max) - row); });
  });
  const sf::Segments runs = runs_of(device, {4, 1});
  const auto prices = device.upload({3, 9, 4, 7, 1});
  check_answers({{10, 0}}, drawdown, runs, prices);
  CHECK(drawdown.explain(runs, prices).stages.size() == 1);
}

TEST_CASE("a scan refuses what a reduction does", "[scans]") {
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::scan(xs, sf::mean, 0); }),
                    mentions("scan: this reduction takes no initial value"));
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::scan(xs, sf::add, xs); }),
                    mentions("scan: the initial value has rank 1"));
  CHECK_THROWS_WITH(sf::jit([](const Ints& xs) { return sf::scan(xs, sf::axes(1), sf::add); }),
                    mentions("no axis 1"));
}

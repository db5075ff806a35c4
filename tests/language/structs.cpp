// Structs as elements, parameters, accumulators and results, and wide accumulators.
#include "tests/language/common.hpp"

using namespace sf::test;

struct Pixel {
  int result;
  float error;
  float jacobian[6];
};
BOOST_HANA_ADAPT_STRUCT(Pixel, result, error, jacobian);

namespace {

struct Span {
  BOOST_HANA_DEFINE_STRUCT(Span, (std::int8_t, first), (double, last));
};

/// Padded, nested and of mixed widths.
struct Event {
  BOOST_HANA_DEFINE_STRUCT(Event, (bool, present), (Span, span), (std::array<short, 3>, counts));
};

constexpr auto merge_events = sf::monoid(Event{}, [](auto a, auto b) {
  auto [a_present, a_span, a_counts] = a;
  const auto b_span = sf::get<"span">(b);
  const auto span = sf::with<"last">(a_span, sf::get<"last">(b_span));
  const auto both = sf::make<Event>(true, span, sf::add(a_counts, sf::get<"counts">(b)));
  return sf::select(!a_present, b, sf::select(sf::get<"present">(b), both, a));
});

std::vector<Event> events(int count) {
  std::vector<Event> all;
  for (const short i : whole_numbers<short>(count, 0, 99)) {
    all.push_back({true, {static_cast<std::int8_t>(i), i + 0.5}, {1, i, static_cast<short>(-i)}});
  }
  return all;
}

/// The 32 terms of KFusion's tracking step.
auto tracking_terms(const sf::Scalar<Pixel>& pixel) {
  const auto [result, error, jacobian] = pixel;
  std::array<sf::Scalar<float>, 32> terms{error * error};
  std::size_t next = 1;
  for (const auto& slope : jacobian) terms[next++] = error * slope;
  for (std::size_t i = 0; i < 6; ++i) {
    for (std::size_t j = i; j < 6; ++j) terms[next++] = jacobian[i] * jacobian[j];
  }
  terms[next++] = 1;
  terms = sf::select(result >= 1, terms, std::array<float, 32>{});
  for (const auto& rejected : {result == -4, result == -5, result > -4 && result < 1}) {
    terms[next++] = sf::cast<float>(rejected);
  }
  return terms;
}

using Word = std::uint64_t;

/// Affine maps with one slope and many offsets: the state is coupled, and does not commute.
/// `reduce(items, monoid)` folds them, and the result is a checksum of its answer.
template <std::size_t Offsets, int Rank>
auto compose_affine_maps(const sf::Array<Word, Rank>& xs, auto reduce) {
  const auto compose = sf::monoid(sf::tuple(1, std::array<Word, Offsets>{}), [](auto a, auto b) {
    auto [slope, offsets] = b;
    for (std::size_t i = 0; i < Offsets; ++i) offsets[i] += sf::get<1>(a)[i] * slope;
    return sf::tuple(sf::get<0>(a) * slope, offsets);
  });
  std::array<sf::Array<Word, Rank>, Offsets> offsets;
  for (std::size_t i = 0; i < Offsets; ++i) offsets[i] = xs + i;
  const auto [slope, sums] = reduce(sf::tuple(xs | 1, offsets), compose);
  auto checksum = slope;
  for (const auto& sum : sums) checksum = checksum * 3 + sum;
  return checksum;
}

template <std::size_t Offsets>
auto compose_affine_maps() {
  return sf::jit([](sf::Array<Word, 2> rows) {
    return compose_affine_maps<Offsets>(
        rows, [](auto items, auto compose) { return sf::segmented_reduce(items, compose); });
  });
}

template <std::size_t Offsets>
auto compose_ragged_and_keyed() {
  return sf::jit([](sf::Segments rows, sf::Array<Word, 1> xs) {
    const auto keys = sf::cast<int>(xs % 5);
    return sf::tuple(
        compose_affine_maps<Offsets>(
            xs,
            [&](auto items, auto compose) { return sf::segmented_reduce(items, rows, compose); }),
        compose_affine_maps<Offsets>(xs, [&](auto items, auto compose) {
          return sf::reduce_by_index(keys, items, 6, compose);
        }));
  });
}

}  // namespace

TEST_CASE("structs are elements, accumulators, initial values and results", "[structs]") {
  const auto program = sf::jit([](sf::Array<Event, 2> rows, sf::Scalar<Event> start) {
    return sf::segmented_reduce(rows, merge_events, start);
  });
  const Event start{true, {-7, 0}, {100, 0, 0}};
  for (const sf::Device& device : devices()) {
    const std::vector<Event> all = events(3 * 701);
    const auto rows = device.upload(all, 3, 701);
    const Reference reference(program, rows, start);
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(device, strategy);
      CHECK(reference.difference({}, program.with({strategy}), rows, start) == "");
    }
    const Event last = program(rows, device.upload(start)).to_vector().back();
    CHECK(last.span.first == -7);
    CHECK(last.span.last == all.back().span.last);
    CHECK(last.counts[0] == 801);
  }
}

TEST_CASE("arrays of structs are made, and reduced by member, ragged and by key", "[structs]") {
  const auto program =
      sf::jit([](sf::Array<Event, 1> all, sf::Segments runs, sf::Array<int, 1> keys) {
        const auto [first, last] = sf::sum(sf::get<"span">(all));
        return sf::tuple(first, last, sf::make<Span>(3, sf::cast<double>(keys)),
                         sf::segmented_reduce(all, runs, merge_events),
                         sf::reduce_by_index(keys, all, 5, merge_events));
      });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK(difference(program, device.upload(events(3000)),
                     device.segments(device.upload({0, 1, 1, 2900, 3000})),
                     device.upload(whole_numbers<int>(3000, 0, 3))) == "");
  }
}

TEST_CASE("KFusion's 32 sums over a window are one kernel", "[structs]") {
  const auto program = sf::jit([](sf::Array<Pixel, 2> window) {
    return sf::sum(sf::map(sf::flatten(window), tracking_terms));
  });
  constexpr int height = 30;
  constexpr int pitch = 64;
  std::vector<Pixel> image;
  for (const int result : whole_numbers<int>(height * pitch, -5, 2)) {
    image.push_back(
        {result, result >= 1 ? 2 : NAN, {1, -2, 3, 0.5, static_cast<float>(result), 6}});
  }
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto pixels = device.upload(image);
    const auto window = device.view(pixels.data() + 3, height, 50).with_strides(pitch, 1);
    CHECK(program.explain(window).kernel_count() == 1);
    CHECK(program.explain(window).temporary_bytes == 0);
    CHECK(difference(program, window) == "");
    std::vector<float> sums;
    for (const auto& sum : program(window)) sums.push_back(sum.item());
    CHECK(sums[0] == 4 * sums[28]);
    CHECK(sums[28] + sums[29] + sums[30] + sums[31] == height * 50);
  }
}

TEST_CASE("a coupled accumulator may have 4 KiB, and no more", "[structs]") {
  const auto largest = compose_affine_maps<511>();
  CHECK_THROWS_WITH(compose_affine_maps<512>(), mentions("4096"));
  // The largest takes 20 s to compile, so a short run only plans it.
  const auto program = runs_long() ? largest : compose_affine_maps<40>();
  for (const sf::Device& device : devices()) {
    const auto rows = device.upload(whole_numbers<std::uint64_t>(2 * 300, 0, 1000), 2, 300);
    const Reference reference(program, rows);
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(device, strategy);
      CHECK(largest.with({strategy}).explain(rows).stages.size() == 1);
      if (strategy != sf::Strategy::automatic && !runs_long()) continue;
      CHECK(reference.difference({}, program.with({strategy}), rows) == "");
    }
  }
}

TEST_CASE("ragged and keyed accumulators may be too large for any registers", "[structs]") {
  const auto program =
      runs_long() ? compose_ragged_and_keyed<511>() : compose_ragged_and_keyed<128>();
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto rows = device.segments(device.upload(std::vector{1, 4, 4, 290, 300}));
    CHECK(difference(program, rows, device.upload(whole_numbers<Word>(300, 0, 1000))) == "");
  }
}

TEST_CASE("a chunk fold gives its monoid's answer", "[structs]") {
  // The sum of the indices of the true elements, from 32-bit offsets within each chunk.
  const auto index_sum =
      sf::monoid(0, sf::add, sf::commutative)
          .with_fold([](auto hit) { return sf::tuple(sf::cast<int>(hit), 0); },
                     [](auto local, auto hit, auto offset) {
                       return sf::select(hit, sf::add(local, sf::tuple(1, offset)), local);
                     },
                     [](auto local, auto /*count*/, auto first) {
                       const auto [hits, offsets] = sf::cast<std::int64_t>(local);
                       return hits * first + offsets;
                     });
  const auto program =
      sf::jit([&](sf::Array<bool, 2> rows) { return sf::segmented_reduce(rows, index_sum, 5); });
  constexpr std::int64_t length = 4001;
  std::vector<bool> hits(2 * length, true);
  hits[length + 1000] = false;
  constexpr std::int64_t all = 5 + length * (length - 1) / 2;
  for (const sf::Device& device : devices()) {
    for (const sf::Strategy strategy : strategies) {
      CAPTURE(device, strategy);
      CHECK(program.with({strategy})(device.upload(hits, 2, length)).to_vector() ==
            std::vector{all, all - 1000});
    }
  }
}

TEST_CASE("a chunk fold is never closed with only dropped elements", "[structs]") {
  // Closing no elements would divide 0 by 0.
  const auto of_one =
      sf::monoid(-1.F, sf::maximum, sf::commutative)
          .with_fold([](auto x) { return sf::tuple(x, 1.F); },
                     [](auto local, auto x, auto) { return sf::add(local, sf::tuple(x, 1.F)); },
                     [](auto local, auto, auto) { return sf::get<0>(local) / sf::get<1>(local); });
  const auto program =
      sf::jit([&](sf::Array<float, 1> xs) { return sf::reduce(xs[xs > 0], of_one); });
  std::vector<float> values(1000, -2);
  values[700] = 5;
  for (const sf::Device& device : devices()) CHECK(program(device.upload(values)).item() == 5);
}

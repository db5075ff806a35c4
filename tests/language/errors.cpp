// Bad input gets an error that names the cause, and the next call works.
#include "tests/language/common.hpp"

using namespace sf::test;

TEST_CASE("misuse while tracing is refused with the reason", "[errors]") {
  using Bytes = sf::Array<std::uint8_t, 1>;
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return xs + 256; }),
                    mentions("256") && mentions("u8"));
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return xs > -1; }), mentions("-1"));
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return xs * 0.5; }), mentions("0.5"));
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return sf::exp(xs); }),
                    mentions("exp") && mentions("u8"));
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return xs + Bytes(); }), mentions("assigned"));
  CHECK_THROWS_WITH(sf::jit([](const Bytes& xs) { return sf::sum(xs, sf::axes(1)); }),
                    mentions("axis"));
  CHECK_THROWS_WITH(sf::jit([](sf::Array<int, 6> xs) { return sf::broadcast(xs, 2); }),
                    mentions("rank"));
  CHECK_THROWS_WITH(sf::jit([](sf::Segments runs, const Bytes& xs) { return sf::split(xs, runs); }),
                    mentions("concat"));
  CHECK_THROWS_WITH(sf::iota(3), mentions("outside sf::jit"));

  const sf::Segments captured = sf::Device::cpu().segments(sf::Device::cpu().upload({0, 1}));
  CHECK_THROWS_WITH(sf::jit([&](const Bytes& xs) { return sf::sum(xs, captured); }),
                    mentions("parameter"));

  Bytes escaped;
  sf::jit([&](const Bytes& xs) { return escaped = xs; });
  CHECK_THROWS_WITH(sf::jit([&](const Bytes& xs) { return xs + escaped; }),
                    mentions("other than its own"));

  sf::Scalar<std::uint8_t> element;
  const auto leak_element = [&](const Bytes& xs) {
    sf::map(xs, [&](auto x) { return element = x; });
    return element;
  };
  CHECK_THROWS_AS(sf::jit(leak_element), sf::Error);
}

TEST_CASE("bad arguments are refused before anything is written", "[errors]") {
  const auto add = sf::jit([](sf::Array<int, 1> xs, sf::Array<int, 1> ys, sf::Scalar<short> end) {
    return xs + sf::slice(ys, 0, end);
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1, 2, 3});
    const auto out = device.upload({0, 0, 0});
    const auto call = add.into(out);
    CHECK_THROWS_WITH(call(xs, xs, 2), mentions("3") && mentions("2") && mentions("disagree"));
    CHECK_THROWS_WITH(call(xs, xs, 4), mentions("slice") && mentions("4"));
    CHECK_THROWS_WITH(call(xs, xs, 70'000), mentions("70000") && mentions("i16"));
    CHECK_THROWS_WITH(call(xs, device.view<int>(nullptr, 3), 3), mentions("null"));
    CHECK_THROWS_WITH(call(xs, device.view(xs.data(), -3), 3), mentions("-3"));
    CHECK_THROWS_WITH(call(xs, out.with_strides(0), 3), mentions("overlap"));
    CHECK_THROWS_WITH(add.into(out.with_strides(0))(xs, xs, 3), mentions("overlap"));
    CHECK_THROWS_WITH(add.into(device.view(out.data(), 2))(xs, xs, 3),
                      mentions("2") && mentions("3"));
    CHECK_THROWS_AS(call(xs, sf::Buffer<int, 1>(), 3), sf::Error);
    if (!device.is_cpu()) {
      CHECK_THROWS_WITH(call(xs, sf::Device::cpu().upload({1, 2, 3}), 3), mentions("device"));
      CHECK_THROWS_WITH(sf::Device::cpu().segments(xs), mentions("upload"));
    }
    CHECK(out.to_vector() == std::vector{0, 0, 0});
    call(xs, xs, 3);
    CHECK(out.to_vector() == std::vector{2, 4, 6});
  }
}

TEST_CASE("bad memory requests are refused", "[errors]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK_THROWS_WITH(device.upload({1, 2, 3}, 2, 2), mentions("3"));
    CHECK_THROWS_WITH(device.empty<int>(-1), mentions("-1"));
    CHECK_THROWS_WITH(device.empty<int>(1LL << 55), mentions("memory"));
    CHECK_THROWS_AS(device.empty<int>(1LL << 40, 1LL << 40), sf::Error);
    CHECK_THROWS_WITH(device.empty<int>(2).extent(1), mentions("axis 1"));
    CHECK_THROWS_WITH((sf::View<float, 1>(device.empty<int>(2).handle())),
                      mentions("f32") && mentions("i32"));
    CHECK(device.upload(5).item() == 5);
  }
}

TEST_CASE("bad offsets name their segment", "[errors]") {
  const auto sums =
      sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) { return sf::sum(xs, runs); });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    CHECK_THROWS_WITH(device.segments(device.upload({0, 4, 2, 5})), mentions("segment 1"));
    CHECK_THROWS_WITH(device.segments(device.upload({-1, 4})), mentions("segment 0"));
    CHECK_THROWS_WITH(device.segments_from_lengths(device.upload({1, 1, -1})),
                      mentions("segment 2"));
    CHECK_THROWS_WITH(device.segments_from_sorted_keys(device.upload({1, 3, 2})),
                      mentions("sorted"));
    const auto xs = device.upload({1, 2, 3});
    CHECK_THROWS_WITH(sums(device.segments(device.upload({0, 1, 4})), xs),
                      mentions("segment") && mentions("4"));
    CHECK_THROWS_WITH(sums(sf::Segments(), xs), mentions("device.segments"));
    CHECK(sums(device.segments(device.upload({0, 3})), xs).to_vector()[0] == 6);
  }
}

TEST_CASE("an index out of range raises one error, unless select passes it by", "[errors]") {
  const auto gather = sf::jit([](sf::Array<int, 1> table, sf::Array<std::int64_t, 2> indices) {
    return sf::segmented_reduce(sf::select(indices == -1, 0, table[indices]), sf::add);
  });
  constexpr int length = 1029;
  for (const sf::Device& device : devices()) {
    const auto table = device.upload({1, 2});
    for (const sf::Strategy strategy : strategies) {
      const auto forced = gather.with({strategy});
      const auto run = [&](std::int64_t position, std::int64_t index) {
        std::vector<std::int64_t> indices(length, 1);
        indices[position] = index;
        return forced(table, device.upload(indices, 1, length)).to_vector()[0];
      };
      for (const std::int64_t position : edge_positions(length)) {
        CAPTURE(device, strategy, position);
        const std::int64_t wild[] = {2, -2, std::int64_t{1} << 32};
        CHECK_THROWS_WITH(run(position, wild[position % 3]), mentions("out of range"));
        CHECK(run(position, -1) == 2 * (length - 1));
      }
    }
  }
}

TEST_CASE("a key out of range raises one error", "[errors]") {
  const auto count = sf::jit(
      [](sf::Array<std::int64_t, 1> keys) { return sf::reduce_by_index(keys, 1, 2, sf::add); });
  const auto weigh = sf::jit([](sf::Array<std::int64_t, 1> keys) {
    return sf::reduce_by_index(keys, 0.5F, 2, sf::add, sf::any_order);
  });
  constexpr int length = 1029;
  for (const sf::Device& device : devices()) {
    std::vector<std::int64_t> keys(length, 1);
    for (const std::int64_t position : edge_positions(length)) {
      CAPTURE(device, position);
      const std::int64_t wild[] = {2, -1, std::int64_t{1} << 32};
      keys[position] = wild[position % 3];
      CHECK_THROWS_WITH(count(device.upload(keys)).to_vector(), mentions("key"));
      CHECK_THROWS_WITH(weigh(device.upload(keys)).to_vector(), mentions("key"));
      keys[position] = 1;
    }
    CHECK(count(device.upload(keys)).to_vector() == std::vector{0, length});
    CHECK(weigh(device.upload(keys)).to_vector() == std::vector{0.0F, length / 2.0F});
  }
}

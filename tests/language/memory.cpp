// Buffers, views, segments and calls.
#include <cstdlib>
#include <list>
#include <new>

#include "src/program_state.hpp"
#include "tests/language/common.hpp"

using namespace sf::test;

namespace {

thread_local std::int64_t allocations = 0;

const auto& parse_rows() {
  static const auto program = sf::jit([](sf::Array<int, 2> rows) {
    return sf::get<0>(sf::segmented_reduce(sf::tuple(rows, rows * 0 + 31), digits));
  });
  return program;
}

}  // namespace

void* operator new(std::size_t bytes) {
  ++allocations;
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(std::max<std::size_t>(bytes, 1));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("what is uploaded comes back", "[memory]") {
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const std::vector<bool> flags{true, false, true};
    CHECK(device.upload(flags).to_vector() == flags);
    CHECK(device.upload(std::list{1.5, 2.5}).to_vector() == std::vector{1.5, 2.5});
    CHECK(device.upload(sf::Half(0.5)).item() == 0.5F);
    CHECK(device.upload(std::vector<int>{}, 0, 4).to_vector().empty());

    const sf::Buffer<int, 2> matrix = device.upload({1, 2, 3, 4, 5, 6}, 2, 3);
    const sf::View<const int, 2> flipped = device.view(matrix.data() + 2, 3, 2).with_strides(-1, 3);
    CHECK(flipped.to_vector() == std::vector{3, 6, 2, 5, 1, 4});
    CHECK((flipped.size() == 6 && flipped.extent(0) == 3 && flipped.stride(1) == 3));
    CHECK(flipped.device() == device);
    CHECK(sf::Buffer<int, 2>(matrix.owning_handle()).data() == matrix.data());
  }
}

TEST_CASE("a view gives what its copy gives", "[memory]") {
  constexpr int count = 5;
  constexpr int length = 203;
  struct Layout {
    int start;
    int row_stride;
    int stride;
  };
  const Layout layouts[] = {
      {1, length, 1}, {3, length + 6, 1}, {2 * count * length, -2 * length, -2}, {7, 1, 0}};
  for (const sf::Device& device : devices()) {
    const auto memory = device.upload(whole_numbers<int>(3 * count * length, 0, 9));
    for (const Layout& layout : layouts) {
      const auto view = device.view(memory.data() + layout.start, count, length)
                            .with_strides(layout.row_stride, layout.stride);
      const Reference copy(parse_rows(), device.upload(view.to_vector(), count, length));
      for (const sf::Strategy strategy : strategies) {
        CAPTURE(device, strategy, layout.start);
        CHECK(copy.difference({}, parse_rows().with({strategy}), view) == "");
      }
    }
  }
}

TEST_CASE("into writes its views and nothing between them", "[memory]") {
  const auto program = sf::jit([](sf::Array<int, 2> rows) {
    return sf::tuple(sf::segmented_reduce(rows, sf::add), rows > 2);
  });
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto sums = device.upload({-1, -1, -1, -1, -1});
    const auto large = device.empty<bool>(2, 2);
    const auto call =
        program.with({}).into(device.view(sums.data() + 3, 2).with_strides(-2), large);
    call(device.upload({1, 2, 3, 4}, 2, 2));
    CHECK(sums.to_vector() == std::vector{-1, 7, -1, 3, -1});
    CHECK(large.to_vector() == std::vector{false, false, true, true});

    const auto results = program(device.upload({1, 2, 3, 4}, 2, 2));
    program.into(results)(device.upload({5, 6, 7, 8}, 2, 2));
    CHECK(std::get<0>(results).to_vector() == std::vector{11, 15});
  }
}

TEST_CASE("a scalar is a plain value or a buffer, and a new value compiles nothing", "[memory]") {
  const auto program = sf::jit(
      [](sf::Array<float, 1> xs, sf::Scalar<float> factor) { return sf::sum(xs * factor); });
  const auto kernels_loaded = [] { return sf::cache_status().hits + sf::cache_status().misses; };
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1.0F, 2.0F});
    CHECK(program(xs, 2).item() == 6);
    const auto before = kernels_loaded();
    CHECK(program(xs, 0.5).item() == 1.5);
    CHECK(kernels_loaded() == before);
    CHECK(program(xs, program(xs, 2)).item() == 18);
  }
}

TEST_CASE("a warm call into the caller's memory allocates nothing", "[memory]") {
  const auto program = sf::jit(
      [](sf::Array<float, 1> xs, sf::Scalar<float> factor) { return sf::sum(xs * factor); });
  const auto xs = sf::Device::cpu().upload(std::vector<float>(64, 1));
  const auto total = program(xs, 1);
  program.into(total)(xs, 2);
  const std::int64_t before = allocations;
  program.into(total)(xs, 3);
  const std::int64_t after = allocations;
  CHECK(after == before);
  CHECK(total.item() == 192);
}

TEST_CASE("a call with new sizes in a known class allocates nothing", "[memory]") {
  const sf::Device cpu = sf::Device::cpu();
  const auto total = sf::jit([](sf::Array<int, 1> xs) { return sf::sum(xs); });
  const auto ones = cpu.upload(std::vector<int>(4000, 1));
  std::int64_t sum = 0;
  const auto call = total.into(cpu.view(&sum));
  const auto wrong_sums = [&](int first, int end) {
    int wrong = 0;
    for (int length = first; length < end; ++length) {
      call(cpu.view(ones.data(), length));
      wrong += sum != length ? 1 : 0;
    }
    return wrong;
  };
  CHECK(wrong_sums(2100, 2400) == 0);
  const std::int64_t before = allocations;
  const int wrong = wrong_sums(2400, 4000);
  const std::int64_t after = allocations;
  CHECK(wrong == 0);
  CHECK(after == before);
}

TEST_CASE("a thread's last plan holds no kernels once its program is gone", "[memory]") {
  const auto doubled = sf::jit([](sf::Array<int, 1> xs) { return xs * 2; });
  for (const sf::Device& device : devices()) {
    const auto xs = device.upload({1, 2, 4});
    const sf::dynamic::Argument arguments[] = {xs.handle()};
    auto state =
        std::make_unique<sf::runtime::ProgramState>(doubled.handle().definition(), sf::Options());
    const auto& plan = *state->prepare(*device.handle().backend, arguments, {}).plan;
    CHECK(plan.loaded != nullptr);
    state.reset();
    CHECK(plan.loaded == nullptr);
  }
}

TEST_CASE("segments come from offsets, lengths and sorted keys", "[memory]") {
  const auto sums =
      sf::jit([](sf::Segments runs, sf::Array<int, 1> xs) { return sf::sum(xs, runs); });
  using Sums = std::vector<std::int64_t>;
  for (const sf::Device& device : devices()) {
    CAPTURE(device);
    const auto xs = device.upload({1, 2, 4, 8, 16});
    const sf::Segments inner = device.segments(device.upload({1, 3, 3, 4}));
    CHECK((inner.count() == 3 && inner.element_count() == 3));
    CHECK(sums(inner, xs).to_vector() == Sums{6, 0, 8});
    CHECK(sums(device.segments_from_lengths(device.upload({2, 0, 3})), xs).to_vector() ==
          Sums{3, 0, 28});

    const auto groups = device.segments_from_sorted_keys(device.upload<short>({-4, -4, 0, 9, 9}));
    CHECK(groups.keys.to_vector() == std::vector<short>{-4, 0, 9});
    CHECK(sums(groups.segments, xs).to_vector() == Sums{3, 4, 24});

    const auto wild = device.upload({-3, 2, 1000});
    CHECK(sums(device.segments_unchecked(wild, 5), xs).to_vector() == Sums{3, 28});

    const auto none = device.view<const int>(nullptr, 0);
    CHECK(sums(device.segments(device.upload({0, 0, 0})), none).to_vector() == Sums{0, 0});
    CHECK(sums(device.segments(device.upload({0})), none).to_vector().empty());
  }
}

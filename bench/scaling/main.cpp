// The figures of docs/scaling.md, on the CPU. Alone, it times chunks against one call and
// `reproducible_sum` against `sum`. Under mpirun, the ranks share the same programs' data.
#include <fmt/format.h>

#include <chrono>
#include <segfold/mpi.hpp>
#include <segfold/segfold.hpp>

#include "bench/timing/race.hpp"

namespace {

namespace sf = segfold;
using Call = std::function<void()>;
using Keys = sf::Array<int, 1>;
using Floats = sf::Array<float, 1>;

constexpr std::int64_t elements = std::int64_t{1} << 26;
constexpr std::int64_t chunk = std::int64_t{1} << 20;

double seconds_of(const Call& call, int calls = 1) {
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; done < calls; ++done) call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void compare(std::string_view name, const Call& base, const Call& other) {
  std::vector<sf::bench::Runner> runners;
  for (const Call& call : {base, other}) {
    call();
    runners.push_back({[call](int calls) { return seconds_of(call, calls); }});
  }
  const auto timings = sf::bench::race(runners, 0.6);
  fmt::print("{:<32}{:>8.2f} ms{:>8.2f} ms{:>8.2f}\n", name, 1e3 * timings[0].seconds,
             1e3 * timings[1].seconds, timings[1].seconds / timings[0].seconds);
}

/// Calls `use` with the name of each program, and the program.
void for_each_program(const auto& use) {
  use("sum", sf::jit([](const Keys&, Floats xs) { return sf::sum(xs); }));
  use("variance and argmax",
      sf::jit([](const Keys&, Floats xs) { return sf::tuple(sf::variance(xs), sf::argmax(xs)); }));
  use("filtered mean", sf::jit([](Keys keys, Floats xs) { return sf::mean(xs[keys % 2 == 0]); }));
  for (const int bins : {128, 1 << 16}) {
    use(fmt::format("sum by {} keys", bins), sf::jit([=](Keys keys, Floats xs) {
          return sf::reduce_by_index(keys & (bins - 1), xs, bins, sf::sum);
        }));
  }
  use("variance by 128 keys", sf::jit([](Keys keys, Floats xs) {
        return sf::reduce_by_index(keys & 127, xs, 128, sf::variance);
      }));
}

void time_chunks(const sf::Buffer<int, 1>& keys, const sf::Buffer<float, 1>& xs) {
  fmt::print("{:<32}{:>11}{:>11}\n", "2^26 elements", "one call", "64 chunks");
  const sf::Device cpu = sf::Device::cpu();
  for_each_program([&](std::string_view name, const auto& program) {
    compare(
        name, [&] { program(keys, xs); },
        [&] {
          auto total = program.accumulator({0, 1});
          for (std::int64_t at = 0; at < elements; at += chunk)
            total.add(cpu.view(keys.data() + at, chunk), cpu.view(xs.data() + at, chunk));
          total.result();
        });
  });
}

void time_reproducible(const sf::Buffer<int, 1>& keys, const sf::Buffer<float, 1>& xs) {
  fmt::print("\n{:<32}{:>11}{:>13}\n", "", "sum", "reproducible");
  const auto both = [](std::string_view name, const auto& make, const auto&... arguments) {
    const auto plain = sf::jit(make(sf::sum));
    const auto reproducible = sf::jit(make(sf::reproducible_sum));
    compare(
        name, [&] { plain(arguments...); }, [&] { reproducible(arguments...); });
  };
  both(
      "floats", [](auto op) { return [=](Floats x) { return op(x); }; }, xs);
  both(
      "doubles", [](auto op) { return [=](sf::Array<double, 1> x) { return op(x); }; },
      sf::jit([](Floats x) { return sf::cast<double>(x) / 3; })(xs));
  for (const std::int64_t length : {16, 1024}) {
    both(
        fmt::format("rows of {}", length),
        [](auto op) { return [=](sf::Array<float, 2> x) { return op(x, sf::axes(1)); }; },
        xs.device().view(xs.data(), elements / length, length));
  }
  both(
      "by 128 keys",
      [](auto op) {
        return [=](Keys k, Floats x) { return sf::reduce_by_index(k & 127, x, 128, op); };
      },
      keys, xs);
}

void time_ranks(const sf::Buffer<int, 1>& keys, const sf::Buffer<float, 1>& xs, bool prints) {
  const auto median_of = [](const Call& call) {
    std::vector<double> samples(21);
    for (double& sample : samples) {
      MPI_Barrier(MPI_COMM_WORLD);
      sample = seconds_of(call);
    }
    return sf::bench::median(samples);
  };
  if (prints)
    fmt::print("{:<32}{:>11}{:>12}{:>10}\n", "2^26 elements", "in all", "all_reduce", "bytes");
  for_each_program([&](std::string_view name, const auto& program) {
    auto own = program.accumulator({0, 1});
    own.add(keys, xs);
    const double whole = median_of([&] {
      auto total = program.accumulator({0, 1});
      total.add(keys, xs);
      sf::mpi::all_reduce(total, MPI_COMM_WORLD);
      total.result();
    });
    const double exchange = median_of([&] {
      auto total = own;
      sf::mpi::all_reduce(total, MPI_COMM_WORLD);
    });
    if (prints) {
      fmt::print("{:<32}{:>8.2f} ms{:>9.0f} us{:>10}\n", name, 1e3 * whole, 1e6 * exchange,
                 own.save().size());
    }
  });
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const auto generate = sf::jit([](sf::Scalar<std::int64_t> count) {
    auto bits = sf::cast<std::uint32_t>(sf::iota(count)) * 0x9e3779b1U;
    bits = (bits ^ (bits >> 15U)) * 0x85ebca6bU;
    return sf::tuple(sf::cast<int>(bits >> 12U), sf::cast<float>(bits & 0xfffffU) * 0x1p-10F - 500);
  });
  const auto [keys, xs] = generate(sf::Device::cpu().upload(elements / ranks));
  if (ranks > 1) {
    time_ranks(keys, xs, rank == 0);
  } else {
    time_chunks(keys, xs);
    time_reproducible(keys, xs);
  }
  MPI_Finalize();
}

#include "bench/latency/new_sizes.hpp"

#include <algorithm>
#include <random>
#include <span>

#include "bench/timing/machine.hpp"
#include "bench/workloads/ragged.hpp"

namespace segfold::bench {
namespace {

// These make more calls than any table of plans holds. Shorter rows would each take a kernel.
constexpr int most_rows = 48;
constexpr int shortest = 49;
constexpr int longest = 96;
constexpr int taking_turns = 4;
static_assert(most_rows % taking_turns == 0);

using Bound = std::function<void()>;

/// `call_for` makes the call on so many rows of such a length.
SizeTimes time_calls(const Device& device, const std::function<Bound(int, int)>& call_for) {
  std::vector<Bound> calls;
  for (int count = 1; count <= most_rows; ++count) {
    for (int length = shortest; length <= longest; ++length)
      calls.push_back(call_for(count, length));
  }
  std::shuffle(calls.begin(), calls.end(), std::mt19937(calls.size()));

  constexpr int repeats = 8;
  constexpr double budget = 2;
  const Machine machine(device.handle());
  // Each group of calls runs so many times before the next.
  const auto each = [&](int times, std::size_t group) {
    return Runner{machine.timer([&calls, times, group] {
      for (std::size_t first = 0; first < calls.size(); first += group) {
        for (int i = 0; i < times; ++i) {
          for (const Bound& call : std::span(calls).subspan(first, group)) call();
        }
      }
    })};
  };
  const std::array runners{each(1, 1), each(1 + repeats, taking_turns), each(1 + repeats, 1)};
  for (const Runner& runner : runners) runner.timer(1);
  const std::vector<Timing> timings = race(runners, budget);
  const auto count = static_cast<double>(calls.size());
  const auto later_call = [&](const Timing& timing) {
    return (timing.seconds - timings[0].seconds) / repeats / count;
  };
  return {timings[0].seconds / count, later_call(timings[1]), later_call(timings[2])};
}

}  // namespace

SizeTimes time_new_sizes(const Device& device, Rows rows, Work work) {
  const auto input = device.upload(std::vector<float>(std::size_t{most_rows} * longest, 1));
  auto output = device.empty<float>(most_rows * longest);
  const auto in = [&](auto... extents) { return device.view(input.data(), extents...); };
  const auto out = [&](auto... extents) { return device.view(output.data(), extents...); };
  const auto bind = [](const auto& program, auto result, auto... arguments) -> Bound {
    return [call = program.into(result), arguments...] { call(arguments...); };
  };
  const auto row_sum = jit([](Array<float, 2> x) { return segmented_reduce(x, add); });
  const auto row_softmax = workloads::row_softmax();
  const auto ragged_sum = workloads::ragged_sum();
  const auto ragged_softmax = workloads::ragged_softmax();
  return time_calls(device, [&](int count, int length) {
    if (rows == Rows::regular) {
      return work == Work::sum ? bind(row_sum, out(count), in(count, length))
                               : bind(row_softmax, out(count, length), in(count, length));
    }
    const Segments segments =
        device.segments_from_lengths(device.upload(std::vector(count, length)));
    return work == Work::sum
               ? bind(ragged_sum, out(count), segments, in(count * length))
               : bind(ragged_softmax, out(count * length), segments, in(count * length));
  });
}

}  // namespace segfold::bench

#include "bench/timing/machine.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <limits>
#include <thread>
#include <vector>

namespace segfold::bench {
namespace {

// As floats these bytes are huge, and as integers they are far from any count or index.
constexpr int poison_byte = 0x7b;

void fill_host(void* memory, int byte, std::int64_t bytes) {
  using Range = tbb::blocked_range<std::int64_t>;
  tbb::parallel_for(Range(0, bytes, 1 << 21), [=](const Range& range) {
    std::memset(static_cast<char*>(memory) + range.begin(), byte, range.size());
  });
}

}  // namespace

Timing repeat(const Timer& timer, double first, double budget, double rival) {
  constexpr double long_run = 0.05;         // beside this, noise is small
  constexpr double shortest_sample = 5e-4;  // beside this, reading the clock is
  constexpr double far_slower = 4;          // than warming up could make up for
  constexpr double clearly_slower = 1.5;
  constexpr std::size_t fewest_samples = 3;

  if (first > long_run && first > far_slower * rival) return {first, 1};
  int calls = 1;
  double spent = timer(calls);
  while (spent < shortest_sample) spent = timer(calls *= 4);
  if (calls == 1 && (spent > 2 * long_run || std::min(first, spent) > clearly_slower * rival)) {
    return {std::min(first, spent), 1};
  }

  std::vector<double> samples = {spent / calls};
  while (samples.size() < fewest_samples || spent < budget) {
    const double seconds = timer(calls);
    samples.push_back(seconds / calls);
    spent += seconds;
  }
  // The earlier half is warm-up: threads that have slept take milliseconds to spread over the
  // cores.
  const std::size_t kept = std::max(samples.size() / 2, std::min(samples.size(), fewest_samples));
  samples.erase(samples.begin(), samples.end() - kept);
  std::sort(samples.begin(), samples.end());
  return {samples[(samples.size() - 1) / 2], static_cast<int>(samples.size())};
}

void settle(pid_t process) {
  clockid_t clock{};
  if (clock_getcpuclockid(process, &clock) != 0) return;
  const auto cpu_time = [&] {
    timespec time{};
    clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  // A thread that runs elsewhere has its time counted at each tick, so a look must span one.
  constexpr std::chrono::microseconds look(4200);
  constexpr int most_looks = 100;
  for (int i = 0; i < most_looks; ++i) {
    const auto before = cpu_time();
    std::this_thread::sleep_for(look);
    if (cpu_time() - before < look / 10) return;
  }
}

Machine::Machine(const dynamic::Device& device)
    : device_(device),
      is_gpu_(!device.is_cpu() && device.backend != dynamic::Device::simulator().backend) {}

Timer Machine::timer(std::function<void()> call) const {
  return [this, call = std::move(call)](int calls) {
    const auto all = [&] {
      for (int i = 0; i < calls; ++i) call();
    };
#if SEGFOLD_HAS_CUDA
    if (is_gpu_) return cuda_seconds(all);
#endif
    const auto start = std::chrono::steady_clock::now();
    all();
    device_.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
}

void Machine::poison(const Block& block, std::int64_t bytes) const {
  void* memory = block.on_device.view.data;
  if (device_.is_cpu()) return fill_host(memory, poison_byte, bytes);
  static const dynamic::Program fill = [] {
    dynamic::Builder builder;
    const dynamic::Value word = builder.constant(Literal::of(poison_byte * 0x01010101));
    builder.result(builder.broadcast(word, builder.parameter(Type::i64, 0)));
    return dynamic::Program(builder.finish());
  }();
  const std::int64_t words[] = {bytes / 4};
  const dynamic::View view = device_.view(Type::i32, memory, words, true);
  fill.into({&view}, {Literal::of(words[0])});
  device_.synchronize();
}

std::pair<std::string, Timing> Machine::ceiling(std::int64_t read_bytes, std::int64_t written_bytes,
                                                const Block& destination, double budget) {
  if (!source_ || source_->bytes < read_bytes) {
    source_.reset();
    source_ = std::make_unique<Block>(device_, read_bytes + read_bytes / 8);
    poison(*source_, source_->bytes);  // untouched pages would all be one page of zeros
  }
  const Traffic traffic{source_->on_device.view.data, read_bytes, destination.on_device.view.data,
                        written_bytes};
  Variants kernels = cpu_streams(traffic);
#if SEGFOLD_HAS_CUDA
  if (is_gpu_) kernels = cuda_streams(traffic);
#endif

  // Like traffic has the same best kernel. It is still timed again beside each case, since the
  // bandwidth of a shared machine changes from second to second.
  const double bytes = read_bytes + written_bytes;
  std::string& winner =
      best_streams_[{std::lround(std::log2(bytes)), std::lround(20 * written_bytes / bytes)}];
  if (!winner.empty())
    std::erase_if(kernels, [&](const Variant& kernel) { return kernel.name != winner; });
  Timing best{std::numeric_limits<double>::infinity(), 0};
  for (const Variant& kernel : kernels) {
    const Timer time = timer(kernel.run);
    const Timing timing = repeat(time, time(1), budget, best.seconds);
    if (timing.seconds >= best.seconds) continue;
    best = timing;
    winner = kernel.name;
  }
  return {winner, best};
}

}  // namespace segfold::bench

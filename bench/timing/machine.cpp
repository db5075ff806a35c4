#include "bench/timing/machine.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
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

Variant Machine::ceiling(std::int64_t read_bytes, std::int64_t written_bytes,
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

  // Like traffic has the same best kernel.
  const double bytes = read_bytes + written_bytes;
  const auto [best, is_new] = best_streams_.try_emplace(
      {std::lround(std::log2(bytes)), std::lround(20 * written_bytes / bytes)});
  if (is_new) {
    std::vector<Runner> runners;
    for (const Variant& kernel : kernels) runners.emplace_back(Runner{timer(kernel.run)}).timer(1);
    const std::vector<Timing> timings = race(runners, budget);
    best->second = std::ranges::min_element(timings, {}, &Timing::seconds) - timings.begin();
  }
  return kernels[best->second];
}

}  // namespace segfold::bench

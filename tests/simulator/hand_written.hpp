// Runs kernels that are written by hand, straight on a backend.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "src/backend.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {

/// The simulator, and a GPU if there is one.
inline std::vector<runtime::Backend*> cuda_backends() {
  std::vector<runtime::Backend*> backends = {&runtime::simulator_backend()};
  if (const Device& last = devices().back(); !last.is_cpu()) {
    backends.push_back(last.handle().backend);
  }
  return backends;
}

/// A kernel that sees `data`, `variant`, `scratch`, `counters`, `faults`, `t` and `b`.
inline codegen::Launch hand_written(const std::string& body, int blocks, int threads,
                                    int shared_bytes = 0) {
  namespace slot = codegen::slot;
  return {.source = R"(#include "codegen/cuda/primitives/intrinsics.cuh"
using namespace sf;
struct Words { u64 data, variant, scratch, counters, faults; };
struct Quad { u32 word[4]; };
SF_KERNEL(by_hand, 256, 1)(const Words words) {
  const auto [data, variant, scratch, counters, faults] = words;
  const int t = thread_index();
  const int b = block_index();
)" + body + "\n}\n",
          .entry = "by_hand",
          .words = {{slot::argument(0)},
                    {slot::scalar(0)},
                    {slot::scratch},
                    {slot::counters},
                    {slot::faults}},
          .blocks = blocks,
          .threads = threads,
          .shared_bytes = shared_bytes};
}

inline codegen::Executable executable_of(std::vector<codegen::Launch> launches,
                                         std::int64_t scratch_bytes = 0,
                                         std::int64_t counter_bytes = 0) {
  codegen::Executable executable;
  executable.launches = std::move(launches);
  executable.scratch_bytes = scratch_bytes;
  executable.counter_bytes = counter_bytes;
  return executable;
}

/// Device memory that starts as 0, 1, 2, ...
class Numbers {
 public:
  Numbers(runtime::Backend& backend, std::size_t count) : backend_(backend), count_(count) {
    std::vector<std::uint32_t> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<std::uint32_t>(i);
    memory_ = backend.allocate(bytes(), nullptr);
    backend.upload(data(), values.data(), bytes(), nullptr);
  }

  char* data() const { return static_cast<char*>(memory_.get()); }

  std::vector<std::uint32_t> read(void* stream = nullptr) const {
    std::vector<std::uint32_t> values(count_);
    backend_.download(values.data(), data(), bytes(), stream);
    return values;
  }

 private:
  std::size_t bytes() const { return count_ * sizeof(std::uint32_t); }

  runtime::Backend& backend_;
  std::size_t count_;
  std::shared_ptr<void> memory_;
};

inline void enqueue(const runtime::Loaded& loaded, const void* data, int variant = 0,
                    void* stream = nullptr) {
  std::array<std::uint64_t, codegen::slot::scalar(0) + 1> slots{};
  slots[codegen::slot::argument(0)] = reinterpret_cast<std::uint64_t>(data);
  slots[codegen::slot::scalar(0)] = variant;
  loaded.run_as_planned(stream, slots);
}

/// Runs one variant of the executable on fresh numbers, and returns what they become.
inline std::vector<std::uint32_t> run_on_numbers(runtime::Backend& backend,
                                                 const codegen::Executable& executable,
                                                 std::size_t count, int variant = 0) {
  const Numbers numbers(backend, count);
  enqueue(*backend.load(executable), numbers.data(), variant);
  return numbers.read();
}

/// Sums 64 numbers for each block into the first, by the last block done. Variants plant faults.
inline codegen::Executable last_block_sum(int blocks) {
  const std::string body = R"(
  const auto warp_sum = [](u32 value) {
    for (int distance = 1; distance < 32; distance *= 2) value += shuffle(value, thread_index() ^ distance);
    return value;
  };
  const u32 part = warp_sum(load_streaming<u32>(data + 4 * (64 * b + t)));
  if (t % 32 == 5) store(scratch + 4 * (2 * b + t / 32), part);
  if (variant != 1) fence();
  if (variant != 2) sync_block();
  const u32 limit = variant == 3 ? block_count() : block_count() - 1;
  const bool last = t == 0 && atomic<Atomic::increment>(counters, limit) == block_count() - 1;
  if (!sync_block_any(last)) return;
  if (variant != 4) fence();
  u32 sum = 0;
  for (int i = t; i < 2 * block_count(); i += 64) {
    sum += variant == 5 ? load_cached<u32>(scratch + 4 * i) : load_coherent<u32>(scratch + 4 * i);
  }
  sum = warp_sum(sum);
  if (t == 32) store_shared(0, sum);
  sync_block();
  if (t == 0) store(data, sum + load_shared<u32>(0));)";
  return executable_of({hand_written(body, blocks, 64, 4)}, std::int64_t{8} * blocks, 4);
}

}  // namespace segfold::test

// Device events, and the kernels whose best time is a GPU's ceiling.
#include <algorithm>

#include "bench/peers/cuda/support.cuh"

namespace segfold::bench {
namespace {

constexpr int block_threads = 256;

/// Each block reads one tile of the source and writes one of the destination, 16 bytes a thread
/// and `Loads` loads at a time.
template <int Loads>
__global__ void __launch_bounds__(block_threads)
    stream(const uint4* __restrict__ source, std::int64_t reads, std::int64_t read_tile,
           uint4* __restrict__ destination, std::int64_t writes, std::int64_t write_tile,
           unsigned unlikely) {
  uint4 seen = {};
  const std::int64_t read_end = min(reads, (blockIdx.x + 1) * read_tile);
  for (std::int64_t i = blockIdx.x * read_tile + threadIdx.x; i < read_end;
       i += Loads * block_threads) {
    uint4 loaded[Loads] = {};
#pragma unroll
    for (int j = 0; j < Loads; ++j) {
      if (i + j * block_threads < read_end) loaded[j] = __ldcs(source + i + j * block_threads);
    }
#pragma unroll
    for (const uint4& vector : loaded) {
      seen = {seen.x + vector.x, seen.y + vector.y, seen.z + vector.z, seen.w + vector.w};
    }
  }
  const std::int64_t write_end = min(writes, (blockIdx.x + 1) * write_tile);
  for (std::int64_t i = blockIdx.x * write_tile + threadIdx.x; i < write_end; i += block_threads) {
    __stcs(destination + i, seen);
  }
  if (seen.x + seen.y + seen.z + seen.w == unlikely) *destination = seen;  // keeps every load alive
}

__global__ void nothing() {}

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Each thread moves about `rounds * Loads` vectors of the larger side.
template <int Loads>
Variant streaming_kernel(const Traffic& traffic, int rounds) {
  const std::int64_t reads = traffic.read_bytes / sizeof(uint4);
  const std::int64_t writes = traffic.written_bytes / sizeof(uint4);
  const std::int64_t blocks =
      ceil_div(std::max({reads, writes, std::int64_t{1}}), rounds * Loads * block_threads);
  const auto tile = [=](std::int64_t vectors) {
    constexpr std::int64_t line = 128 / sizeof(uint4);
    return ceil_div(ceil_div(vectors, blocks), line) * line;
  };
  return {std::to_string(rounds) + " rounds of " + std::to_string(Loads) + " loads",
          [=, read_tile = tile(reads), write_tile = tile(writes)] {
            stream<Loads><<<blocks, block_threads>>>(
                static_cast<const uint4*>(traffic.source), reads, read_tile,
                static_cast<uint4*>(traffic.destination), writes, write_tile, 1);
          }};
}

}  // namespace

Variants cuda_streams(const Traffic& traffic) {
  return {streaming_kernel<4>(traffic, 1), streaming_kernel<2>(traffic, 1),
          streaming_kernel<8>(traffic, 1), streaming_kernel<4>(traffic, 4),
          streaming_kernel<4>(traffic, 16)};
}

double cuda_seconds(const std::function<void()>& work) {
  const auto make_event = [] {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event));
    return std::shared_ptr<CUevent_st>(event, cudaEventDestroy);
  };
  const auto start = make_event();
  const auto stop = make_event();
  check(cudaEventRecord(start.get()));
  work();
  check(cudaEventRecord(stop.get()));
  check(cudaEventSynchronize(stop.get()));
  check(cudaGetLastError());
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds / 1e3;
}

void cuda_launch_empty() { nothing<<<1, 32>>>(); }

std::string cuda_version() {
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  return "runtime " + std::to_string(CUDART_VERSION) + ", driver " + std::to_string(driver);
}

}  // namespace segfold::bench

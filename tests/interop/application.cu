// A CUDA application that uses segfold. Everywhere, it shows that the public header works under
// nvcc. With a GPU it also runs on the runtime's own pointers, streams and graphs.
#include <cuda_runtime.h>
#include <thrust/device_vector.h>

#include <cstdlib>
#include <iostream>
#include <segfold/segfold.hpp>
#include <vector>

namespace sf = segfold;

namespace {

constexpr int skipped = 77;
constexpr int rows = 3;
constexpr int length = 1 << 20;  // so that each row takes several blocks, and scratch

void require(bool condition, const char* what) {
  if (condition) return;
  std::cerr << "failed: " << what << '\n';
  std::exit(EXIT_FAILURE);
}

void check(cudaError_t result) { require(result == cudaSuccess, cudaGetErrorString(result)); }

auto make_row_sums() {
  return sf::jit([](sf::Array<int, 2> matrix) { return sf::segmented_reduce(matrix, sf::add); });
}

__global__ void fill(int* data, int value) { data[blockIdx.x * blockDim.x + threadIdx.x] = value; }

__global__ void copy_late(const int* from, int* to) {
  constexpr long long cycles = 400'000'000;
  for (const long long start = clock64(); clock64() - start < cycles;) continue;
  *to = *static_cast<const volatile int*>(from);
}

void use_stream_and_graph(sf::Device device, cudaStream_t stream) {
  thrust::device_vector<int> matrix(rows * length, 1);
  int* elements = thrust::raw_pointer_cast(matrix.data());
  int* sums = nullptr;
  check(cudaMalloc(&sums, rows * sizeof(int)));
  check(cudaDeviceSynchronize());
  const auto input = device.on_stream(stream).view(elements, rows, length);
  const auto output = device.on_stream(stream).view(sums, rows);
  const auto row_sums = make_row_sums();
  const auto refill = [&](int value) {
    fill<<<rows * length / 256, 256, 0, stream>>>(elements, value);
  };

  refill(2);
  row_sums.into(output)(input);
  require(output.to_vector() == std::vector<int>(rows, 2 * length), "a call on our stream");

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  row_sums.into(output)(input);
  device.empty<char>(std::int64_t{5} << 30);  // too large to keep, yet the capture must not break
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  for (const int value : {3, 4}) {
    refill(value);
    check(cudaGraphLaunch(executable, stream));
    require(output.to_vector() == std::vector<int>(rows, value * length), "a graph on new data");
  }
  check(cudaGraphExecDestroy(executable));
  check(cudaFree(sums));
}

void release_under_our_kernel(sf::Device device, cudaStream_t stream) {
  const auto seen = device.on_stream(stream).upload(0);
  copy_late<<<1, 1, 0, stream>>>(device.upload(42).data(), seen.data());
  for (int i = 0; i < 1000; ++i) device.upload(-1);
  require(seen.item() == 42, "a buffer released in flight");
}

void call_across_a_reset(sf::Device device) {
  const auto row_sums = make_row_sums();
  for (const int value : {1, 2}) {
    const auto sums = row_sums(device.upload(std::vector(rows * length, value), rows, length));
    require(sums.to_vector() == std::vector<int>(rows, value * length), "a call after a reset");
    check(cudaDeviceReset());
  }
}

}  // namespace

int main() {
  const auto on_cpu = make_row_sums()(sf::Device::cpu().upload({1, 2, 3, 4}, 2, 2));
  require(on_cpu.to_vector() == std::vector{3, 7}, "a program compiled by nvcc");

  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    std::cout << "The header works under nvcc. The rest is skipped: there is no GPU.\n";
    return skipped;
  }
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    cudaStream_t stream = nullptr;
    check(cudaSetDevice(ordinal));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    use_stream_and_graph(sf::Device::cuda(ordinal), stream);
    release_under_our_kernel(sf::Device::cuda(ordinal), stream);
    check(cudaStreamDestroy(stream));
    call_across_a_reset(sf::Device::cuda(ordinal));
  }
  std::cout << "Streams, graphs, lifetimes and resets work on " << gpus << " GPU(s).\n";
}

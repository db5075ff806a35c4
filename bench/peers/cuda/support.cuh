// What the CUDA peers share.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <memory>
#include <string>

#include "bench/peers/peer.hpp"

namespace segfold::bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw Error(std::string("CUDA: ") + cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> device_array(std::int64_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, (count + 1) * sizeof(T)));
  return {memory, cudaFree};
}

}  // namespace segfold::bench

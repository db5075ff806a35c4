// What a peer written in C++ or CUDA provides.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/suite/case.hpp"

namespace segfold::bench {

/// A case, with its operands in the memory that the peer works on.
struct Call {
  const Case& item;
  const std::int32_t* offsets = nullptr;
  std::vector<const void*> inputs = {};
  std::vector<void*> outputs = {};

  template <class T>
  const T* input(int index = 0) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(int index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
  Type type() const { return item.inputs[0].element.type; }
};

/// One way to write a case, with its temporaries allocated. A peer scores its fastest.
struct Variant {
  std::string name;
  std::function<void()> run;
  /// Whether float sums have the same bits on every run, whatever the data.
  bool deterministic = true;
};

/// Empty if the peer cannot run the case.
using Variants = std::vector<Variant>;

/// Plain kernels that read and write this many bytes.
struct Traffic {
  const void* source = nullptr;
  std::int64_t read_bytes = 0;
  void* destination = nullptr;
  std::int64_t written_bytes = 0;
};

/// Runs every case. Its first variant gives the answers that all others are checked against.
Variants openmp_peer(const Call& call);
Variants cpu_streams(const Traffic& traffic);
std::string openmp_version();

Variants eigen_peer(const Call& call);
std::string eigen_version();

Variants cub_peer(const Call& call);
Variants thrust_peer(const Call& call);
Variants scan_peer(const Call& call);
Variants cusparse_peer(const Call& call);
std::string cccl_version();
std::string cusparse_version();

Variants cuda_streams(const Traffic& traffic);
/// The seconds between two events on the default stream, with `work` enqueued between them.
double cuda_seconds(const std::function<void()>& work);
/// Enqueues a kernel that does nothing.
void cuda_launch_empty();
std::string cuda_version();

}  // namespace segfold::bench

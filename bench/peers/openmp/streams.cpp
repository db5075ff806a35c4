// The kernels whose best time is the CPU's ceiling.
#include <atomic>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "bench/peers/openmp/loops.hpp"

namespace segfold::bench {
namespace {

using openmp::Index;

constexpr Index line_bytes = 64;
using Line = std::uint64_t __attribute__((vector_size(line_bytes)));

/// Past the cache where the processor can, which saves reading the line first.
void store_streaming(Line* destination, const Line& line) {
#ifdef __SSE2__
  __m128i parts[4];
  std::memcpy(parts, &line, line_bytes);
  for (int i = 0; i < 4; ++i)
    _mm_stream_si128(reinterpret_cast<__m128i*>(destination) + i, parts[i]);
#else
  *destination = line;
#endif
}

/// Reads `Streams` places at a time, with the writes spread evenly between the reads.
template <int Streams, bool Streaming>
void stream(const Line* source, Index reads, Line* destination, Index writes) {
  constexpr Index step = 4;  // lines of each stream between two looks at the writes
  const Index length = reads / Streams / step * step;
  Line seen{};
  Index written = 0;
  const auto write = [&] {
    if constexpr (Streaming) {
      store_streaming(destination + written++, seen);
    } else {
      destination[written++] = seen;
    }
  };
  for (Index i = 0; i < length; i += step) {
    for (Index s = 0; s < Streams; ++s) {
      for (Index j = 0; j < step; ++j) seen ^= source[s * length + i + j];
    }
    while (written * length < i * writes) write();
  }
  for (Index i = Streams * length; i < reads; ++i) seen ^= source[i];
  while (written < writes) write();
  asm volatile("" : : "m"(seen));
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

template <int Streams, bool Streaming>
Variant streaming_kernel(const Traffic& traffic) {
  const auto run = [=] {
    const Index threads = openmp::thread_count();
    const Index reads = traffic.read_bytes / line_bytes / threads;
    const Index writes = traffic.written_bytes / line_bytes / threads;
    openmp::parallel_for(threads, openmp::Schedule::fixed, [=](Index thread) {
      stream<Streams, Streaming>(static_cast<const Line*>(traffic.source) + thread * reads, reads,
                                 static_cast<Line*>(traffic.destination) + thread * writes, writes);
    });
  };
  return {std::to_string(Streams) + (Streaming ? "-way read with streaming stores" : "-way read"),
          run};
}

}  // namespace

Variants cpu_streams(const Traffic& traffic) {
  Variants variants = {streaming_kernel<4, false>(traffic), streaming_kernel<1, false>(traffic)};
  if (traffic.written_bytes * 100 > traffic.read_bytes) {
    variants.push_back(streaming_kernel<4, true>(traffic));
    variants.push_back(streaming_kernel<1, true>(traffic));
  }
  return variants;
}

}  // namespace segfold::bench

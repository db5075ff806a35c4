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

/// Reads `Streams` places at a time, with the writes spread evenly between the reads. A single
/// stream is prefetched, and several are left to the hardware.
template <int Streams, bool Streaming>
void stream(const Line* source, Index reads, Line* destination, Index writes) {
  constexpr Index step = 4;  // lines of each stream between two looks at the writes
  constexpr Index lines_ahead = 64;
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
      for (Index j = 0; j < step; ++j) {
        if (Streams == 1) __builtin_prefetch(source + i + j + lines_ahead);
        seen ^= source[s * length + i + j];
      }
    }
    while (written * length < i * writes) write();
  }
  for (Index i = Streams * length; i < reads; ++i) seen ^= source[i];
  while (written < writes) write();
  const Line kept = seen;
  asm volatile("" : : "m"(kept));
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

/// Threads take pieces as they come free, so that one slow core does not hold up the rest.
template <int Streams, bool Streaming>
Variant streaming_kernel(const Traffic& traffic) {
  const auto run = [=] {
    const Index reads = traffic.read_bytes / line_bytes;
    const Index writes = traffic.written_bytes / line_bytes;
    openmp::for_chunks(reads, openmp::Schedule::coarse, [=](Index begin, Index end) {
      const Index first_write = begin * writes / reads;
      stream<Streams, Streaming>(static_cast<const Line*>(traffic.source) + begin, end - begin,
                                 static_cast<Line*>(traffic.destination) + first_write,
                                 end * writes / reads - first_write);
    });
  };
  return {std::to_string(Streams) + (Streaming ? "-way read with streaming stores" : "-way read"),
          run};
}

}  // namespace

Variants cpu_streams(const Traffic& traffic) {
  return {streaming_kernel<1, false>(traffic), streaming_kernel<1, true>(traffic),
          streaming_kernel<3, false>(traffic), streaming_kernel<3, true>(traffic)};
}

}  // namespace segfold::bench

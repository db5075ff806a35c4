// Many-segment: one thread folds a whole segment, in order, as a single chunk.
//
// The segments of a block lie back to back in each packed access. The block copies those bytes to
// shared memory as one flat range, so every load has 16 bytes whatever the length and the address.
// Per-element outputs go the same way back. Other accesses are read in place.
//
// Config: `vector` divides the length; `length` is the length, or 0 to read it at run time.
#pragma once

#include "codegen/cuda/kernels/arguments.hpp"
#include "codegen/cuda/kernels/fold.cuh"

namespace sf {

template <class Access>
inline constexpr bool is_staged =
    Access::role != Role::induction&& Access::element_step == Step::unit&& Access::packed;

/// Calls `f(Access{})` once for each access that passes through shared memory.
template <class Problem, class F>
SF_DEVICE void for_each_staged(F f) {
  for_each_phase<Problem>([&](auto phase) {
    const auto filtered = [&](auto access) {
      if constexpr (is_staged<decltype(access)>) f(access);
    };
    for_each_new_input<Problem, decltype(phase)>(filtered);
    phase.outputs(filtered);
  });
}

/// One access's bytes of a block, in shared memory. An *offset* counts from the start of the cache
/// line that holds the first.
template <int threads, bool swizzled>
struct StagedBytes {
  static constexpr u32 line_bytes = 128;
  using Vector = Several<u32, 4>;

  u64 line;    // in global memory
  u32 shared;  // where offset 0 goes
  u32 begin;
  u32 end;
  u32 row_bytes;

  /// Rows of an even number of vectors would start in the same banks. Permuting the vectors of
  /// each line by the bits in which such rows differ spreads any 8 rows over all banks.
  SF_DEVICE u32 place(u32 offset) const {
    if constexpr (!swizzled) return shared + offset;
    const int shift = maximum(lowest_set_bit(row_bytes) - 4, 3);
    return shared + (offset ^ (offset >> shift & ((row_bytes & -row_bytes) - 1) & 0x70));
  }
  template <class T>
  SF_DEVICE T read(u32 offset) const {
    return load_shared<T>(place(offset));
  }
  template <class T>
  SF_DEVICE void write(u32 offset, const T& value) const {
    store_shared(place(offset), value);
  }

  SF_DEVICE void start_loading() const {
    for_each_vector([&](u32 offset) { copy_async<16>(place(offset), line + offset); });
  }
  SF_DEVICE void load_edges() const {
    for_each_edge_byte([&](u32 offset) { write(offset, load_cached<u8>(line + offset)); });
  }
  SF_DEVICE void store_all() const {
    for_each_vector([&](u32 offset) { store(line + offset, read<Vector>(offset)); });
    for_each_edge_byte([&](u32 offset) { store(line + offset, read<u8>(offset)); });
  }

 private:
  template <class F>
  SF_DEVICE void for_each_vector(F f) const {
    constexpr u32 batch = 4;
    SF_NO_UNROLL for (u32 first = thread_index() * 16; first < end; first += batch * threads * 16) {
      SF_UNROLL for (u32 i = 0; i < batch; ++i) {
        const u32 offset = first + i * threads * 16;
        if (offset >= begin && offset + 16 <= end) f(offset);
      }
    }
  }

  /// The bytes before the first whole vector and after the last, one per lane of the first warp.
  template <class F>
  SF_DEVICE void for_each_edge_byte(F f) const {
    const u32 lane = thread_index();
    const u32 body = (begin + 15) & ~15u;
    const u32 offset = lane < 16 ? begin + lane : maximum(body, end & ~15u) + lane - 16;
    if (offset < end && (lane >= 16 || offset < body)) f(offset);
  }
};

template <class Problem, class Config>
class SegmentBlock {
 public:
  SF_DEVICE explicit SegmentBlock(Thread<Problem>& thread) : thread_(thread) {
    const auto arguments = thread.template arguments<ManySegmentArguments<i64>>();
    length_ = Config::length != 0 ? Config::length : int(thread.space.run_length());
    capacity_ = int(arguments.segments_per_block);
    first_ = block_index() * arguments.segments_per_block;
    rows_ = int(minimum(arguments.segments - first_, arguments.segments_per_block));
  }

  SF_DEVICE void run() {
    for_each_bytes<Role::input>([](auto bytes) { bytes.start_loading(); });
    commit_copies();
    for_each_bytes<Role::input>([](auto bytes) { bytes.load_edges(); });
    wait_copies();
    sync_block();
    SF_NO_UNROLL for (int row = thread_index(); row < rows_; row += Config::threads)
        run_segment(row);
    for_each_bytes<Role::output>([](auto bytes) {
      sync_block();
      bytes.store_all();
    });
  }

 private:
  static constexpr int vector = Config::vector;
  using Segment = typename Thread<Problem>::Segment;
  using Element = typename Thread<Problem>::Element;

  SF_DEVICE void run_segment(int row) {
    Segment segment{};
    thread_.enter(segment, first_ + row);
    for_each_phase<Problem>([&](auto phase) {
      using Phase = decltype(phase);
      Chunk<Phase> chunk;
      for (int index = 0; index < length_; index += vector) {
        Element elements[vector];
        Phase::inputs([&](auto access) { transfer<decltype(access)>(row, index, elements); });
        SF_UNROLL for (int i = 0; i < vector; ++i) {
          const auto item = thread_.template map<Phase>(segment, elements[i]);
          chunk.add(thread_, item, index + i, i == 0 && index == 0);
        }
        Phase::outputs([&](auto access) { transfer<decltype(access)>(row, index, elements); });
      }
      thread_.template finish<Phase>(segment, chunk.close(thread_, 0));
      thread_.template store_results<Phase>(segment, first_ + row);
    });
  }

  /// Loads or stores one vector.
  template <class Access>
  SF_DEVICE void transfer(int row, int index, Element* elements) const {
    if constexpr (is_staged<Access>) {
      const auto bytes = bytes_of<Access>();
      const u32 offset = bytes.begin + row * bytes.row_bytes + index * Access::bytes;
      transfer_records<Access, vector, Step::unit>(bytes, offset, Access::bytes, elements);
    } else {
      const i64 stride = thread_.space.template element_stride<Access>();
      const u64 address = thread_.space.template address<Access>(first_ + row) + index * stride;
      transfer_records<Access, vector, Access::element_step>(Cached{}, address, stride, elements);
    }
  }

  template <Role role, class F>
  SF_DEVICE void for_each_bytes(F f) const {
    for_each_staged<Problem>([&](auto access) {
      if constexpr (decltype(access)::role == role) f(bytes_of<decltype(access)>());
    });
  }

  /// Each access has its records and a spare line, in the order of their words.
  template <class Access>
  SF_DEVICE auto bytes_of() const {
    using Bytes = StagedBytes<Config::threads, vector * Access::bytes % 16 == 0>;
    u32 shared = 0;
    for_each_staged<Problem>([&](auto other) {
      if (other.word < Access::word)
        shared += capacity_ * length_ * other.bytes + Bytes::line_bytes;
    });
    const u64 address = thread_.space.template address<Access>(first_);
    const u32 begin = u32(address) % Bytes::line_bytes;
    const u32 row_bytes = length_ * Access::bytes;
    return Bytes{address - begin, shared, begin, begin + rows_ * row_bytes, row_bytes};
  }

  Thread<Problem>& thread_;
  i64 first_;
  int length_;
  int capacity_;  // a multiple of 128, so that each access starts a line
  int rows_;
};

template <class Problem, class Config>
SF_DEVICE void many_segment(const u64* words) {
  Thread<Problem> thread(words);
  SegmentBlock<Problem, Config>(thread).run();
}

}  // namespace sf

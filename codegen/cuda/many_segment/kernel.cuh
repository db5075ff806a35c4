#pragma once

#include "codegen/cuda/many_segment/config.hpp"
#include "codegen/cuda/primitives/running.cuh"
#include "codegen/cuda/primitives/staging.cuh"

namespace sf {

template <class Problem, class Config>
class SegmentBlock {
 public:
  SF_DEVICE explicit SegmentBlock(Thread<Problem>& thread) : thread_(thread) {}

  SF_DEVICE void run() {
    load_staged<Problem>(*this);
    SF_NO_UNROLL for (int own = thread_index(); own < count_; own += Config::threads) {
      run_segment(own);
    }
    store_staged<Problem>(*this);
  }

  template <class Access>
  static constexpr bool stages = is_staged(Access::role != Role::induction, Access::packed);

  template <class Access>
  SF_DEVICE auto staged(Access) const {
    const u32 shared = staged_offset<Problem, SegmentBlock, Access>(capacity_ * length_);
    const u64 address = thread_.space.template address<Access>(first_);
    const u32 begin = u32(address) % line_bytes;
    const u32 bytes = length_ * Access::bytes;
    return Staged<Config::threads, Config::vector * Access::bytes % vector_bytes == 0>{
        address - begin, shared, begin, begin + count_ * bytes, bytes};
  }

 private:
  static constexpr int vector = Config::vector;
  using Element = typename Thread<Problem>::Element;

  SF_DEVICE void run_segment(int own) {
    typename Thread<Problem>::Segment segment{};
    thread_.enter(segment, first_ + own);
    for_each_phase<Problem>([&]<class Phase>(Phase) {
      Running<Problem, Phase> running;
      running.restart(thread_);
      Chunk<Phase> chunk;
      for (int index = 0; index < length_; index += vector) {
        Element elements[vector];
        Phase::inputs([&](auto access) { transfer_vector(access, own, index, elements); });
        SF_UNROLL for (Element& element : elements) running.scan_one(thread_, segment, element);
        chunk.template fold<vector>(thread_, segment, elements, index, index == 0);
        Phase::outputs([&](auto access) { transfer_vector(access, own, index, elements); });
      }
      thread_.template finish<Phase>(segment, chunk.close(thread_, 0));
      thread_.template store_results<Phase>(segment, first_ + own);
    });
  }

  template <class Access>
  SF_DEVICE void transfer_vector(Access access, int own, int index, Element* elements) const {
    if constexpr (stages<Access>) {
      const auto memory = staged(access);
      const u32 offset = memory.begin + own * memory.segment_bytes + index * Access::bytes;
      transfer<Access, vector>(offset, elements, Access::bytes, memory);
    } else {
      const u64 start = thread_.space.template address<Access>(first_ + own);
      thread_.template transfer_along<Access, vector>(
          start + element_offset<Access>(thread_.space, index), elements);
    }
  }

  Thread<Problem>& thread_;
  const ManySegmentArguments<i64> arguments_ =
      arguments_of<ManySegmentArguments, Problem>(thread_.space.words);
  const int length_ = Config::length != 0 ? Config::length : int(thread_.space.run_length());
  const int capacity_ = int(arguments_.segments_per_block);
  const i64 first_ = block_index() * arguments_.segments_per_block;
  const int count_ = int(minimum(arguments_.segments - first_, arguments_.segments_per_block));
};

template <class Problem, class Config>
SF_DEVICE void many_segment(const u64* words) {
  Thread<Problem> thread{{words}};
  SegmentBlock<Problem, Config>(thread).run();
}

}  // namespace sf

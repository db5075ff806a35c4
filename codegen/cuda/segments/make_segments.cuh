// Makes `Segments`. The first pass checks each block's share of the input and adds it up, or copies
// it if it holds offsets already. The second turns running sums into offsets.
#pragma once

#include "codegen/cuda/primitives/block.cuh"
#include "codegen/cuda/primitives/records.cuh"
#include "codegen/cuda/segments/config.hpp"

namespace sf {

template <MadeFrom from, class T>
class MakeSegments {
 public:
  SF_DEVICE explicit MakeSegments(const MakeSegmentsArguments& arguments)
      : arguments_(arguments),
        begin_(block_index() * arguments.share),
        end_(minimum(begin_ + arguments.share, arguments.size)) {}

  SF_DEVICE void run() const {
    if (arguments_.offset_bytes == 0) return survey();
    if constexpr (from != MadeFrom::offsets) fill();
  }

 private:
  static constexpr int threads = make_segments_threads;
  static constexpr int batch = make_segments_batch;

  struct Entry {
    T value;
    u64 amount;
    bool is_bad;
  };

  SF_DEVICE T value_at(i64 index) const {
    return load_cached<T>(arguments_.input + index * arguments_.stride);
  }

  /// Past the end of the share, an entry that changes nothing.
  SF_DEVICE Entry entry_at(i64 wanted) const {
    const i64 index = minimum(wanted, end_ - 1);
    const bool is_real = index == wanted;
    const T value = value_at(index);
    if constexpr (from == MadeFrom::lengths) {
      return {value, is_real ? u64(value) : 0, is_real && u64(value) > u64(arguments_.longest)};
    } else {
      const T before = value_at(maximum<i64>(index - 1, 0));
      const bool is_outside = from == MadeFrom::offsets && i64(value) < 0;
      return {value, is_real && (index == 0 || value != before),
              is_real && (value < before || is_outside)};
    }
  }

  SF_DEVICE void survey() const {
    constexpr u32 first_bad = threads / warp_size * sizeof(u64);
    if (thread_index() == 0) store_shared(first_bad, arguments_.size);
    sync_block();
    u64 sum = 0;
    i64 bad = arguments_.size;
    for (i64 first = begin_ + thread_index(); first < end_; first += threads * batch) {
      Entry entries[batch];
      SF_UNROLL for (int i = 0; i < batch; ++i) entries[i] = entry_at(first + i * threads);
      SF_UNROLL for (int i = 0; i < batch; ++i) {
        const i64 index = first + i * threads;
        sum += entries[i].amount;
        if (entries[i].is_bad) bad = minimum(bad, index);
        if (from == MadeFrom::offsets && index < end_) {
          store(arguments_.offsets + index * sizeof(T), entries[i].value);
        }
      }
    }
    if (bad != arguments_.size) atomic_shared<Atomic::min>(first_bad, bad);
    sum = sum_over_block<threads>(sum, 0).total;
    if (thread_index() != 0) return;
    Findings findings{sum, load_shared<i64>(first_bad), 0, 0};
    if (begin_ < end_) {
      findings.first_value = i64(value_at(begin_));
      findings.last_value = i64(value_at(end_ - 1));
    }
    store_record(Global{}, arguments_.findings + block_index() * sizeof(Findings), findings);
  }

  SF_DEVICE void put_offset(i64 index, i64 offset) const {
    const u64 address = arguments_.offsets + index * arguments_.offset_bytes;
    if (arguments_.offset_bytes == sizeof(i32)) return store(address, i32(offset));
    store(address, offset);
  }

  SF_DEVICE void fill() const {
    u64 earlier = 0;
    for (int block = thread_index(); block < block_index(); block += threads) {
      earlier += load_cached<u64>(arguments_.findings + block * sizeof(Findings));
    }
    earlier = sum_over_block<threads>(earlier, 0).total;

    for (i64 step = begin_; step < end_; step += threads * batch) {
      const i64 first = step + thread_index() * batch;
      Entry entries[batch];
      u64 own = 0;
      SF_UNROLL for (int i = 0; i < batch; ++i) {
        entries[i] = entry_at(first + i);
        own += entries[i].amount;
      }
      const auto sums = sum_over_block<threads>(own, 0);
      u64 sum = earlier + sums.before;
      earlier += sums.total;
      SF_UNROLL for (int i = 0; i < batch; ++i) {
        if constexpr (from == MadeFrom::lengths) {
          if (first + i < end_) put_offset(first + i, sum);
        } else if (entries[i].amount != 0) {
          put_offset(sum, first + i);
          store(arguments_.distinct_keys + sum * sizeof(T), entries[i].value);
        }
        sum += entries[i].amount;
      }
    }

    if (block_index() + 1 != block_count() || thread_index() != 0) return;
    if constexpr (from == MadeFrom::lengths) return put_offset(arguments_.size, earlier);
    put_offset(earlier, arguments_.size);
  }

  const MakeSegmentsArguments arguments_;
  const i64 begin_;
  const i64 end_;
};

}  // namespace sf

// Makes `Segments` on the CPU. Each pass runs over blocks of its input in parallel; one that needs
// a running total first finds that of each block.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "src/cpu/threads.hpp"
#include "src/segments_data.hpp"

namespace segfold::runtime {
namespace {

using dynamic::Buffer;
using dynamic::View;

/// About 20 microseconds of work, which is far more than it takes to hand a block to a thread.
constexpr std::int64_t block_size = 1 << 16;

template <class T>
struct Strided {
  const T* data;
  std::int64_t stride;
  T operator[](std::int64_t index) const { return data[index * stride]; }
};

/// Calls `f` with something to index: a plain pointer where possible, so that its loops vectorise.
template <class T, class F>
MadeSegments with_elements(const View& view, F f) {
  const auto* data = static_cast<const T*>(view.data);
  return view.strides[0] == 1 ? f(data) : f(Strided<T>{data, view.strides[0]});
}

template <class F>
MadeSegments with_integers(const View& view, F f) {
  switch (view.element.type) {
    case Type::i8: return with_elements<std::int8_t>(view, f);
    case Type::i16: return with_elements<std::int16_t>(view, f);
    case Type::i32: return with_elements<std::int32_t>(view, f);
    case Type::i64: return with_elements<std::int64_t>(view, f);
    case Type::u8: return with_elements<std::uint8_t>(view, f);
    case Type::u16: return with_elements<std::uint16_t>(view, f);
    case Type::u32: return with_elements<std::uint32_t>(view, f);
    default: return with_elements<std::uint64_t>(view, f);
  }
}

template <class T>
T* allocate_into(Buffer& buffer, const View& beside, std::int64_t count) {
  buffer = beside.device.empty(element_type_of<T>, std::array{count});
  return static_cast<T*>(buffer.view.data);
}

std::int64_t block_count(std::int64_t size) { return (size + block_size - 1) / block_size; }

/// Calls `f(block, begin, end)` for each block.
template <class F>
void for_each_block(std::int64_t size, F f) {
  cpu::parallel_for(block_count(size), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t block = first; block < last; ++block) {
      f(block, block * block_size, std::min(size, (block + 1) * block_size));
    }
  });
}

struct Survey {
  /// The sum of the amounts before each block, then of all.
  std::vector<std::int64_t> sums;
  std::optional<std::int64_t> first_bad;
};

/// Calls `amount(i)` once for each position.
template <class Amount, class IsBad>
Survey survey(std::int64_t size, Amount amount, IsBad is_bad) {
  Survey result{std::vector<std::int64_t>(block_count(size) + 1), {}};
  std::vector<std::int64_t> bad(block_count(size) + 1, size);
  for_each_block(size, [&](std::int64_t block, std::int64_t begin, std::int64_t end) {
    // Unsigned, since bad amounts may overflow.
    auto sum = static_cast<std::uint64_t>(amount(begin));
    unsigned any_bad = is_bad(begin);
    for (std::int64_t i = std::max<std::int64_t>(begin, 0) + 1; i < end; ++i) {
      sum += static_cast<std::uint64_t>(amount(i));
      any_bad |= is_bad(i);
    }
    result.sums[block + 1] = static_cast<std::int64_t>(sum);
    if (any_bad == 0) return;
    while (begin + 1 < end && !is_bad(begin)) ++begin;
    bad[block] = begin;
  });
  if (const std::int64_t first = std::ranges::min(bad); first < size) {
    result.first_bad = first;
  } else {
    std::partial_sum(result.sums.begin(), result.sums.end(), result.sums.begin());
  }
  return result;
}

/// Segments from 0 to `last`, whose offsets but the last `fill` writes. They take 32 bits if that
/// is enough: short segments spend much of their time reading them.
template <class Fill>
SegmentsData make_offsets(const View& beside, std::int64_t count, std::int64_t last, Fill fill) {
  SegmentsData data{{}, true, 0, last};
  const auto write = [&]<class Offset>(Offset* offsets) {
    fill(offsets);
    offsets[count] = static_cast<Offset>(last);
  };
  if (last <= std::numeric_limits<std::int32_t>::max()) {
    write(allocate_into<std::int32_t>(data.offsets, beside, count + 1));
  } else {
    write(allocate_into<std::int64_t>(data.offsets, beside, count + 1));
  }
  return data;
}

MadeSegments from_offsets(const View& view) {
  return with_integers(view, [&](auto offsets) {
    const std::int64_t size = view.extents[0];
    MadeSegments made;
    using Offset = std::decay_t<decltype(offsets[0])>;
    auto* copy = allocate_into<Offset>(made.data.offsets, view, size);
    const auto copy_one = [=](std::int64_t i) {
      copy[i] = offsets[i];
      return 0;
    };
    const auto is_bad = [=](std::int64_t i) {
      if constexpr (std::is_same_v<Offset, std::uint64_t>) {
        if (!std::in_range<std::int64_t>(offsets[i])) return true;
      }
      return offsets[i] < (i == 0 ? 0 : offsets[i - 1]);
    };
    made.first_bad = survey(size, copy_one, is_bad).first_bad;
    made.data.first = +copy[0];
    made.data.last = +copy[size - 1];
    return made;
  });
}

MadeSegments from_lengths(const View& view, std::int64_t longest) {
  return with_integers(view, [&](auto lengths) {
    const std::int64_t size = view.extents[0];
    const Survey totals = survey(
        size, [=](std::int64_t i) { return +lengths[i]; },
        [=](std::int64_t i) {
          return std::cmp_greater(std::uint64_t(+lengths[i]), longest);  // as is a negative one
        });
    MadeSegments made{{}, {}, totals.first_bad};
    if (made.first_bad) return made;
    made.data = make_offsets(view, size, totals.sums.back(), [&]<class Offset>(Offset* offsets) {
      for_each_block(size, [&](std::int64_t block, std::int64_t begin, std::int64_t end) {
        std::int64_t offset = totals.sums[block];
        for (std::int64_t i = begin; i < end; ++i) {
          offsets[i] = static_cast<Offset>(offset);
          offset += lengths[i];
        }
      });
    });
    return made;
  });
}

MadeSegments from_sorted_keys(const View& view) {
  return with_integers(view, [&](auto keys) {
    using Key = std::decay_t<decltype(keys[0])>;
    const std::int64_t size = view.extents[0];
    const auto starts_run = [=](std::int64_t i) { return i == 0 || keys[i] != keys[i - 1]; };
    const Survey runs =
        survey(size, starts_run, [=](std::int64_t i) { return i != 0 && keys[i] < keys[i - 1]; });
    MadeSegments made{{}, {}, runs.first_bad};
    if (made.first_bad) return made;
    Key* distinct = allocate_into<Key>(made.distinct_keys, view, runs.sums.back());
    made.data = make_offsets(view, runs.sums.back(), size, [&]<class Offset>(Offset* offsets) {
      for_each_block(size, [&](std::int64_t block, std::int64_t i, std::int64_t /*end*/) {
        // Every position is written and only the start of a run is kept: a branch would mispredict.
        for (std::int64_t run = runs.sums[block], end = runs.sums[block + 1]; run < end; ++i) {
          offsets[run] = static_cast<Offset>(i);
          distinct[run] = keys[i];
          run += starts_run(i);
        }
      });
    });
    return made;
  });
}

}  // namespace

const SegmentPasses& cpu_segment_passes() {
  static constexpr SegmentPasses passes{from_offsets, from_lengths, from_sorted_keys};
  return passes;
}

}  // namespace segfold::runtime

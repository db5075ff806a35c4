// Sorts, selections and sums by sparse keys.
#include <array>
#include <limits>

#include "bench/peers/openmp/loops.hpp"

namespace segfold::bench::openmp {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
/// Up to here, comparing all pairs in vectors beats the branches of `std::sort`.
constexpr Index longest_ranked = 512;

void sort_row(const float* x, Index count, float* out) {
  if (count > longest_ranked) return std::sort(out, std::copy_n(x, count, out));
  // Equal elements take one place, and then fill the gaps after it.
  std::fill_n(out, count, -infinity);
  constexpr int lanes = 16;
  for (Index first = 0; first < count; first += lanes) {
    const int own = int(std::min<Index>(lanes, count - first));
    float keys[lanes];
    int ranks[lanes] = {};
#pragma omp simd
    for (int lane = 0; lane < lanes; ++lane) keys[lane] = lane < own ? x[first + lane] : 0;
    for (Index i = 0; i < count; ++i) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) ranks[lane] += x[i] < keys[lane];
    }
    for (int lane = 0; lane < own; ++lane) out[ranks[lane]] = keys[lane];
  }
  for (Index i = 1; i < count; ++i) out[i] = std::max(out[i], out[i - 1]);
}

Variants each_row(const Call& call, auto body) {
  return each_schedule(
      call, [=, rows = rows_of(call)](Schedule schedule) { for_rows(rows, schedule, body); });
}

}  // namespace

Variants sort(const Call& call) {
  return each_row(
      call, [x = call.input<float>(), out = call.output<float>()](Index, Index begin, Index end) {
        sort_row(x + begin, end - begin, out + begin);
      });
}

Variants median(const Call& call) {
  return each_row(call, [x = call.input<float>(), out = call.output<float>()](
                            Index row, Index begin, Index end) {
    thread_local std::vector<float> own;
    const Index count = end - begin;
    if (count > std::ssize(own)) own.resize(count);
    float* const middle = own.data() + count / 2;
    if (count <= longest_ranked) {
      sort_row(x + begin, count, own.data());
    } else {
      std::nth_element(own.data(), middle, std::copy_n(x + begin, count, own.data()));
      std::iter_swap(middle - 1, std::max_element(own.data(), middle));
    }
    out[row] = count == 0 ? NAN : (own[(count - 1) / 2] + *middle) / 2;
  });
}

Variants top_k(const Call& call) {
  const auto* x = call.input<float>();
  auto* out = call.output<float>();
  const Index k = call.item.outputs[0].extents[1];
  const auto in_registers = [&]<int size>() {
    return each_row(call, [=](Index row, Index begin, Index end) {
      std::array<float, size> top;
      top.fill(-infinity);
      for (Index i = begin; i < end; ++i) {
        for (float next = x[i]; float& held : top) {
          const float lesser = next < held ? next : held;
          held = next > held ? next : held;
          next = lesser;
        }
      }
      std::ranges::copy(top, out + row * size);
    });
  };
  if (k == 4) return in_registers.operator()<4>();
  if (k == 8) return in_registers.operator()<8>();
  return each_row(call, [=](Index row, Index begin, Index end) {
    std::partial_sort_copy(x + begin, x + end, out + row * k, out + (row + 1) * k, std::greater());
  });
}

/// Each thread has a table, and is told how many keys there are.
Variants group_sum(const Call& call) {
  struct Slot {
    std::int64_t key = 0;
    float sum = 0;
    bool is_used = false;
  };
  const auto run = [=, keys = call.input<std::int64_t>(0), x = call.input<float>(1),
                    ids = call.output<std::int64_t>(0), sums = call.output<float>(1),
                    count = call.item.inputs[0].size(),
                    bits =
                        std::max<int>(std::bit_width(std::uint64_t(3 * call.item.segments)), 12)] {
    std::vector<Slot> found;
    for_chunks(count, Schedule::fixed, [&](Index begin, Index end) {
      std::vector<Slot> table(std::size_t{1} << bits);
      const auto home = [&](Index i) {
        return std::uint64_t(keys[i]) * 0x9e3779b97f4a7c15 >> (64 - bits);
      };
      for (Index i = begin; i < end; ++i) {
        __builtin_prefetch(&table[home(std::min(i + 16, end - 1))]);
        std::size_t slot = home(i);
        while (table[slot].is_used && table[slot].key != keys[i])
          slot = (slot + 1) & (table.size() - 1);
        table[slot] = {keys[i], table[slot].sum + x[i], true};
      }
      std::erase_if(table, [](const Slot& slot) { return !slot.is_used; });
      std::ranges::sort(table, {}, &Slot::key);
#pragma omp critical
      {
        const auto middle = found.insert(found.end(), table.begin(), table.end());
        std::ranges::inplace_merge(found, middle, {}, &Slot::key);
      }
    });
    for (Index group = -1; const Slot& slot : found) {
      if (group < 0 || ids[group] != slot.key) sums[++group] = 0;
      ids[group] = slot.key;
      sums[group] += slot.sum;
    }
  };
  return {{"private tables", run, false}};
}

}  // namespace segfold::bench::openmp

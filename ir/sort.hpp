// A stage that sorts. It has no phases: other stages compute its keys and use its results.
#pragma once

#include <optional>

#include "ir/symbolic.hpp"

namespace segfold::ir {

/// Of `Op::sort` and `Op::sorted`. The second is for lowered ones, which give keys without it.
enum SortFlags : std::uint32_t { descending_flag = 1, positions_flag = 2 };

/// Which places of each row's order are wanted.
enum class SortWindow : std::uint8_t { all, top, quantile };

inline std::vector<std::uint32_t> listed(std::initializer_list<std::optional<std::uint32_t>> all) {
  std::vector<std::uint32_t> memories;
  for (const auto& memory : all) {
    if (memory) memories.push_back(*memory);
  }
  return memories;
}

/// It sorts `copies` arrays of `length` keys, each whole or within the segments of `offsets`. The
/// numbers below are those of memories.
struct Sort {
  Type type = Type::i32;
  bool descending = false;
  SortWindow window = SortWindow::all;
  Size copies = 1;
  Size length = 0;
  std::optional<std::uint32_t> offsets = {};
  /// An i64 for each row, if only that many of its keys count.
  std::optional<std::uint32_t> lengths = {};
  std::uint32_t keys = 0;
  /// In bytes: to the first key, and from one copy to the next.
  Size key_offset = 0;
  Size key_stride = 0;
  /// The bits of a quantile's f64, or where they are.
  std::uint64_t fraction_bits = 0;
  std::optional<std::uint32_t> fraction = {};
  /// The results lie as dense keys do, unless a window gives each row `width` places.
  Size width = 0;
  std::optional<std::uint32_t> values = {};
  std::optional<std::uint32_t> positions = {};

  std::vector<std::uint32_t> reads() const { return listed({keys, offsets, lengths, fraction}); }
  std::vector<std::uint32_t> writes() const { return listed({values, positions}); }
};

}  // namespace segfold::ir

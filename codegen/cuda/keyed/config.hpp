// Keyed: a generalised histogram, as in Henriksen, Hellfritzsch, Sadayappan and Oancea, "Compiling
// Generalized Histograms for GPU" (SC 2020). Where they lock a bin for an operator with no atomic
// instruction, bins here are private or sorted, which keeps operand order.
//
// Every kernel that maps elements reads them through reader.cuh. Its Config: a worker has `lanes`
// lanes, each of which holds `count` elements in vectors of `vector`. Beside those:
//
//   atomic.cuh   `cache_entries` that any key may take, or 0 if all bins fit in shared memory;
//                `has_passes` if they take turns there, each turn with a pass over the elements
//   extract.cuh  `key_bytes`; `payload_bytes`; `by_value` if a payload is the element's `Local` and
//                not its number; `numbers_columns` if the column is sorted too, as part of the key
//
// sorted.cuh takes those four, and ragged's Config.
#pragma once

#include "codegen/cuda/sort/config.hpp"

namespace sf {

/// A block takes consecutive partitions of `width` columns.
template <class Word>
struct ReaderArguments {
  /// Where the first partition starts: an aligned position, at or before 0.
  Word origin;
  Word partition_length;
  Word columns;
  Word width;
  Word blocks_per_column;
};

template <class Word>
struct BinArguments {
  ReaderArguments<Word> reader;
  /// The blocks' partial results, or the cells that they add to.
  Word partials;
  /// At which the last block finds out that it is to finish the bins, or 0 if another launch does.
  Word counter;
  /// Whether this is that launch.
  Word finishes;
  /// For atomics: the bins of one pass.
  Word pass_bins = {};
};

/// In shared memory, these come before the cache's cells. Each is 0, or one more than the number of
/// the result that has taken its entry.
constexpr int tag_bytes(int cache_entries) {
  return cell_array_length(cache_entries) * sizeof(u32);
}

template <class Word>
struct ExtractArguments {
  ReaderArguments<Word> reader;
  SortArrays<Word> target;
};

/// What turns a keyed problem's words into those of a ragged one.
template <class Word>
struct SortedWords {
  Word offsets;
  Word first;
  Word last;
  Word payloads;
};

}  // namespace sf

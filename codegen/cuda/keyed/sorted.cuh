// Keyed, by sorting, last step: the sorted payloads are a ragged array with a segment per bin.
#pragma once

#include "codegen/cuda/keyed/reader.cuh"
#include "codegen/cuda/ragged/rows.cuh"
#include "codegen/cuda/ragged/warps.cuh"

namespace sf {

/// A keyed problem as a ragged one, whose items are whole states. `SortedWords` follow its own.
template <class Keyed, class Config>
struct Sorted : Keyed {
  static constexpr int offsets_word = Keyed::word_count;
  static constexpr int word_count = offsets_word + sizeof(SortedWords<u64>) / sizeof(u64);
  static constexpr bool checked = true;
  using Offset = Unsigned<Config::key_bytes>;
  using Payload = Unsigned<Config::payload_bytes>;
  using Original = PhaseOf<Keyed, 0>;
  using Whole = StateOf<Original>;

  struct Context : Keyed::Context {
    const u64* words;
  };
  SF_DEVICE static Context context(const u64* words) { return {Keyed::context(words), words}; }

  template <int W>
  struct Segment : Keyed::template Segment<W> {
    i64 begin;
    i64 length;
  };

  template <int W>
  struct Element {
    Payload payload;
    i64 column;
    bool index_fault;
    u32 index_site;
    typename Keyed::Culprit index_culprit;
  };

  struct Payloads {
    static constexpr Role role = Role::input;
    static constexpr int bytes = sizeof(Payload), alignment = vector_bytes, word = 0;
    static constexpr Step element_step = Step::unit, segment_step = Step::none;
    SF_DEVICE static u64 address(const u64* words, i64 position, i64) {
      return reinterpret_cast<const SortedWords<u64>*>(words + offsets_word)->payloads +
             position * bytes;
    }
    SF_DEVICE static void fields(auto f, Element<1>& own) { f(Field<Payload, 0>{}, own.payload); }
  };

  struct Columns {
    static constexpr Role role = Role::induction;
    static constexpr int bytes = 1, alignment = 1, word = 0;
    static constexpr Step element_step = Step::none, segment_step = Step::unit;
    SF_DEVICE static u64 address(const u64*, i64, i64 column) { return column; }
    SF_DEVICE static void fields(auto f, Element<1>& own) { f(Field<i64, 0>{}, own.column); }
  };

  struct Phase : Original {
    static constexpr bool uses_segment = false, chunked = false, key_faults = false;
    static constexpr bool index_faults = Original::index_faults && !Config::by_value;
    template <int W>
    using Item = Whole;
    template <int W>
    using Local = Whole;

    SF_DEVICE static void inputs(auto f) {
      f(Payloads{});
      f(Columns{});
    }
    SF_DEVICE static void outputs(auto) {}

    template <int W>
    SF_DEVICE static Whole map(const Context& context, const Segment<1>&, Element<1>& element) {
      if constexpr (Config::by_value) {
        typename Original::template Local<1> local;
        memcpy(&local, &element.payload, sizeof(local));
        return Original::template close<1>(context, local, 1, 0);
      } else {
        return map_again(context, element);
      }
    }
    template <int W>
    SF_DEVICE static Whole start(const Context&, const Whole& item) {
      return item;
    }
    template <int W>
    SF_DEVICE static Whole step(const Context& context, const Whole& local, const Whole& item,
                                i32) {
      return Original::template combine<1>(context, local, item);
    }
    template <int W>
    SF_DEVICE static Whole close(const Context&, const Whole& local, i32, i64) {
      return local;
    }
  };
  SF_DEVICE static Phase phase(Tag<0>) { return {}; }

 private:
  SF_DEVICE static Whole map_again(const Context& context, Element<1>& sorted) {
    const Thread<Keyed> thread{{context.words}, context};
    Payload position = sorted.payload;
    i64 column = sorted.column;
    if constexpr (Config::numbers_columns) {
      Payload columns = 1;
      for (int axis = 1; axis < Keyed::segment_rank; ++axis)
        columns *= Payload(thread.space.segment_extent(axis));
      column = position % columns;
      position /= columns;
    }
    typename Thread<Keyed>::Element element;
    Original::inputs([&]<class Access>(Access) {
      transfer<Access>(element_address<Access>(thread.space, position, column), &element);
    });
    const auto item = Original::template map<1>(context, enter_column(thread, column), element);
    if constexpr (Original::index_faults) {
      sorted.index_fault = element.index_fault;
      sorted.index_site = element.index_site;
      sorted.index_culprit = element.index_culprit;
    }
    return thread.lift(item, position);
  }
};

template <class Problem, class Config>
SF_DEVICE void sorted(const u64* words) {
  ragged<Sorted<Problem, Config>, Config>(words);
}

template <class Problem, class Config>
SF_DEVICE void sorted_rows(const u64* words) {
  ragged_rows<Sorted<Problem, Config>, Config>(words);
}

}  // namespace sf

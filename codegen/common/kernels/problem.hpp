// The contract between a generated problem and the kernels, which are templates over it.
//
// A target's prelude comes first. It defines SF_INLINE and SF_OUTLINED (which prefix functions),
// SF_CONSTANTS (which prefixes an array),
// SF_HUGE_RECORD(name) (which opens a record too large for registers), and `Value<T, W>`: W lanes
// of T, for T in types.hpp and bool. CUDA has W = 1 only. Generated code keeps results in `auto`
// variables, assigns them to `Value`s, and calls only these, with operands of one width: every
// primitive of ir/primitives.hpp by its name; `cast<T>`; `bit_cast<T>`; `f16_to_f32`, `f32_to_f16`,
// `bf16_to_f32` and `f32_to_bf16`, where halves are u16; and
//   constant<T>(u64 bits) -> Value<T, 1>          splat<W>(Value<T, 1>) -> Value<T, W>
//   any(Value<bool, W>) -> bool
//   load_at<T, scale>(u64 base, Value<i64, 1> offset, Value<i32 or i64, W> index, guard)
// which reads base + offset + index * scale in the lanes where `guard` holds, and gives 0
// elsewhere, and its twin
//   store_at<T, scale>(base, offset, index, guard, Value<T, W> value)
// in which no two lanes have one address. On the CPU, what the guard is likely to be may follow.
// The CPU has `load_indirect` in place of `load_at` where the address depends on data.
// Where its lanes hold the columns of a gathered row, it has `load_row<T>(base, offset, columns,
// guard)`, whose offset and guard come from `first_lane`s, and the first phase has
// `prefetch_rows(context, segment, element)`. In memory a bool is a u8. CUDA's values are plain, so
// its code has no `splat`, and has C++ literals and operators where they mean the same.
//
// A *record* below is a plain struct of `Value`s with a visitor: `R::each(f, records...)` calls
// `f(records.member...)` for each member, on any mix of widths. `R::size` counts the members.
//
// struct Problem {
//   int segment_rank, element_rank, phase_count, word_count, saved_count;
//   struct Context;  Context context(const u64* words);       // values of the whole call
//
//   template <int W> record Segment;      // per-segment inputs, hoisted values, results, outputs
//   segment_inputs(f);                    // f(Access{}) for each: load these, then call
//   enter(context, Segment&);
//   template <int W> record Element;      // per-element inputs, outputs and saved values
//   using Culprit;                        // of its faults: i32 or i64
//   using Phase0, Phase1, ...;            // also PhaseOf<Problem, p>
//
//   // Ragged only. Set `segment.begin` and `segment.length` (i64) before `enter`.
//   using Offset;  bool checked;  int offsets_word;           // words: address, first, last
//   i64 origin(words);                    // the first unchecked offset, if an access needs it
//   bool ragged, keyed;
// };
//
// struct PhaseN {
//   bool reduces, commutative, chunked, uses_segment, index_faults, key_faults, segment_faults;
//   inputs(f), outputs(f);                // per-element accesses
//   results(f);                           // per-segment output accesses, which `finish` fills
//   template <int W> record Item, Local, State;               // Local is State unless chunked
//   Item map(context, const Segment&, Element&);              // a keyed Item has `key`: i32 or i64
//   Local start(context, item);
//   Local step(context, local, item, Value<i32, W> offset);   // from the chunk's first index
//   State close(context, local, Value<i32, W> count, Value<i64, W> first);
//   State identity<W>(context);
//   State combine(context, left, right);
//   void finish(context, Segment&, state);                    // always, before the next phase
//   saves(f, elements...);                // f(Tag<n>{}, elements.member...) for the saved values
//   reuses(f, elements...);               // that `map` leaves, and for those that it reads
//   operators(f, states...);              // f(Tag<Operator>{}, states.member...), if `atomic`
// };
//
// If `PhaseN::scans`, its `map` reads running values, which the kernel must first put in `Element`:
//
// struct PhaseN::Scan {                   // all of a phase that reduces, but for `finish`, and
//   bool uses_before, uses_after;         // whether `emit` reads that argument
//   bool counts;                          // CPU only: it counts where `map` sets `is_counted`
//   Local empty<W>(context);
//   Local join(context, left, right);     // on any `Local`s, at most 128 deep
//   Local narrow(context, state);         // the inverse of `close`, which ignores count and first
//   void emit(context, Element&, before, after);   // this segment's prefix without it, and with it
// };
//
// Here `Local` is the state as the program wrote it, and `State` may be wider, to carry a long
// prefix. So `after` is join(narrow(carry), the joined `start`s of the chunk so far). `Scan::map`
// reads `Scan::inputs`, which are among the phase's, and has no effect, so a first pass may reduce
// tiles with it. Elements stand in the order of their indices, and only real ones are joined.
//
// If `scatters`, `map` itself stores, in the lanes where the kernel has set `element.is_real`: a
// real element of that very segment, with its running values. Mapping one twice, or out of order,
// is harmless.
//
// All are static, and templates over `int W`: call them as `Phase::template map<W>(...)`.
// A chunk is 1 to 128 elements of one segment (any number, unless `chunked`), in rising order and
// consecutive unless `commutative`; offsets stay below 2^24. `first` is an index within the
// segment, in row-major order over the element axes; for a keyed stage it is the position among all
// elements.
//
// `map` sets `element.index_fault` and `element.key_fault`, and `finish` sets
// `segment.index_fault`, if the phase's flags say so: report those of real elements and segments
// (faults.hpp). Beside each are its `_site` and `_culprit`, which compilers compute only where a
// kernel reads them. Every function is safe on a copy of a real element or segment, and all but
// `enter` and a `map` that gathers on anything.
//
// struct AccessN {
//   Role role;  int bytes, alignment;  Step element_step, segment_step;  bool packed;
//   int word;                             // words: base, segment strides, element strides
//   fields(f, records...);                // f(Field<T, offset>{}, records.member...)
//   bool from_origin;                     // only if its positions count from `Problem::origin`
//   using Scalar;  Scalar& scalar(record);  // CUDA only, if that is the whole record
// };
#pragma once

#include "codegen/common/kernels/faults.hpp"

namespace sf {

enum class Role { input, induction, output };
enum class Step { none, unit, other };
enum class Operator { add, multiply, minimum, maximum, bit_and, bit_or, bit_xor };

template <auto constant_value>
struct Tag {
  static constexpr auto value = constant_value;
};

template <class T, int byte_offset>
struct Field {
  using Type = T;
  static constexpr int offset = byte_offset;
};

template <class Problem, int phase>
using PhaseOf = decltype(Problem::phase(Tag<phase>{}));

/// Calls `f(Phase{})` for each phase in order.
template <class Problem, int phase = 0, class F>
SF_INLINE void for_each_phase(F f) {
  f(PhaseOf<Problem, phase>{});
  if constexpr (phase + 1 < Problem::phase_count) for_each_phase<Problem, phase + 1>(f);
}

/// The layout of a stage, read from the kernel's arguments. A *run* is one walk along the innermost
/// element axis; a segment has one run unless `element_rank` is above 1.
template <class Problem>
struct Space {
  static constexpr int segment_rank = Problem::segment_rank;
  static constexpr int element_rank = Problem::element_rank;

  const u64* words;

  SF_INLINE i64 segment_extent(int axis) const { return words[axis]; }
  SF_INLINE i64 element_extent(int axis) const { return words[segment_rank + axis]; }
  SF_INLINE i64 run_length() const { return element_extent(element_rank - 1); }

  /// Bytes along the innermost axis of each kind.
  template <class Access>
  SF_INLINE i64 element_stride() const {
    return stride(Access::element_step, Access::bytes, Access::word + segment_rank + element_rank);
  }
  template <class Access>
  SF_INLINE i64 segment_stride() const {
    return stride(Access::segment_step, Access::bytes, Access::word + segment_rank);
  }

  /// Where a segment's first record is. Segments are numbered in row-major order.
  template <class Access>
  SF_INLINE u64 address(u64 segment) const {
    if constexpr (segment_rank == 1) {  // `offset`, with fewer functions for NVRTC to inline
      return words[Access::word] +
             segment * stride(Access::segment_step, Access::bytes, Access::word + 1);
    } else {
      return words[Access::word] + offset<Access, 0, segment_rank>(segment);
    }
  }
  /// The same, in a ragged or keyed stage: columns are numbered in row-major order.
  template <class Access>
  SF_INLINE u64 address(u64 segment, u64 column) const {
    u64 base = words[Access::word];
    if constexpr (requires { Access::from_origin; })
      base -= Problem::origin(words) * element_stride<Access>();
    return base + offset<Access, 0, 1>(segment) + offset<Access, 1, segment_rank>(column);
  }
  /// From a segment's first record to that of one of its runs.
  template <class Access>
  SF_INLINE i64 run_offset(u64 run) const {
    return offset<Access, segment_rank, segment_rank + element_rank - 1>(run);
  }

 private:
  SF_INLINE i64 stride(Step step, int bytes, int word) const {
    return step == Step::other ? i64(words[word]) : step == Step::unit ? bytes : 0;
  }

  template <class Access, int begin, int end>
  SF_INLINE u64 offset(u64 index) const {
    if constexpr (begin == end) {
      return 0;
    } else {
      const u64 bytes = end == segment_rank ? segment_stride<Access>() : words[Access::word + end];
      if constexpr (begin + 1 == end) {
        return index * bytes;
      } else {
        const u64 outer = index / words[end - 1];
        return (index - outer * words[end - 1]) * bytes + offset<Access, begin, end - 1>(outer);
      }
    }
  }
};

}  // namespace sf

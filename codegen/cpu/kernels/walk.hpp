// What the kernels for regular segments share: a task's part of the work, and one element's map.
#pragma once

#include "codegen/cpu/kernels/groups.hpp"
#include "codegen/cpu/kernels/kept_values.hpp"
#include "codegen/cpu/kernels/outbox.hpp"

namespace sf {

/// Elements `begin` to `end` of each of the runs `first_run` to `end_run`.
struct Tile {
  i64 first_run;
  i64 end_run;
  i64 begin;
  i64 end;
};

/// An address, or a distance, for each per-element stream.
template <class Problem>
struct Place {
  static constexpr int stream_words = 1 + Problem::segment_rank + Problem::element_rank;
  template <class Stream>
  static constexpr int slot = Stream::word / stream_words;

  u64 values[Problem::word_count / stream_words + 1];

  template <class Stream>
  SF_INLINE u64 operator[](Stream) const {
    return values[slot<Stream>];
  }

  template <class Stream>
  SF_INLINE u64& operator[](Stream) {
    return values[slot<Stream>];
  }

  /// From `f(stream)`.
  template <class F>
  static SF_INLINE Place of(F f) {
    Place place;
    auto set = [&](auto stream) SF_LAMBDA { place[stream] = f(stream); };
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::inputs(set);
      Phase::outputs(set);
    });
    return place;
  }
};

template <class Problem, int W>
struct Walk {
  using Segment = typename Problem::template Segment<W>;
  using Element = typename Problem::template Element<W>;
  using FirstPhase = PhaseOf<Problem, 0>;

  /// A copy, since GCC keeps objects in memory when they are several references away.
  Task<Problem> task;
  Schedule<i64> schedule;
  WritePolicy policy;
  i64 first_group;
  i64 end_group;
  i64 tile_index;
  Tile tile;
  /// How far ahead of each stream to prefetch.
  Place<Problem> lead;
  /// Those of the next elements.
  KeptValues<Problem, W> kept;

  SF_INLINE explicit Walk(const Task<Problem>& given)
      : task(given),
        schedule(given.template arguments<Schedule<i64>>()),
        policy(given.write_policy()) {
    // A small call has one task, and would feel the division.
    tile_index = task.index < schedule.tasks_per_tile ? 0 : task.index / schedule.tasks_per_tile;
    first_group = (task.index - tile_index * schedule.tasks_per_tile) * schedule.groups_per_task;
    end_group = lesser(first_group + schedule.groups_per_task, schedule.groups);

    constexpr bool one_run = Problem::element_rank == 1;
    tile.first_run = one_run ? 0 : tile_index / schedule.tiles_per_run * schedule.tile_runs;
    tile.end_run = one_run ? 1 : lesser(tile.first_run + schedule.tile_runs, schedule.runs);
    tile.begin =
        (one_run ? tile_index : tile_index % schedule.tiles_per_run) * schedule.tile_length;
    tile.end = lesser(tile.begin + schedule.tile_length, task.space.run_length());

    lead = Place<Problem>::of([&]<class Stream>(Stream stream) SF_LAMBDA {
      const u64 run_stride =
          one_run ? 0 : task.space.words[Stream::word + Place<Problem>::stream_words - 2];
      return schedule.lead_elements * element_stride(stream) + schedule.lead_runs * run_stride +
             schedule.lead_segments * segment_stride(stream);
    });
    each_outbox([](Outbox& box) SF_LAMBDA { box.reset(); });
  }
  Walk(const Walk&) = delete;
  SF_INLINE ~Walk() {
    each_outbox([](Outbox& box) SF_LAMBDA { box.drain(); });
  }

  template <class Stream>
  SF_INLINE i64 element_stride(Stream) const {
    return task.space.template element_stride<Stream>();
  }
  template <class Stream>
  SF_INLINE i64 segment_stride(Stream) const {
    return task.space.template segment_stride<Stream>();
  }

  template <class T>
  SF_INLINE T* workspace(i64 offset) const {
    return reinterpret_cast<T*>(static_cast<u8*>(task.workspace) + offset);
  }

  /// Call it before each phase.
  SF_INLINE void rewind() { kept = {u64(task.workspace) + schedule.kept_offset}; }

  /// The first element of a group's first segment.
  template <int width>
  SF_INLINE Place<Problem> place_of(const Group<Problem, width>& group) const {
    return Place<Problem>::of([&](auto stream) SF_LAMBDA { return group.address(stream); });
  }
  /// From a segment's first element to an element of one of its runs.
  SF_INLINE Place<Problem> seek(const Place<Problem>& start, i64 run, i64 element) const {
    return Place<Problem>::of([&]<class Stream>(Stream stream) SF_LAMBDA {
      return start[stream] + task.space.template run_offset<Stream>(run) +
             element * element_stride(stream);
    });
  }
  SF_INLINE i64 index_of(i64 run, i64 element) const {
    return run * task.space.run_length() + element;
  }

  /// Prefetches W adjacent records at `address(stream)`, for each input. With several phases the
  /// first is short and finds its input in the cache, and the second fetches the next input.
  /// `turn` counts through an unrolled loop, in which one prefetch per cache line is enough.
  template <class Phase, class F>
  SF_INLINE void prefetch_inputs(int turn, F address) const {
    if constexpr (is_same<Phase, PhaseOf<Problem, (Problem::phase_count > 1)>>) {
      FirstPhase::inputs([&]<class Stream>(Stream stream) SF_LAMBDA {
        if (Stream::role == Role::input &&
            turn * W * Stream::bytes % line_bytes < W * Stream::bytes) {
          SF_UNROLL for (int byte = 0; byte < W * Stream::bytes; byte += line_bytes) {
            prefetch(address(stream) + byte);
          }
        }
      });
    }
  }

  /// Whether the output's pieces may go through an outbox. With `packed`, a piece spans segments.
  template <class Stream, bool packed = false>
  static constexpr bool is_boxed = W > 1 && Problem::element_rank == 1 &&
                                   Stream::role == Role::output&& Stream::element_step ==
                                       Step::unit&& Stream::bytes <= most_boxed_bytes &&
                                   (Stream::packed || !packed);

  /// Redirects the phase's outputs for a piece of adjacent elements, until `send_outputs`. The
  /// piece is written in runs of `run_length`. If those are whole, aligned registers it needs no
  /// outbox, and is 10% faster without.
  template <class Phase, bool packed = false>
  SF_INLINE void open_outputs(Place<Problem>& place, int run_length) {
    bool fills_registers = true;
    Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      if (is_boxed<Stream, packed>)
        fills_registers &= Stream::bytes % 4 == 0 &&
                           (place[stream] | run_length * Stream::bytes) % vector_bytes == 0;
    });
    uses_outboxes_ = policy.bypasses() && !fills_registers;
    piece_policy_ = fills_registers ? policy : WritePolicy{};
    Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      if (is_boxed<Stream, packed> && uses_outboxes_)
        place[stream] = outbox(stream).open(place[stream]);
    });
  }
  template <class Phase, bool packed = false>
  SF_INLINE void send_outputs(i64 elements) const {
    Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
      if (is_boxed<Stream, packed> && uses_outboxes_)
        outbox(stream).send(elements * Stream::bytes, policy);
    });
  }
  template <class Stream, bool packed = false>
  SF_INLINE WritePolicy policy_of() const {
    return is_boxed<Stream, packed> ? piece_policy_ : policy;
  }

  /// The item of W elements, which `read(stream, element)` and `write(stream, element)` move.
  template <class Phase, class Read, class Write>
  SF_INLINE auto map(const Segment& segment, Mask<W> active, Read read, Write write) {
    Element element;
    Phase::inputs([&](auto stream) SF_LAMBDA { read(stream, element); });
    kept.template load<Phase>(element);
    auto item = task.template map<Phase>(segment, element);
    leave<Phase>(element, active, write);
    return item;
  }

  /// What comes before `Task::map_both`, for `count` registers of elements, which is 1 or 2.
  /// `read(i)` gives what `map` takes.
  template <class Phase, class Read>
  SF_INLINE void read_both(Element (&elements)[2], int count, Read read) const {
    auto next_kept = kept;
    SF_UNROLL for (int i = 0; i < 2; ++i) {
      const int real = lesser(i, count - 1);
      Phase::inputs([&](auto stream) SF_LAMBDA { read(real)(stream, elements[i]); });
      if (real > 0) next_kept.next();
      next_kept.template load<Phase>(elements[i]);
    }
  }

  /// What comes after a map, for one register of elements.
  template <class Phase, class Write>
  SF_INLINE void leave(const Element& element, Mask<W> active, Write write) {
    kept.template store<Phase>(element);
    kept.next();
    task.template check<Phase>(element, active);
    Phase::outputs([&](auto stream) SF_LAMBDA { write(stream, element); });
  }

  template <class Phase>
  SF_INLINE auto identity() const {
    return Phase::template identity<W>(task.context);
  }
  template <class Phase, class State>
  SF_INLINE State combine(const State& left, const State& right) const {
    return Phase::template combine<W>(task.context, left, right);
  }

 private:
  template <class Stream>
  SF_INLINE Outbox& outbox(Stream) const {
    return workspace<Outbox>(schedule.outbox_offset)[Place<Problem>::template slot<Stream>];
  }

  template <class F>
  SF_INLINE void each_outbox(F f) const {
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::outputs([&]<class Stream>(Stream stream) SF_LAMBDA {
        if (is_boxed<Stream> && policy.bypasses()) f(outbox(stream));
      });
    });
  }

  bool uses_outboxes_ = false;
  WritePolicy piece_policy_;
};

}  // namespace sf

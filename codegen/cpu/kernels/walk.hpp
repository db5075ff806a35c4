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

/// An address, or a distance, for each per-element access.
template <class Problem>
struct Place {
  static constexpr int access_words = 1 + Problem::segment_rank + Problem::element_rank;
  template <class Access>
  static constexpr int slot = Access::word / access_words;

  u64 values[Problem::word_count / access_words + 1];

  template <class Access>
  SF_INLINE u64 operator[](Access) const {
    return values[slot<Access>];
  }

  template <class Access>
  SF_INLINE u64& operator[](Access) {
    return values[slot<Access>];
  }

  /// From `f(access)`.
  template <class F>
  static SF_INLINE Place of(F f) {
    Place place;
    auto set = [&](auto access) SF_LAMBDA { place[access] = f(access); };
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
  /// How far ahead of each access to prefetch.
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

    lead = Place<Problem>::of([&]<class Access>(Access access) SF_LAMBDA {
      const u64 run_stride =
          one_run ? 0 : task.space.words[Access::word + Place<Problem>::access_words - 2];
      return schedule.lead_elements * element_stride(access) + schedule.lead_runs * run_stride +
             schedule.lead_segments * segment_stride(access);
    });
    each_outbox([](Outbox& box) SF_LAMBDA { box.reset(); });
  }
  Walk(const Walk&) = delete;
  SF_INLINE ~Walk() {
    each_outbox([](Outbox& box) SF_LAMBDA { box.drain(); });
  }

  template <class Access>
  SF_INLINE i64 element_stride(Access) const {
    return task.space.template element_stride<Access>();
  }
  template <class Access>
  SF_INLINE i64 segment_stride(Access) const {
    return task.space.template segment_stride<Access>();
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
    return Place<Problem>::of([&](auto access) SF_LAMBDA { return group.address(access); });
  }
  /// From a segment's first element to an element of one of its runs.
  SF_INLINE Place<Problem> seek(const Place<Problem>& start, i64 run, i64 element) const {
    return Place<Problem>::of([&]<class Access>(Access access) SF_LAMBDA {
      return start[access] + task.space.template run_offset<Access>(run) +
             element * element_stride(access);
    });
  }
  SF_INLINE i64 index_of(i64 run, i64 element) const {
    return run * task.space.run_length() + element;
  }

  /// Prefetches W adjacent records at `address(access)`, for each input. With several phases the
  /// first is short and finds its input in the cache, and the second fetches the next input.
  /// `turn` counts through an unrolled loop, in which one prefetch per cache line is enough.
  template <class Phase, class F>
  SF_INLINE void prefetch_inputs(int turn, F address) const {
    if constexpr (is_same<Phase, PhaseOf<Problem, (Problem::phase_count > 1)>>) {
      FirstPhase::inputs([&]<class Access>(Access access) SF_LAMBDA {
        if (Access::role == Role::input &&
            turn * W * Access::bytes % line_bytes < W * Access::bytes) {
          SF_UNROLL for (int byte = 0; byte < W * Access::bytes; byte += line_bytes) {
            prefetch(address(access) + byte);
          }
        }
      });
    }
  }

  /// Whether the output's pieces may go through an outbox. With `packed`, a piece spans segments.
  template <class Access, bool packed = false>
  static constexpr bool is_boxed = W > 1 && Problem::element_rank == 1 &&
                                   Access::role == Role::output&& Access::element_step ==
                                       Step::unit&& Access::bytes <= most_boxed_bytes &&
                                   (Access::packed || !packed);

  /// Redirects the phase's outputs for a piece of adjacent elements, until `send_outputs`. The
  /// piece is written in runs of `run_length`. If those are whole, aligned registers it needs no
  /// outbox, and is 10% faster without.
  template <class Phase, bool packed = false>
  SF_INLINE void open_outputs(Place<Problem>& place, int run_length) {
    bool fills_registers = true;
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      if (is_boxed<Access, packed>)
        fills_registers &= Access::bytes % 4 == 0 &&
                           (place[access] | run_length * Access::bytes) % vector_bytes == 0;
    });
    uses_outboxes_ = policy.bypasses() && !fills_registers;
    piece_policy_ = fills_registers ? policy : WritePolicy{};
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      if (is_boxed<Access, packed> && uses_outboxes_)
        place[access] = outbox(access).open(place[access]);
    });
  }
  template <class Phase, bool packed = false>
  SF_INLINE void send_outputs(i64 elements) const {
    Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
      if (is_boxed<Access, packed> && uses_outboxes_)
        outbox(access).send(elements * Access::bytes, policy);
    });
  }
  template <class Access, bool packed = false>
  SF_INLINE WritePolicy policy_of() const {
    return is_boxed<Access, packed> ? piece_policy_ : policy;
  }

  /// The item of W elements, which `read(access, element)` and `write(access, element)` move.
  template <class Phase, class Read, class Write>
  SF_INLINE auto map(const Segment& segment, Mask<W> active, Read read, Write write) {
    Element element;
    Phase::inputs([&](auto access) SF_LAMBDA { read(access, element); });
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
      Phase::inputs([&](auto access) SF_LAMBDA { read(real)(access, elements[i]); });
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
    Phase::outputs([&](auto access) SF_LAMBDA { write(access, element); });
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
  template <class Access>
  SF_INLINE Outbox& outbox(Access) const {
    return workspace<Outbox>(schedule.outbox_offset)[Place<Problem>::template slot<Access>];
  }

  template <class F>
  SF_INLINE void each_outbox(F f) const {
    for_each_phase<Problem>([&]<class Phase>(Phase) SF_LAMBDA {
      Phase::outputs([&]<class Access>(Access access) SF_LAMBDA {
        if (is_boxed<Access> && policy.bypasses()) f(outbox(access));
      });
    });
  }

  bool uses_outboxes_ = false;
  WritePolicy piece_policy_;
};

}  // namespace sf

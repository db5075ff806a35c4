// Which accesses of a launch are ordered before which, by barriers, fences and atomics.
//
// Lanes run in step, but that orders nothing: only what CUDA guarantees counts. One clock ticks at
// every synchronisation, so nothing needs clearing between blocks or launches.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "src/simulator/lanes.hpp"

namespace segfold::simulator {

/// Each resident block has a *slot*. A `thread` here is numbered across the slots.
inline constexpr int slots = 8;

constexpr int slot_of(int thread) { return thread / max_block_threads; }

/// An access to memory. Time 0 is before everything.
class Event {
 public:
  enum Kind : std::uint8_t { plain, copy_in_flight };

  Event() = default;
  Event(std::uint64_t time, int thread, Kind kind) : bits_((time * threads + thread) << 2 | kind) {}

  std::uint64_t time() const { return (bits_ >> 2) / threads; }
  int thread() const { return static_cast<int>((bits_ >> 2) % threads); }
  Kind kind() const { return static_cast<Kind>(bits_ & 3); }
  bool operator==(const Event&) const = default;

 private:
  static constexpr std::uint64_t threads = slots * max_block_threads;

  std::uint64_t bits_ = 0;
};

class Ordering {
 public:
  void start_launch();
  void start_block(int slot);
  void block_barrier(int slot) { blocks_[slot].barrier = ++clock_; }
  /// One cluster is resident at a time.
  void start_cluster() { cluster_start_ = cluster_barrier_ = ++clock_; }
  void cluster_barrier() { cluster_barrier_ = ++clock_; }
  /// Of the warp that starts with `first_thread`.
  void warp_barrier(int first_thread, Mask mask);
  void fence(int thread);
  /// An atomic's read of a global word, and its write, which makes earlier fences known.
  void observe(int thread, std::uint64_t address);
  void publish(int thread, std::uint64_t address);

  Event now(int thread, Event::Kind kind = Event::plain) const { return {clock_, thread, kind}; }
  bool in_launch(Event event) const { return event.time() >= launch_start_; }
  bool in_block_of(Event event, int thread) const {
    return slot_of(event.thread()) == slot_of(thread) &&
           event.time() >= blocks_[slot_of(thread)].start;
  }

  /// Whether an event of this thread's slot is ordered before what it does now, by barriers alone.
  /// Those of the slot's earlier blocks are.
  bool precedes(Event event, int thread) const {
    if (event.time() < blocks_[slot_of(thread)].barrier || event.thread() == thread) return true;
    return event.thread() / warp_size == thread / warp_size &&
           (event.time() < warp_barriers_[thread / warp_size] ||
            event.time() < lane_barriers_[thread][event.thread() % warp_size]);
  }
  /// The same for an access to global memory, by whichever block.
  bool happens_before(Event event, int thread) const {
    return !in_launch(event) || (in_block_of(event, thread) && precedes(event, thread)) ||
           (cluster_start_ <= event.time() && event.time() < cluster_barrier_) ||
           acquired(event, thread);
  }

 private:
  /// With the barriers before it, which tell whose accesses it covers.
  struct Fence {
    Event event;
    std::uint64_t block_start;
    std::uint64_t barrier;
    std::uint64_t warp_barrier;
    /// The time of the atomic that made it known.
    std::uint64_t published = 0;
  };
  /// The fences that came before an atomic on one word, by slot and time.
  struct Publications {
    std::map<std::pair<int, std::uint64_t>, Fence> fences;
    std::uint64_t latest = 0;
  };
  /// Contact with a word through which other threads have published their fences.
  struct Contact {
    Event event;
    std::uint64_t address;
    /// The time of the atomic.
    std::uint64_t made;
  };
  struct Block {
    std::uint64_t start = 0;
    std::uint64_t barrier = 0;
    std::vector<Fence> fences;
    std::vector<Contact> observed;  // its atomics
    std::vector<Contact> acquired;  // its fences that came after those
  };

  bool acquired(Event event, int thread) const;
  bool published(Event event, const Contact& contact) const;

  std::uint64_t clock_ = 0;
  std::uint64_t launch_start_ = 0;
  std::uint64_t cluster_start_ = 0;
  std::uint64_t cluster_barrier_ = 0;
  std::array<Block, slots> blocks_;
  std::array<std::uint64_t, slots * max_block_threads / warp_size> warp_barriers_{};
  /// For barriers of part of a warp: when each thread last met each lane.
  std::vector<Lanes> lane_barriers_ = std::vector<Lanes>(slots * max_block_threads);
  std::unordered_map<std::uint64_t, Publications> published_;
};

}  // namespace segfold::simulator

// Which accesses of a launch are ordered before which, by barriers, fences and atomics.
//
// Blocks run one after another, and a clock ticks at every synchronisation. So the time of an
// access also tells its block, and nothing needs clearing between blocks or launches.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

namespace segfold::simulator {

inline constexpr int warp_size = 32;
inline constexpr int max_block_threads = 1024;

/// An access to one byte. Time 0 is before everything.
class Event {
 public:
  enum Kind : std::uint8_t { plain, atomic, copy_in_flight };

  Event() = default;
  Event(std::uint64_t time, int thread, Kind kind)
      : bits_(time << 12 | static_cast<std::uint64_t>(thread) << 2 | kind) {}

  std::uint64_t time() const { return bits_ >> 12; }
  int thread() const { return static_cast<int>(bits_ >> 2) % max_block_threads; }
  Kind kind() const { return static_cast<Kind>(bits_ & 3); }
  bool operator==(const Event&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

class Ordering {
 public:
  void start_launch();
  void start_block();
  void block_barrier() { barrier_ = ++clock_; }
  void warp_barrier(int warp, std::uint32_t mask);
  void fence(int thread);
  void global_atomic(int thread, std::uint64_t address);

  Event now(int thread, Event::Kind kind = Event::plain) const { return {clock_, thread, kind}; }
  bool in_launch(Event event) const { return event.time() >= launch_start_; }
  bool in_block(Event event) const { return event.time() >= block_start_; }

  /// Whether an event of this block is ordered before what `thread` does now. Earlier ones are.
  bool precedes(Event event, int thread) const {
    if (event.time() < barrier_ || event.thread() == thread) return true;
    return event.thread() / warp_size == thread / warp_size &&
           (event.time() < warp_barriers_[thread / warp_size] ||
            event.time() < lane_barriers_[thread][event.thread() % warp_size]);
  }
  /// Whether `thread` is sure to see a write to global memory, by whichever block.
  bool sees(Event write, int thread) const {
    return !in_launch(write) || (in_block(write) && precedes(write, thread)) ||
           acquired(write, thread);
  }

 private:
  /// With the barriers before it, which tell whose writes it covers.
  struct Fence {
    Event event;
    std::uint64_t block_start;
    std::uint64_t barrier;
    std::uint64_t warp_barrier;
    /// The time of the atomic that made it known.
    std::uint64_t published = 0;
  };
  /// Contact with a word through which other threads have published their fences.
  struct Contact {
    Event event;
    std::uint64_t address;
    /// The time of the atomic.
    std::uint64_t made;
  };

  bool acquired(Event write, int thread) const;
  bool published(Event write, const Contact& contact) const;

  std::uint64_t clock_ = 0;
  std::uint64_t launch_start_ = 0;
  std::uint64_t block_start_ = 0;
  std::uint64_t barrier_ = 0;
  std::array<std::uint64_t, max_block_threads / warp_size> warp_barriers_{};
  /// For barriers of part of a warp: when each thread last met each lane.
  std::array<std::array<std::uint64_t, warp_size>, max_block_threads> lane_barriers_{};

  std::vector<Fence> fences_;      // of this block
  std::vector<Contact> observed_;  // its atomics
  std::vector<Contact> acquired_;  // its fences that came after those
  /// By address, then time: the fences that came before an atomic on that word.
  std::unordered_map<std::uint64_t, std::map<std::uint64_t, Fence>> published_;
};

}  // namespace segfold::simulator

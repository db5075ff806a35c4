// The primitives of codegen/cuda/kernels/primitives.cuh, as calls to the simulator.
#pragma once

#include "src/simulator/kernels/builtins.hpp"
#include "src/simulator/kernels/machine.hpp"

#define SEGFOLD_PRIMITIVES
#define SF_DEVICE inline
#define SF_UNROLL
#define SF_NO_UNROLL
#define SF_UNROLL_BY(count)
#define SF_KERNEL(name, threads, min_blocks) static void name
#define SF_LINE int line = __builtin_LINE()

namespace sf {

inline constexpr int warp_size = 32;
inline constexpr u32 all_lanes = 0xffffffffu;

enum class Atomic { add, min, max, bit_and, bit_or, bit_xor, exchange, increment };

namespace simulated {

static Machine* machine;  // one kernel runs at a time

template <class Parameters>
void enter(Machine* running, void (*kernel)(Parameters), const void* parameters) {
  machine = running;
  kernel(*static_cast<const Parameters*>(parameters));
}

inline int lane() { return machine->thread % warp_size; }

template <class T>
T load(Space space, u64 address, int line) {
  T value;
  memcpy(&value, machine->read(space, address, sizeof(T), line), sizeof(T));
  return value;
}

template <class T>
void store(Space space, u64 address, const T& value, int line) {
  memcpy(machine->write(space, address, &value, sizeof(T), line), &value, sizeof(T));
}

template <class T>
T shuffle(const T& value, int source_lane, int width, u32 mask, int line) {
  if (width < 1 || width > warp_size || (width & (width - 1)) != 0) source_lane = -1;
  T result;
  machine->exchange({Collective::shuffle, mask, source_lane, sizeof(T), &value, &result}, line);
  return result;
}

/// The lanes of the mask whose value is `wanted`.
template <class T>
u32 lanes_with(T wanted, T value, u32 mask, int line) {
  T values[warp_size];
  machine->exchange({Collective::gather, mask, 0, sizeof(T), &value, values}, line);
  u32 lanes = 0;
  for (int i = 0; i < warp_size; ++i) lanes |= u32(values[i] == wanted) << i;
  return lanes & mask;
}

template <Atomic op, class T>
T apply(T old, T value) {
  using Bits = Conditional<is_float<T>, T, Unsigned<sizeof(T)>>;
  if constexpr (op == Atomic::add) return T(Bits(old) + Bits(value));
  if constexpr (op == Atomic::min) return value < old ? value : old;
  if constexpr (op == Atomic::max) return value > old ? value : old;
  if constexpr (op == Atomic::bit_and) return old & value;
  if constexpr (op == Atomic::bit_or) return old | value;
  if constexpr (op == Atomic::bit_xor) return old ^ value;
  if constexpr (op == Atomic::exchange) return value;
  if constexpr (op == Atomic::increment) return old >= value ? 0 : old + 1;
}

inline f32 flush_subnormal(f32 x) { return ::fabs(x) < 0x1p-126f ? x * 0 : x; }

template <Atomic op, class T>
T atomic(Space space, u64 address, T value, int line) {
  T& target = *static_cast<T*>(machine->update(space, address, sizeof(T), line));
  const T old = target;
  target = apply<op>(old, value);
  if constexpr (is_same<T, f32>) {
    if (space != Space::shared) {
      target = flush_subnormal(flush_subnormal(old) + flush_subnormal(value));
    }
  }
  return old;
}

template <class T>
T compare_exchange(Space space, u64 address, T expected, T desired, int line) {
  T& target = *static_cast<T*>(machine->update(space, address, sizeof(T), line));
  const T old = target;
  if (old == expected) target = desired;
  return old;
}

}  // namespace simulated

inline int thread_index() { return simulated::machine->thread; }
inline int thread_count() { return simulated::machine->threads; }
inline int block_index() { return simulated::machine->block; }
inline int block_count() { return simulated::machine->blocks; }

template <class T>
T load_streaming(u64 address, SF_LINE) {
  return simulated::load<T>(simulated::Space::streaming, address, line);
}
template <class T>
T load_cached(u64 address, SF_LINE) {
  return simulated::load<T>(simulated::Space::cached, address, line);
}
template <class T>
T load_coherent(u64 address, SF_LINE) {
  return simulated::load<T>(simulated::Space::coherent, address, line);
}
template <class T>
void store(u64 address, const T& value, SF_LINE) {
  simulated::store(simulated::Space::coherent, address, value, line);
}
inline void fence() { simulated::machine->fence(); }

template <class T>
T load_shared(u32 offset, SF_LINE) {
  return simulated::load<T>(simulated::Space::shared, offset, line);
}
template <class T>
void store_shared(u32 offset, const T& value, SF_LINE) {
  simulated::store(simulated::Space::shared, offset, value, line);
}

template <int bytes>
void copy_async(u32 offset, u64 address, SF_LINE) {
  simulated::machine->copy_async(offset, address, bytes, line);
}
inline void commit_copies() { simulated::machine->commit_copies(); }
template <int pending = 0>
void wait_copies() {
  simulated::machine->wait_copies(pending);
}

inline void sync_block(SF_LINE) { simulated::machine->sync_block(false, line); }
inline bool sync_block_any(bool flag, SF_LINE) {
  return simulated::machine->sync_block(flag, line);
}
inline void sync_warp(u32 mask = all_lanes, SF_LINE) {
  simulated::machine->exchange({simulated::Collective::barrier, mask, 0, 0, nullptr, nullptr},
                               line);
}

// As in PTX, only the low five bits of a lane or a distance count.
template <class T>
T shuffle(const T& value, int lane, int width = warp_size, u32 mask = all_lanes, SF_LINE) {
  const int source = (simulated::lane() & -width) | (lane & (width - 1));
  return simulated::shuffle(value, source, width, mask, line);
}
template <class T>
T shuffle_down(const T& value, int distance, int width = warp_size, u32 mask = all_lanes, SF_LINE) {
  const int self = simulated::lane();
  const int source = self + (distance & 31);
  return simulated::shuffle(value, source <= (self | (width - 1)) ? source : self, width, mask,
                            line);
}
template <class T>
T shuffle_up(const T& value, int distance, int width = warp_size, u32 mask = all_lanes, SF_LINE) {
  const int self = simulated::lane();
  const int source = self - (distance & 31);
  return simulated::shuffle(value, source >= (self & -width) ? source : self, width, mask, line);
}
template <class T>
T shuffle_xor(const T& value, int bits, int width = warp_size, u32 mask = all_lanes, SF_LINE) {
  const int self = simulated::lane();
  const int source = self ^ (bits & 31);
  return simulated::shuffle(value, source <= (self | (width - 1)) ? source : self, width, mask,
                            line);
}

inline u32 ballot(bool flag, u32 mask = all_lanes, SF_LINE) {
  return simulated::lanes_with<u8>(1, flag, mask, line);
}
template <class T>
u32 match_any(T value, u32 mask = all_lanes, SF_LINE) {
  return simulated::lanes_with(value, value, mask, line);
}
template <Atomic op, class T>
T warp_redux(T value, SF_LINE) {
  T values[warp_size];
  simulated::machine->exchange(
      {simulated::Collective::gather, all_lanes, 0, sizeof(T), &value, values}, line);
  for (int i = 1; i < warp_size; ++i) values[0] = simulated::apply<op>(values[0], values[i]);
  return values[0];
}

template <Atomic op, class T>
T atomic(u64 address, T value, SF_LINE) {
  return simulated::atomic<op>(simulated::Space::coherent, address, value, line);
}
template <Atomic op, class T>
T atomic_shared(u32 offset, T value, SF_LINE) {
  return simulated::atomic<op>(simulated::Space::shared, offset, value, line);
}
template <class T>
T compare_exchange(u64 address, T expected, T desired, SF_LINE) {
  return simulated::compare_exchange(simulated::Space::coherent, address, expected, desired, line);
}
template <class T>
T compare_exchange_shared(u32 offset, T expected, T desired, SF_LINE) {
  return simulated::compare_exchange(simulated::Space::shared, offset, expected, desired, line);
}

inline int leading_zeros(u32 bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline int lowest_set_bit(u32 bits) { return __builtin_ffs(static_cast<int>(bits)) - 1; }
inline u32 popcount(u32 bits) { return __builtin_popcount(bits); }
inline u32 multiply_high(u32 a, u32 b) { return u32(u64(a) * b >> 32); }
inline u64 multiply_high(u64 a, u64 b) { return u64(static_cast<unsigned __int128>(a) * b >> 64); }

}  // namespace sf

#undef SF_LINE

// The only way from a kernel to memory and to other threads.
//
// A global address is a u64; a shared address is a byte offset into dynamic shared memory. A value
// is any trivially copyable T of 1, 2, 4, 8 or 16 bytes, at an address aligned to that size.
#pragma once

#include "codegen/cuda/primitives/config.hpp"

#define SF_DEVICE __device__ __forceinline__
#define SF_UNROLL _Pragma("unroll")
#define SF_NO_UNROLL _Pragma("unroll 1")
#define SF_PRAGMA(text) _Pragma(#text)
#define SF_UNROLL_BY(count) SF_PRAGMA(unroll(count))
/// Opens a kernel: `SF_KERNEL(sum, 256, 4)(const Words words) { ... }`.
#define SF_KERNEL(name, threads, min_blocks) \
  extern "C" __global__ void __launch_bounds__(threads, min_blocks) SF_CLUSTER name
/// A kernel that runs in clusters defines it again.
#define SF_CLUSTER

namespace sf {

inline constexpr u32 all_lanes = 0xffffffffu;

/// The launch overwrites its inputs, so no thread may touch another's elements.
#ifdef SF_IN_PLACE
inline constexpr bool in_place = true;
#else
inline constexpr bool in_place = false;
#endif

/// See arena.cuh.
template <class Record>
concept IsInArena = requires(Record record) {
  record.rows;
};

/// A larger record would not stay in registers: loops move it, and functions on it are outlined.
template <class Record>
inline constexpr bool is_bulky = sizeof(Record) > 256 || IsInArena<Record>;

namespace detail {

extern __shared__ __align__(16) u8 all_shared_memory[];

#ifdef SF_ARENA_ROWS
SF_DEVICE BlockHeader& block_header() { return *reinterpret_cast<BlockHeader*>(all_shared_memory); }
SF_DEVICE u8* shared_memory() { return all_shared_memory + sizeof(BlockHeader); }
#else
SF_DEVICE u8* shared_memory() { return all_shared_memory; }
#endif

SF_DEVICE u32 shared_address(u32 offset) {
  return static_cast<u32>(__cvta_generic_to_shared(shared_memory())) + offset;
}

template <class T>
SF_DEVICE T* global_pointer(u64 address) {
  return static_cast<T*>(__cvta_global_to_generic(address));
}

template <class T>
SF_DEVICE T* shared_pointer(u32 offset) {
  return reinterpret_cast<T*>(shared_memory() + offset);
}

/// The registers that hold a T. Out of a wider one, the compiler may copy 2 bytes one by one.
template <class T>
using Registers = Conditional<sizeof(T) == 2, u16, u32>[(sizeof(T) + 3) / 4];

}  // namespace detail

// `volatile` keeps an access under its bounds check and in source order in the PTX. It does not
// reach ptxas, which still batches and predicates. An access to memory that this launch may write
// also has the "memory" clobber, which keeps it in order with atomics, fences and barriers.
// clang-format off
#define SF_LOAD(instruction, where, ...)                                                       \
  detail::Registers<T> r;                                                                      \
  if constexpr (sizeof(T) == 1) {                                                              \
    asm volatile(instruction ".u8 %0, [%1];" : "=r"(r[0]) : where __VA_ARGS__);                \
  } else if constexpr (sizeof(T) == 2) {                                                       \
    asm volatile(instruction ".u16 %0, [%1];" : "=h"(r[0]) : where __VA_ARGS__);               \
  } else if constexpr (sizeof(T) == 4) {                                                       \
    asm volatile(instruction ".u32 %0, [%1];" : "=r"(r[0]) : where __VA_ARGS__);               \
  } else if constexpr (sizeof(T) == 8) {                                                       \
    asm volatile(instruction ".v2.u32 {%0, %1}, [%2];"                                         \
                 : "=r"(r[0]), "=r"(r[1]) : where __VA_ARGS__);                                \
  } else {                                                                                     \
    static_assert(sizeof(T) == 16, "a load has 1, 2, 4, 8 or 16 bytes");                       \
    asm volatile(instruction ".v4.u32 {%0, %1, %2, %3}, [%4];"                                 \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : where __VA_ARGS__);        \
  }                                                                                            \
  T value;                                                                                     \
  memcpy(&value, r, sizeof(T));                                                                \
  return value

#define SF_STORE(instruction, where)                                                           \
  detail::Registers<T> r = {};                                                                 \
  memcpy(r, &value, sizeof(T));                                                                \
  if constexpr (sizeof(T) == 1) {                                                              \
    asm volatile(instruction ".u8 [%0], %1;" ::where, "r"(r[0]) : "memory");                   \
  } else if constexpr (sizeof(T) == 2) {                                                       \
    asm volatile(instruction ".u16 [%0], %1;" ::where, "h"(r[0]) : "memory");                  \
  } else if constexpr (sizeof(T) == 4) {                                                       \
    asm volatile(instruction ".u32 [%0], %1;" ::where, "r"(r[0]) : "memory");                  \
  } else if constexpr (sizeof(T) == 8) {                                                       \
    asm volatile(instruction ".v2.u32 [%0], {%1, %2};"                                         \
                 ::where, "r"(r[0]), "r"(r[1]) : "memory");                                    \
  } else {                                                                                     \
    static_assert(sizeof(T) == 16, "a store has 1, 2, 4, 8 or 16 bytes");                      \
    asm volatile(instruction ".v4.u32 [%0], {%1, %2, %3, %4};"                                 \
                 ::where, "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]) : "memory");              \
  }

// Position. Grids and blocks have one dimension.

SF_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
SF_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
SF_DEVICE int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
#ifdef SF_ARENA_ROWS
SF_DEVICE int block_index() { return detail::block_header().index; }
SF_DEVICE int block_count() { return detail::block_header().count; }
#else
SF_DEVICE int block_index() { return static_cast<int>(blockIdx.x); }
SF_DEVICE int block_count() { return static_cast<int>(gridDim.x); }
#endif

// Global memory.

/// Reads, once, data that this launch does not write. It bypasses L1.
template <class T>
SF_DEVICE T load_streaming(u64 address) { SF_LOAD("ld.global.nc.L1::no_allocate", "l"(address)); }
/// Reads, through L1, data that this launch does not write. In place, it may be data that only this
/// thread writes, and later.
template <class T>
SF_DEVICE T load_cached(u64 address) {
  if constexpr (in_place) {
    SF_LOAD("ld.global", "l"(address), : "memory");
  } else {
    SF_LOAD("ld.global.nc", "l"(address));
  }
}
/// Reads, from L2, what this launch may have written. Another block's write is seen after: its
/// `fence`, its atomic, this block's atomic on the same word, and a `fence` in this block.
template <class T>
SF_DEVICE T load_coherent(u64 address) { SF_LOAD("ld.global.cg", "l"(address), : "memory"); }
template <class T>
SF_DEVICE void store(u64 address, const T& value) { SF_STORE("st.global", "l"(address)) }
/// These two may race with each other and with atomics. They order nothing by themselves.
SF_DEVICE u64 load_relaxed(u64 address) {
  u64 value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}
SF_DEVICE void store_relaxed(u64 address, u64 value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}
/// `__threadfence` is sequentially consistent, which costs more and which nothing here needs.
SF_DEVICE void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// Shared memory. Another thread's write is seen after a barrier that both took part in.

template <class T>
SF_DEVICE T load_shared(u32 offset) {
  SF_LOAD("ld.shared", "r"(detail::shared_address(offset)), : "memory");
}
template <class T>
SF_DEVICE void store_shared(u32 offset, const T& value) {
  SF_STORE("st.shared", "r"(detail::shared_address(offset)))
}
// clang-format on
#undef SF_LOAD
#undef SF_STORE

/// Starts to copy 4, 8 or 16 read-only bytes from global to shared memory.
template <int bytes>
SF_DEVICE void copy_async(u32 offset, u64 address) {
  static_assert(bytes == 4 || bytes == 8 || bytes == 16);
#if __CUDA_ARCH__ >= 800
  const u32 target = detail::shared_address(offset);
  if constexpr (bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(address)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(address), "n"(bytes)
                 : "memory");
  }
#else
  struct Piece {
    u32 word[bytes / 4];
  };
  store_shared(offset, load_streaming<Piece>(address));
#endif
}

/// Closes the group of copies that this thread has started.
SF_DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all but this thread's newest `pending` groups. Other threads still need a barrier.
template <int pending = 0>
SF_DEVICE void wait_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
#endif
}

// Barriers. Every thread of the block, or lane of the mask, must reach the same one.

SF_DEVICE void sync_block() { __syncthreads(); }
/// A block barrier that tells whether `flag` was true in any thread.
SF_DEVICE bool sync_block_any(bool flag) { return __syncthreads_or(flag) != 0; }
/// From sm_90. It orders global memory too, among the blocks of a cluster.
SF_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
  asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}
SF_DEVICE void sync_warp(u32 mask = all_lanes) { __syncwarp(mask); }

// Shuffles of a value of any size, within groups of `width` lanes. They do not order memory.
// `down` and `up` give a lane its own value where the source is outside its group.

#define SF_SHUFFLE(name, intrinsic)                                                         \
  template <class T>                                                                        \
  SF_DEVICE T name(const T& value, int lane, int width = warp_size, u32 mask = all_lanes) { \
    constexpr int count = (sizeof(T) + 3) / 4;                                              \
    u32 words[count];                                                                       \
    words[count - 1] = 0;                                                                   \
    memcpy(words, &value, sizeof(T));                                                       \
    SF_UNROLL_BY(is_bulky<T> ? 1 : count)                                                   \
    for (int i = 0; i < count; ++i) words[i] = intrinsic(mask, words[i], lane, width);      \
    T moved;                                                                                \
    memcpy(&moved, words, sizeof(T));                                                       \
    return moved;                                                                           \
  }                                                                                         \
  template <IsInArena T>                                                                    \
  SF_DEVICE T name(const T& value, int lane, int width = warp_size, u32 mask = all_lanes) { \
    T moved;                                                                                \
    SF_NO_UNROLL for (int i = 0; 4 * i < value.rows.bytes; ++i)                             \
        moved.rows.set_word(i, intrinsic(mask, value.rows.word(i), lane, width));           \
    return moved;                                                                           \
  }
SF_SHUFFLE(shuffle, __shfl_sync)
SF_SHUFFLE(shuffle_down, __shfl_down_sync)
SF_SHUFFLE(shuffle_up, __shfl_up_sync)
#undef SF_SHUFFLE

SF_DEVICE u32 ballot(bool flag, u32 mask = all_lanes) { return __ballot_sync(mask, flag); }

// Atomics.

/// `increment` wraps to 0 once the old value has reached the operand, and takes u32 only.
enum class Atomic { add, min, max, bit_and, bit_or, bit_xor, exchange, increment };

namespace detail {

template <Atomic op, class T>
SF_DEVICE T apply_atomic(T* target, T value) {
  static_assert(sizeof(T) >= 4 && (!is_float<T> || op == Atomic::add));
  using Bits = Conditional<is_float<T>, T, Unsigned<sizeof(T)>>;
  Bits* bits = reinterpret_cast<Bits*>(target);
  if constexpr (op == Atomic::add) return T(atomicAdd(bits, Bits(value)));
  if constexpr (op == Atomic::min) return atomicMin(target, value);
  if constexpr (op == Atomic::max) return atomicMax(target, value);
  if constexpr (op == Atomic::bit_and) return T(atomicAnd(bits, Bits(value)));
  if constexpr (op == Atomic::bit_or) return T(atomicOr(bits, Bits(value)));
  if constexpr (op == Atomic::bit_xor) return T(atomicXor(bits, Bits(value)));
  if constexpr (op == Atomic::exchange) return T(atomicExch(bits, Bits(value)));
  if constexpr (op == Atomic::increment) return atomicInc(target, value);
}

}  // namespace detail

/// Returns the old value. T is a 32- or 64-bit integer, or a float for `add`, where f32 flushes
/// subnormals to zero in global memory. Atomics order nothing by themselves: see `load_coherent`.
template <Atomic op, class T>
SF_DEVICE T atomic(u64 address, T value) {
  return detail::apply_atomic<op>(detail::global_pointer<T>(address), value);
}
template <Atomic op, class T>
SF_DEVICE T atomic_shared(u32 offset, T value) {
  return detail::apply_atomic<op>(detail::shared_pointer<T>(offset), value);
}

/// Stores `desired` if the u32 or u64 was `expected`, and returns the old value.
template <class T>
SF_DEVICE T compare_exchange(u64 address, T expected, T desired) {
  return atomicCAS(detail::global_pointer<T>(address), expected, desired);
}
template <class T>
SF_DEVICE T compare_exchange_shared(u32 offset, T expected, T desired) {
  return atomicCAS(detail::shared_pointer<T>(offset), expected, desired);
}

// Bits.

/// 32 for zero.
SF_DEVICE int leading_zeros(u32 bits) { return __clz(static_cast<int>(bits)); }
/// The index of that bit, or -1 for zero.
SF_DEVICE int highest_set_bit(u32 bits) { return 31 - leading_zeros(bits); }
SF_DEVICE int lowest_set_bit(u32 bits) { return __ffs(static_cast<int>(bits)) - 1; }
SF_DEVICE u32 popcount(u32 bits) { return static_cast<u32>(__popc(bits)); }
/// The upper half of the full product.
SF_DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
SF_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

}  // namespace sf

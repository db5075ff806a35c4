// The scalar types of generated code. NVRTC has no standard headers.
#pragma once

namespace sf {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

/// The most elements of a chunk: see problem.hpp.
inline constexpr int max_chunk = 128;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <class T>
inline constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T>
inline constexpr bool is_signed = !is_float<T> && T(-1) < T(0);

template <bool condition, class Then, class Else>
struct Choose {
  using Type = Else;
};
template <class Then, class Else>
struct Choose<true, Then, Else> {
  using Type = Then;
};
template <bool condition, class Then, class Else>
using Conditional = typename Choose<condition, Then, Else>::Type;

template <int bytes>
using Unsigned =
    Conditional<bytes == 1, u8, Conditional<bytes == 2, u16, Conditional<bytes == 4, u32, u64>>>;
template <int bytes>
using Signed =
    Conditional<bytes == 1, i8, Conditional<bytes == 2, i16, Conditional<bytes == 4, i32, i64>>>;

}  // namespace sf

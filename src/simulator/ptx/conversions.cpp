// `cvt`.
#include "segfold/types.hpp"
#include "src/simulator/ptx/lanewise.hpp"

namespace segfold::simulator::ptx {
namespace {

constexpr Type half_type = {'f', 2};

template <class Visit>
void with_number(Type type, Visit visit) {
  with_type<std::int8_t, std::uint8_t, std::int16_t, u16, i32, u32, i64, u64, float, double>(type,
                                                                                             visit);
}

/// A NaN gives 0 from single precision to at most 32 bits, and otherwise the top bit alone.
template <class To, class From>
To clamped(From whole) {
  using Limits = std::numeric_limits<To>;
  if (whole != whole)
    return sizeof(From) == 4 && sizeof(To) <= 4 ? 0 : To(1ULL << (8 * sizeof(To) - 1));
  if (whole >= From(Limits::max())) return Limits::max();
  return whole <= From(Limits::min()) ? Limits::min() : To(whole);
}

template <class To, class From>
void decode_from_float(Decoder& decoder) {
  decoder.instruction.flushes = decoder.take("ftz");
  const auto to_whole = decoder.take_one<int>(
      {{"rni", FE_TONEAREST}, {"rzi", FE_TOWARDZERO}, {"rmi", FE_DOWNWARD}, {"rpi", FE_UPWARD}});
  if (to_whole) {
    decoder.instruction.rounding = *to_whole;
    lanewise(decoder, [](From a) {
      if constexpr (std::is_integral_v<To>) return clamped<To>(std::nearbyint(a));
      return To(std::nearbyint(a));
    });
  } else if constexpr (std::is_floating_point_v<To>) {
    take_rounding(decoder);
    lanewise(decoder, [](From a) { return To(a); });
  }
}

template <class To, class From>
void decode_typed(Decoder& decoder) {
  if constexpr (std::is_floating_point_v<To>) decoder.instruction.saturates = decoder.take("sat");
  if constexpr (std::is_floating_point_v<From>) {
    decode_from_float<To, From>(decoder);
  } else {
    take_rounding(decoder);
    lanewise(decoder, [](From a) { return To(a); });
  }
}

}  // namespace

void decode_conversion(Decoder& decoder) {
  if (decoder.name != "cvt") return;
  if (decoder.type == half_type && decoder.result_type == type_of<float>) {
    lanewise(decoder, [](u16 a) { return float(std::bit_cast<Half>(a)); });
  } else if (decoder.type == type_of<float> && decoder.result_type == half_type) {
    if (!decoder.take("rn")) return;
    lanewise(decoder, [](float a) { return a != a ? u16{0x7fff} : std::bit_cast<u16>(Half(a)); });
  } else {
    with_number(decoder.result_type, [&]<class To>(To) {
      with_number(decoder.type, [&]<class From>(From) { decode_typed<To, From>(decoder); });
    });
  }
}

}  // namespace segfold::simulator::ptx

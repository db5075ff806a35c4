// Loads, stores, atomics, asynchronous copies and fences.
#include "src/simulator/ptx/lanewise.hpp"

namespace segfold::simulator::ptx {
namespace {

/// The number of operands that an address takes.
constexpr int address = 2;

void decode_access(Decoder& decoder) {
  Instruction& instruction = decoder.instruction;
  instruction.space = decoder
                          .take_one<Space>({{"global", Space::global},
                                            {"const", Space::global},
                                            {"shared", Space::shared},
                                            {"local", Space::local},
                                            {"param", Space::parameter},
                                            {"param::func", Space::parameter},
                                            {"param::entry", Space::parameter}})
                          .value_or(Space::generic);
  instruction.values = decoder.take_one<int>({{"v2", 2}, {"v4", 4}}).value_or(1);
  instruction.value_bytes = decoder.type.bytes;
  instruction.is_signed = decoder.type.kind == 's';
}

template <class T, class Function>
void update_with(Decoder& decoder, Function /*of_old_and_operands*/) {
  decoder.instruction.update = [](u64 old, u64 a, u64 b, bool /*is_global*/) {
    return to_bits<T>(Function()(from_bits<T>(old), from_bits<T>(a), from_bits<T>(b)));
  };
}

template <class T>
void decode_integer_update(Decoder& decoder) {
  const auto as = [&](std::string_view modifier, auto function) {
    if (decoder.take(modifier)) update_with<T>(decoder, function);
  };
  as("add", [](T old, T a, T) { return T(u64(old) + u64(a)); });
  as("min", [](T old, T a, T) { return std::min(old, a); });
  as("max", [](T old, T a, T) { return std::max(old, a); });
  as("and", [](T old, T a, T) { return old & a; });
  as("or", [](T old, T a, T) { return old | a; });
  as("xor", [](T old, T a, T) { return old ^ a; });
  as("exch", [](T, T a, T) { return a; });
  as("inc", [](T old, T limit, T) { return old >= limit ? 0 : old + 1; });
  as("cas", [](T old, T expected, T desired) { return old == expected ? desired : old; });
}

template <class T>
void decode_float_update(Decoder& decoder) {
  if (!decoder.take("add")) return;
  decoder.instruction.update = [](u64 old, u64 a, u64 /*b*/, bool is_global) {
    const bool flushes = is_global && std::is_same_v<T, float>;
    const T sum = flushed(from_bits<T>(old), flushes) + flushed(from_bits<T>(a), flushes);
    return to_bits(flushed(sum, flushes));
  };
}

void decode_atomic(Decoder& decoder) {
  decode_access(decoder);
  decoder.ignore({"relaxed", "gpu", "sys"});
  if (decoder.instruction.space == Space::shared) decoder.take("cta");
  with_type<i32, u32, i64, u64>(decoder.type,
                                [&]<class T>(T) { decode_integer_update<T>(decoder); });
  with_type<float, double>(decoder.type, [&]<class T>(T) { decode_float_update<T>(decoder); });
  if (decoder.instruction.update == nullptr) return;
  std::vector<Register>& operands = decoder.statement.operands;
  if (decoder.name == "red") operands.insert(operands.begin(), special::discarded);
  if (operands.size() == 1 + address + 1) operands.push_back(special::zero);
  decoder.define(Kind::atomic, 1, address + 2);
}

/// It races as an atomic does, and may be polled.
void decode_relaxed(Decoder& decoder) {
  decode_access(decoder);
  if (!decoder.take("gpu") || decoder.instruction.values != 1) return;
  std::vector<Register>& operands = decoder.statement.operands;
  if (decoder.name == "st") {
    operands.insert(operands.begin(), special::discarded);
    decoder.instruction.reads = false;
    decoder.instruction.update = [](u64 /*old*/, u64 a, u64 /*b*/, bool /*is_global*/) {
      return a;
    };
  } else {
    operands.push_back(special::zero);
    decoder.instruction.writes = false;
    decoder.instruction.update = [](u64 old, u64 /*a*/, u64 /*b*/, bool /*is_global*/) {
      return old;
    };
  }
  operands.push_back(special::zero);
  decoder.define(Kind::atomic, 1, address + 2);
}

void decode_copy(Decoder& decoder) {
  if (decoder.take("commit_group")) return decoder.define(Kind::commit_copies, 0, 0);
  if (decoder.take("wait_group")) return decoder.define(Kind::wait_copies, 0, 1);
  const auto caching =
      decoder.take_one<Caching>({{"ca", Caching::cached}, {"cg", Caching::streaming}});
  if (!caching || !decoder.take("shared") || !decoder.take("global")) return;
  decoder.instruction.caching = *caching;
  decoder.define(Kind::copy_async, 0, 2 * address + 1);
}

}  // namespace

void decode_memory(Decoder& decoder) {
  const std::string_view name = decoder.name;
  Instruction& instruction = decoder.instruction;
  if ((name == "ld" || name == "st") && decoder.type.bytes >= 4 && decoder.take("relaxed")) {
    decode_relaxed(decoder);
  } else if (name == "ld" && decoder.type.bytes != 0) {
    decode_access(decoder);
    if (decoder.take("nc")) {
      instruction.caching = decoder.take("L1::no_allocate") ? Caching::streaming : Caching::cached;
    }
    decoder.take("cg");
    decoder.define(Kind::load, instruction.values, address);
  } else if (name == "st" && decoder.type.bytes != 0) {
    decode_access(decoder);
    decoder.define(Kind::store, 0, address + instruction.values);
  } else if (name == "atom" || name == "red") {
    decode_atomic(decoder);
  } else if (name == "cp" && decoder.take("async")) {
    decode_copy(decoder);
  } else if (name == "membar" || name == "fence") {
    // One of a narrower scope orders nothing between blocks, and so is not known.
    decoder.ignore({"sc", "acq_rel"});
    if (decoder.take("gl") || decoder.take("gpu") || decoder.take("sys")) {
      decoder.define(Kind::fence, 0, 0);
    }
  }
}

}  // namespace segfold::simulator::ptx

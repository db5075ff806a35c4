#include "src/simulator/ptx/decoder.hpp"

#include <algorithm>

#include "ir/fail.hpp"

namespace segfold::simulator::ptx {

std::optional<Type> Type::named(std::string_view name) {
  if (name == "pred") return Type{'p', 1};
  if (name.find_first_of("busf") != 0) return std::nullopt;
  int bytes = 1;
  for (const std::string_view bits : {"8", "16", "32", "64"}) {
    if (name.substr(1) == bits) return Type{name.front(), bytes};
    bytes *= 2;
  }
  return std::nullopt;
}

Decoder::Decoder(Statement written) : statement(std::move(written)) {
  std::string_view rest = statement.opcode;
  name = rest.substr(0, rest.find('.'));
  for (rest.remove_prefix(name.size()); !rest.empty();) {
    const std::string_view modifier = rest.substr(1, rest.find('.', 1) - 1);
    rest.remove_prefix(1 + modifier.size());
    if (const std::optional<Type> found = Type::named(modifier)) {
      result_type = std::exchange(type, *found);
    } else {
      modifiers_.push_back(modifier);
    }
  }
}

bool Decoder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

void Decoder::define(Kind kind, int results, int sources) {
  const std::vector<Register>& operands = statement.operands;
  is_defined_ = results + sources == std::ssize(operands) &&
                operands.size() <= instruction.operands.size() &&
                std::all_of(operands.begin(), operands.begin() + results,
                            [](Register result) { return result >= 0; });
  if (!is_defined_) return;
  instruction.kind = kind;
  instruction.result_count = results;
  instruction.operand_count = operands.size();
  std::ranges::copy(operands, instruction.operands.begin());
}

Instruction decode(Statement statement) {
  Decoder decoder(std::move(statement));
  for (const auto family : {decode_control, decode_memory, decode_conversion, decode_bits,
                            decoder.type.is_float() ? decode_float : decode_integer}) {
    if (!decoder.is_defined()) family(decoder);
  }
  if (!decoder.is_complete()) {
    fail("the simulator does not know the PTX instruction `{}`", decoder.statement.opcode);
  }
  return decoder.instruction;
}

void decode_control(Decoder& decoder) {
  std::vector<Register>& operands = decoder.statement.operands;
  const auto collective = [&](std::optional<Collective> which, int results, int sources) {
    if (!which || !decoder.take("sync")) return;
    decoder.instruction.collective = *which;
    decoder.define(Kind::collective, results, sources + 1);
  };
  const std::string_view name = decoder.name;
  if (name == "trap") {
    decoder.define(Kind::trap, 0, 0);
  } else if (name == "exit") {
    decoder.define(Kind::exit, 0, 0);
  } else if (name == "shfl") {
    if (decoder.statement.first_operand_size == 1 && !operands.empty()) {
      operands.insert(operands.begin() + 1, special::discarded);
    }
    collective(decoder.take_one<Collective>({{"up", Collective::up},
                                             {"down", Collective::down},
                                             {"bfly", Collective::butterfly},
                                             {"idx", Collective::indexed}}),
               2, 3);
  } else if (name == "vote") {
    collective(
        decoder.take_one<Collective>(
            {{"ballot", Collective::ballot}, {"all", Collective::all}, {"any", Collective::any}}),
        1, 1);
  } else if (name == "bar" && decoder.take("warp")) {
    collective(Collective::barrier, 0, 0);
  } else if (name == "barrier" && decoder.take("cluster")) {
    // Arriving only ends this block's part, so it is a barrier of the block.
    const bool waits = decoder.take("wait");
    if (!operands.empty() || !(waits || decoder.take("arrive"))) return;
    decoder.take("aligned");
    operands = {special::discarded, special::zero};
    decoder.define(waits ? Kind::cluster_barrier : Kind::block_barrier, 1, 1);
  } else if (name == "bar" || name == "barrier") {
    // Only barrier 0, which the whole block takes part in.
    decoder.ignore({"cta", "aligned"});
    if (decoder.take("sync") && operands == std::vector{special::zero}) {
      operands = {special::discarded, special::zero};
    } else if (decoder.take("red") && decoder.take("or") && operands.size() == 3 &&
               operands[1] == special::zero) {
      operands.erase(operands.begin() + 1);
    } else {
      return;
    }
    decoder.define(Kind::block_barrier, 1, 1);
  }
}

}  // namespace segfold::simulator::ptx

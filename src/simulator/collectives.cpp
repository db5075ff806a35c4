#include "src/simulator/collectives.hpp"

#include "ir/fail.hpp"

namespace segfold::simulator {

using ptx::Collective;

void Collectives::arrive(const ptx::Instruction& instruction, const ptx::Registers& registers,
                         Mask lanes) {
  const Lanes& masks = registers[instruction.operands[instruction.operand_count - 1]];
  const Lanes& values = registers[instruction.operands[instruction.result_count]];
  for_lanes(lanes, [&](int lane) {
    instructions_[lane] = &instruction;
    masks_[lane] = static_cast<Mask>(masks[lane]);
    values_[lane] = values[lane];
    if (has_lane(masks_[lane], lane)) return;
    machine_.thread = first_thread_ + lane;
    fail("lane {} is outside its own mask {:#010x}", lane, masks_[lane]);
  });
  waiting_ |= lanes;
  while (lanes != 0) {
    const Mask mask = masks_[std::countr_zero(lanes)];
    const Mask agreeing = lanes_where(mask & waiting_, [&](int lane) {
      return masks_[lane] == mask && instructions_[lane]->collective == instruction.collective;
    });
    if (agreeing == mask) complete(mask, instruction.collective, registers);
    lanes &= ~agreeing;
  }
}

void Collectives::complete(Mask mask, Collective kind, const ptx::Registers& registers) {
  waiting_ &= ~mask;
  if (kind == Collective::barrier) return machine_.ordering.warp_barrier(first_thread_, mask);
  if (kind != Collective::ballot && kind != Collective::all && kind != Collective::any) {
    return shuffle(mask, kind, registers);
  }
  const Mask votes = lanes_where(mask, [&](int lane) { return (values_[lane] & 1) != 0; });
  const Mask result = kind == Collective::ballot ? votes
                      : kind == Collective::all  ? votes == mask
                                                 : votes != 0;
  for_lanes(mask,
            [&](int lane) { registers.own[instructions_[lane]->operands[0]][lane] = result; });
}

void Collectives::shuffle(Mask mask, Collective kind, const ptx::Registers& registers) {
  constexpr int lane_bits = warp_size - 1;
  for_lanes(mask, [&](int lane) {
    const auto& operands = instructions_[lane]->operands;
    const auto argument = static_cast<int>(registers[operands[3]][lane] & lane_bits);
    const std::uint64_t bounds = registers[operands[4]][lane];
    // The bits of a lane's number that tell its group.
    const auto group_bits = static_cast<int>(bounds >> 8 & lane_bits);
    const int limit = (lane & group_bits) | (static_cast<int>(bounds & lane_bits) & ~group_bits);
    const int wanted = kind == Collective::up     ? lane - argument
                       : kind == Collective::down ? lane + argument
                       : kind == Collective::butterfly
                           ? lane ^ argument
                           : (lane & group_bits) | (argument & ~group_bits);
    const bool is_in_group = kind == Collective::up ? wanted >= limit : wanted <= limit;
    const int source = is_in_group ? wanted : lane;
    if (!has_lane(mask, source) || !std::has_single_bit(unsigned(warp_size - group_bits))) {
      machine_.thread = first_thread_ + lane;
      fail("a shuffle reads lane {}, outside its mask {:#010x}, or has a bad width", source, mask);
    }
    registers.own[operands[0]][lane] = values_[source];
    registers.own[operands[1]][lane] = is_in_group;
  });
}

}  // namespace segfold::simulator

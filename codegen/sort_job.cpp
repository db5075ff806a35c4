#include "codegen/sort_job.hpp"

namespace segfold::codegen {

SortJob::SortJob(Type key_type, Word keys, Size length)
    : type(key_type),
      rows{.keys = keys, .copies = number(1), .length = number(length), .segments = number(1)} {}

SortJob::SortJob(const ir::Sort& sort, const ir::Schedule& schedule, const ir::Call& call)
    : SortJob(sort.type, base_of(schedule.memories[sort.keys], call), sort.length) {
  const auto address = [&](std::optional<std::uint32_t> memory) {
    return memory ? base_of(schedule.memories[*memory], call) : Word{};
  };
  rows.keys.offset += sort.key_offset;
  rows.key_stride = number(sort.key_stride);
  rows.copies = number(sort.copies);
  if (sort.offsets) {
    const ir::Memory& memory = schedule.memories[*sort.offsets];
    rows.segments = number(memory.extents[0] - 1);
    rows.offsets = address(sort.offsets);
    rows.offset_bytes = number(memory.element_bytes * (is_signed(memory.offsets->type) ? -1 : 1));
    rows.first_offset = number(memory.offsets->first);
  }
  rows.lengths = address(sort.lengths);
  rows.flip = number(sort.descending ? ~std::uint64_t{0} >> (64 - 8 * size_of(type)) : 0);
  rows.window = number(int(sort.window));
  rows.width = number(sort.width);
  rows.fraction_bits = number(sort.fraction_bits);
  rows.fraction = address(sort.fraction);
  rows.values = address(sort.values);
  rows.positions = address(sort.positions);
}

Kernel SortJob::kernel(std::string_view header, std::string_view name) const {
  const int fraction_bits = type == Type::f64    ? 52
                            : type == Type::f32  ? 23
                            : type == Type::f16  ? 10
                            : type == Type::bf16 ? 7
                                                 : 0;
  return {header,
          name,
          {{"key_bytes", size_of(type)},
           {"is_signed", is_signed(type)},
           {"fraction_bits", fraction_bits},
           {"word_bytes", word_bytes()},
           {"positions", has(rows.positions)}}};
}

}  // namespace segfold::codegen

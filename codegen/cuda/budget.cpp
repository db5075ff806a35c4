#include "codegen/cuda/budget.hpp"

#include <bit>

namespace segfold::codegen::cuda {

Budget::Budget(const StageInfo& info)
    : state_bytes(sf::stored_bytes(info.total.state.bytes())),
      scan_bytes(info.total.scans ? sf::stored_bytes(info.total_scan.state.bytes()) : 0),
      local_bytes(info.total.local.bytes()),
      item_bytes(info.total.item.bytes()),
      scanned_vector_bytes(info.total.scatters && !info.is_ragged() ? tuning::filtered_vector_bytes
                                                                    : vector_bytes),
      element_cost(info.total.element_cost + info.total_scan.element_cost +
                   info.total_scan.combine_cost),
      has_runs(info.layout.element_extents.size() > 1),
      compute_bound(element_cost > tuning::trivial_cost + tuning::instructions_per_byte *
                                                              info.layout.element_bytes()) {
  for (const Access& access : info.layout.accesses) {
    if (access.role == Access::Role::input)
      (access.per_element ? input_bytes : segment_bytes) += access.bytes;
  }
  const int body = compute_bound ? tuning::compute_bound_body : tuning::memory_bound_body;
  const int most = info.uses_arena() ? 1 : tuning::max_unrolled_elements;
  unrolled_elements = int(clamp(body / (element_cost + 1), 1, most).specialise());
}

int Budget::registers(int accumulators) const {
  const int held_bytes = accumulators * (state_bytes + scan_bytes + local_bytes + segment_bytes);
  const int needed =
      tuning::loop_registers + (held_bytes + state_bytes + 3 * scan_bytes + item_bytes) / 4 +
      (compute_bound ? tuning::math_registers : 0) + (has_runs ? tuning::run_registers : 0);
  const auto& caps = tuning::register_caps;
  return *std::lower_bound(std::begin(caps), std::end(caps) - 1, needed);
}

int Budget::unroll(int vector, int accumulators) const {
  const int bytes = tuning::bytes_in_flight * (registers(accumulators) / tuning::base_registers);
  const int by_bytes = int(ceil_divide(bytes, vector * std::max(input_bytes, 1)));
  const int by_default = tuning::max_unroll / (input_bytes == 0 ? vector : 1);
  return std::max(1, std::min({by_bytes, by_default, unrolled_elements / vector}));
}

int Budget::tile_elements(int columns) const {
  const int by_bytes = tuning::bytes_in_flight / (columns * std::max({input_bytes, item_bytes, 1}));
  const int most = std::min({tuning::max_unroll, by_bytes, unrolled_elements / columns});
  return int(std::bit_floor(unsigned(std::max(most, 1))));
}

}  // namespace segfold::codegen::cuda

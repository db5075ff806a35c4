// A gathered row, where the CPU's lanes hold its columns. Its index is computed and checked in one
// lane, and its values are loaded together: an embedding bag is then over 4 times as fast on a
// Zen 5.
#include "codegen/print/function.hpp"
#include "ir/lower/scalars.hpp"

namespace segfold::codegen {

using ir::Id;
using ir::Primitive;

std::string FunctionPrinter::row_arguments(Id id) {
  const ir::Scalars scalars(graph_);
  const ir::Node& node = graph_[id];
  const ir::Load load = ir::as_load(node);
  Id offset = scalars.constant(load.offset);
  Id columns = ir::no_node;
  for (std::size_t axis = 0; axis < load.indices.size(); ++axis) {
    if (ir::contains(graph_.free(load.indices[axis]), info_.column_axis)) {
      columns = scalars.cast(load.indices[axis], Type::i32);
    } else {
      offset = scalars.apply(
          Primitive::add,
          {offset, scalars.apply(Primitive::multiply,
                                 {load.indices[axis], stride_of(node, axis, 1, Type::i64)})});
    }
  }
  Block lane{&body_, graph_.free(id)};
  lane.is_first_lane = true;
  const Names arguments{base_of(node), name(offset, lane), varying(columns),
                        name(load.guard, lane)};
  body_.text += lane.text;
  return fmt::format("<{}>({})", memory_type_name(node.type), fmt::join(arguments, ", "));
}

bool FunctionPrinter::is_row(Id id) const {
  if (!reads_rows || !ir::contains(info_.rows_across, id)) return false;
  const ir::Memory& memory = index_.memory(graph_[id]);
  const ir::Load load = ir::as_load(graph_[id]);
  bool fits = memory.element_bytes == size_of(graph_[id].type) && !graph_.has_loop(id) &&
              !ir::contains(graph_.free(load.guard), info_.column_axis);
  for (std::size_t axis = 0; axis < load.indices.size(); ++axis) {
    if (ir::contains(graph_.free(load.indices[axis]), info_.column_axis))
      fits = fits && memory.extents[axis] <= INT32_MAX;
  }
  return fits;
}

std::string FunctionPrinter::once_per_row(Id id) {
  const ir::Ids& axes = graph_.free(id);
  if (!reads_rows || info_.rows_across.empty() || axes.empty() || graph_.has_loop(id) ||
      ir::contains(axes, info_.column_axis))
    return varying(id);
  Block lane{&body_, axes};
  lane.is_first_lane = true;
  const std::string value = name(id, lane);
  body_.text += lane.text;
  return splat_if(true, value);
}

void FunctionPrinter::prefetch_row(Id load) {
  const std::string arguments = row_arguments(load);
  body_.text += fmt::format("  prefetch_row{};\n", arguments);
}

}  // namespace segfold::codegen

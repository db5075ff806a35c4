#include "python/native/memory.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "ir/fail.hpp"

namespace segfold::python {
namespace {

using dynamic::Buffer;
using dynamic::Device;
using dynamic::View;
using Code = nb::dlpack::dtype_code;

nb::handle numpy_from_dlpack;

nb::dlpack::dtype dlpack_type(Code code, std::int64_t bytes) {
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * bytes), 1};
}

nb::dlpack::dtype dlpack_type(Type type) {
  return dlpack_type(type == Type::boolean ? Code::Bool
                     : type == Type::bf16  ? Code::Bfloat
                     : is_float(type)      ? Code::Float
                     : is_signed(type)     ? Code::Int
                                           : Code::UInt,
                     size_of(type));
}

[[noreturn]] void refuse_type(std::string_view type) {
  fail("segfold takes bool, integers, and floats of 16 to 64 bits, and an array holds {}", type);
}

Type type_from(nb::dlpack::dtype wanted) {
  for (int type = static_cast<int>(Type::record); type-- > 0;) {
    if (dlpack_type(static_cast<Type>(type)) == wanted) return static_cast<Type>(type);
  }
  return Type::record;
}

/// From the format of the `struct` module.
Type type_from(std::string_view format, std::int64_t bytes) {
  static_assert(std::endian::native == std::endian::little);
  if (format.size() == 2 && (format[0] == '>' || format[0] == '!')) {
    fail("an array is big-endian. Convert it with x.astype(x.dtype.newbyteorder())");
  }
  if (format.size() == 2 && std::string_view("@=<^").find(format[0]) != std::string_view::npos)
    format.remove_prefix(1);
  const auto is_in = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  return is_in("fde")      ? type_from(dlpack_type(Code::Float, bytes))
         : is_in("lqihbn") ? type_from(dlpack_type(Code::Int, bytes))
         : is_in("LQIHBN") ? type_from(dlpack_type(Code::UInt, bytes))
         : is_in("?")      ? Type::boolean
                           : Type::record;
}

void check_rank(std::size_t rank) {
  if (rank > max_rank) fail("an array has {} axes, and the limit is {}", rank, max_rank);
}

Device gpu_on(int ordinal, std::uintptr_t stream) {
  const nb::gil_scoped_release released;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python passes streams as numbers
  return {Device::cuda(ordinal).backend, reinterpret_cast<void*>(stream)};
}

Device device_from(int kind, int ordinal, std::uintptr_t stream) {
  if (kind == nb::device::cpu::value || kind == nb::device::cuda_host::value) return Device::cpu();
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value)
    return gpu_on(ordinal, stream);
  fail("an array is on DLPack's device {}, and segfold runs on the CPU and on CUDA", kind);
}

Buffer from_dlpack(const nb::capsule& capsule, std::uintptr_t stream, bool is_output) {
  nb::ndarray<nb::ro> tensor;
  if (nb::ndarray<> writable; is_output && nb::try_cast(capsule, writable, false)) {
    tensor = nb::ndarray<nb::ro>(writable);
  } else if (is_output || !nb::try_cast(capsule, tensor, false)) {
    fail("{}", is_output ? "out: the array is read-only" : "__dlpack__ gave no DLPack tensor");
  }
  const nb::dlpack::dtype given = tensor.dtype();
  const Type type = type_from(given);
  if (type == Type::record) {
    refuse_type(given.code == static_cast<int>(Code::Complex)
                    ? "complex numbers"
                    : fmt::format("DLPack's type {} of {} bits", given.code, given.bits));
  }
  check_rank(tensor.ndim());
  View view = device_from(tensor.device_type(), tensor.device_id(), stream)
                  .view(type, tensor.data(), {tensor.shape_ptr(), tensor.ndim()}, is_output);
  std::copy_n(tensor.stride_ptr(), view.rank, view.strides.begin());
  return {view, std::make_shared<nb::ndarray<nb::ro>>(std::move(tensor))};
}

/// An object with `__dlpack__`, which ignores streams.
nb::object exported(Buffer buffer, int kind, int ordinal) {
  using Owner = std::shared_ptr<void>;
  const View& view = buffer.view;
  const nb::capsule owner(new Owner(std::move(buffer.owner)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  std::array<std::size_t, max_rank> shape{};
  std::copy_n(view.extents.begin(), view.rank, shape.begin());
  return nb::ndarray<nb::array_api>(view.data, view.rank, shape.data(), owner, view.strides.data(),
                                    dlpack_type(view.element.type), kind, ordinal)
      .cast(nb::rv_policy::reference);
}

nb::object to_dlpack(const Buffer& buffer, std::optional<int> gpu) {
  return exported(buffer, gpu ? nb::device::cuda::value : nb::device::cpu::value, gpu.value_or(0));
}

Buffer upload(nb::handle array, int gpu) {
  HostArray held;
  const View view = held.open(array);
  const Device device = gpu_on(gpu, 0);
  const nb::gil_scoped_release released;
  return device.upload(view.element, view.data, view.size(),
                       {view.extents.data(), static_cast<std::size_t>(view.rank)});
}

void make_segments(dynamic::Segments* made, nb::handle numbers, bool are_lengths) {
  HostArray held;
  const View view =
      nb::isinstance<Buffer>(numbers) ? nb::cast<const Buffer&>(numbers).view : held.open(numbers);
  const nb::gil_scoped_release released;
  new (made) dynamic::Segments(are_lengths ? dynamic::Segments::from_lengths(view)
                                           : dynamic::Segments::from_offsets(view));
}

}  // namespace

View HostArray::open(nb::handle array) {
  const auto refuse = [&] { refuse_type(nb::str(nb::getattr(array, "dtype", array)).c_str()); };
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    refuse();
  }
  const Type type = type_from(buffer_.format, buffer_.itemsize);
  // NumPy's dates show their bytes, with no strides.
  if (type == Type::record || (buffer_.ndim > 0 && buffer_.strides == nullptr)) refuse();
  check_rank(buffer_.ndim);
  View view{Device::cpu(), buffer_.buf, type, buffer_.ndim, buffer_.readonly == 0};
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(type)));
  auto places = reinterpret_cast<std::intptr_t>(buffer_.buf);
  for (int axis = 0; axis < view.rank; ++axis) {
    view.extents[axis] = buffer_.shape[axis];
    view.strides[axis] = buffer_.strides[axis] >> shift;
    if (buffer_.shape[axis] > 1) places |= buffer_.strides[axis];
  }
  if (buffer_.len > 0 && (places & (size_of(type) - 1)) != 0) {
    fail(
        "an array's elements are not aligned to their {} bytes. Pass x.copy(), and make a "
        "structured dtype with align=True",
        size_of(type));
  }
  return view;
}

nb::object to_numpy(Buffer buffer) {
  const View view = buffer.view;
  if (view.element.type == Type::bf16) fail("NumPy has no bfloat16. Cast the result to float32");
  if (!view.device.is_cpu()) {
    const nb::gil_scoped_release released;
    buffer = Device::cpu().empty(view.element,
                                 {view.extents.data(), static_cast<std::size_t>(view.rank)});
    view.download(buffer.view.data);
  }
  // NumPy takes a null pointer, which an empty array has, to mean that it should allocate.
  alignas(std::uint64_t) static std::byte nothing;
  if (buffer.view.data == nullptr) buffer.view.data = &nothing;
  // By the buffer protocol, int64 would become np.longlong, which is another scalar type.
  nb::object array = numpy_from_dlpack(exported(std::move(buffer), nb::device::cpu::value, 0));
  return view.rank == 0 ? nb::object(array[nb::tuple()]) : array;
}

void bind_memory(nb::module_& module) {
  numpy_from_dlpack = nb::getattr(nb::module_::import_("numpy"), "from_dlpack").release();
  const auto released = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Buffer>(module, "Buffer")
      .def_prop_ro("type", [](const Buffer& buffer) { return name_of(buffer.view.element.type); })
      .def_prop_ro("shape",
                   [](const Buffer& buffer) {
                     const auto& extents = buffer.view.extents;
                     return std::vector(extents.begin(), extents.begin() + buffer.view.rank);
                   })
      .def("to_numpy", to_numpy)
      .def("to_dlpack", to_dlpack, nb::arg("gpu").none())
      .def(
          "synchronize", [](const Buffer& buffer) { buffer.view.device.synchronize(); }, released);

  nb::class_<dynamic::Segments>(module, "Segments")
      .def("__init__", make_segments)
      .def("__len__", &dynamic::Segments::count)
      .def("_offsets", &dynamic::Segments::wide_offsets, released);

  module.def("from_dlpack", from_dlpack);
  module.def("upload", upload);
}

}  // namespace segfold::python

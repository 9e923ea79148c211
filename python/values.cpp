#include "python/values.h"

#include <string>
#include <string_view>

#include <nanobind/ndarray.h>

#include "python/arrays.h"

namespace relight::python {
namespace {

/// A script's strings are bytes, and need not be UTF-8.
constexpr const char* lossless = "surrogateescape";

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

Value from_bytes(nb::handle object) {
  const auto bytes = nb::borrow<nb::bytes>(object);
  return std::string_view(bytes.c_str(), bytes.size());
}

Value from_int(nb::handle object) {
  const int64_t number = PyLong_AsLongLong(object.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

/// Turns a container that holds itself into a `RecursionError`.
class Nesting {
 public:
  Nesting() {
    if (Py_EnterRecursiveCall(" while converting a value") != 0) throw nb::python_error();
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { Py_LeaveRecursiveCall(); }
};

}  // namespace

Value Converter::from_python(nb::handle object) {
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyLong_Check(raw)) return from_int(object);
  if (PyFloat_Check(raw)) return PyFloat_AsDouble(raw);
  if (PyBytes_Check(raw)) return from_bytes(object);
  if (PyUnicode_Check(raw)) {
    return from_bytes(checked(PyUnicode_AsEncodedString(raw, "utf-8", lossless)));
  }
  if (PyTuple_Check(raw) || PyList_Check(raw) || PyDict_Check(raw)) return from_container(object);
  if (is_torch_tensor(object)) {
    gives_torch_ = true;
    if (gpu_ && !torch_stream_) torch_stream_ = current_torch_stream(gpu_->device);
    return from_torch(object, callers_stream());
  }
  static const nb::handle dlpack = PyUnicode_InternFromString("__dlpack__");
  if (nb::hasattr(object.type(), dlpack)) return from_array(object, modules_stream());
  if (nb::isinstance<Variable>(object)) {
    const Nesting nesting;
    return from_python(nb::cast<const Variable&>(object).array).as_tensor().requires_grad();
  }
  if (nb::isinstance<Object>(object)) return nb::cast<const Object&>(object).value;
  if (nb::isinstance(object, nb::module_::import_("numpy").attr("generic"))) {
    const nb::object plain = object.attr("item")();
    if (!plain.type().is(object.type())) return from_python(plain);
  }
  const std::string type = nb::inst_name(object).c_str();
  throw nb::type_error(("a script cannot take a " + type).c_str());
}

std::vector<Value> Converter::from_each(nb::handle iterable) {
  std::vector<Value> values;
  for (const nb::handle item : iterable) values.push_back(from_python(item));
  return values;
}

Value Converter::from_container(nb::handle container) {
  const Nesting nesting;
  if (PyTuple_Check(container.ptr())) return Value::tuple(from_each(container));
  if (PyList_Check(container.ptr())) return Value::list(from_each(container));
  std::vector<std::pair<Value, Value>> entries;
  for (const nb::handle entry : container.attr("items")()) {
    entries.emplace_back(from_python(entry[0]), from_python(entry[1]));
  }
  return Value::dict(entries);
}

nb::object Converter::to_python(const Value& value) const {
  switch (value.kind()) {
    case Kind::none:
      return nb::none();
    case Kind::boolean:
      return nb::bool_(value.as_bool());
    case Kind::integer:
      return nb::int_(value.as_int());
    case Kind::floating:
      return nb::float_(value.as_float());
    case Kind::string: {
      const std::string text = value.as_string();
      return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), lossless));
    }
    case Kind::tensor:
      return gives_torch_ ? to_torch(value.as_tensor()) : to_numpy(value.as_tensor());
    case Kind::tuple:
    case Kind::list:
    case Kind::dict:
      return to_container(value);
    case Kind::object:
      break;
  }
  return nb::cast(Object{value});
}

nb::object Converter::to_container(const Value& value) const {
  const Nesting nesting;
  const size_t size = value.size();
  if (value.kind() == Kind::dict) {
    nb::dict dict;
    for (size_t index = 0; index < size; ++index) {
      dict[to_python(value.key(index))] = to_python(value[index]);
    }
    return std::move(dict);
  }
  nb::list list;
  for (size_t index = 0; index < size; ++index) list.append(to_python(value[index]));
  if (value.kind() == Kind::tuple) return nb::tuple(list);
  return std::move(list);
}

}  // namespace relight::python

#include "tools/cli/npy.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <system_error>

#include "runtime/containers.h"
#include "runtime/scanner.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// `code` is a byte order, a kind and a size, as in `<f4`.
DType dtype_from_numpy(std::string_view code) {
  check(!code.starts_with('>'), "the array is big-endian");
  for (DType dtype : storable_dtypes) {
    if (dtype == DType::bfloat16) continue;
    // The first letters of PyTorch's names are NumPy's kinds.
    if (code.ends_with(fmt::format("{}{}", dtype_name(dtype).front(), item_size(dtype)))) {
      return dtype;
    }
  }
  fail("relight has no dtype for NumPy's '{}'", code);
}

Layout parse_header(std::string_view header) {
  Scanner scanner(header, "header");
  Dict fields;
  scanner.expect("{");
  scanner.items_until("}", [&] {
    std::string key = scanner.string();
    scanner.expect(":");
    fields.set(std::move(key), scanner.literal());
  });
  const auto field = [&](const char* key) -> const Value& {
    const Value* value = fields.find(key);
    check(value != nullptr, "the header lacks '{}'", key);
    return *value;
  };

  check(field("descr").is(Value::Tag::string), "the array holds records, not numbers");
  Sizes sizes;
  DimOrder order;
  for (const Value& size : field("shape").as_tuple()) {
    order.push_back(std::ssize(sizes));
    sizes.push_back(size.as_int());
  }
  if (field("fortran_order").as_bool()) std::ranges::reverse(order);
  return dense_layout(dtype_from_numpy(field("descr").as_string()), std::move(sizes), order);
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  const auto take = [&](size_t count) {
    check(count <= bytes.size(), "the file is cut short");
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  check(bytes.starts_with(magic), "it is not a file that numpy.save wrote");
  take(magic.size());
  const bool is_first_version = take(2).front() == 1;
  const std::string_view size_bytes = take(is_first_version ? 2 : 4);
  uint32_t header_size = 0;
  std::memcpy(&header_size, size_bytes.data(), size_bytes.size());

  const Layout layout = parse_header(take(header_size));
  const int64_t count = element_count(layout.sizes);
  check(count <= std::ssize(bytes) / item_size(layout.dtype), "the file is cut short");
  Tensor tensor = Tensor::empty(layout);
  const std::string_view elements = take(count * item_size(layout.dtype));
  if (layout.dtype == DType::boolean) {
    std::ranges::transform(elements, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(elements, tensor.data<char>());
  }
  return tensor;
}

Tensor load_npy(const std::filesystem::path& path) {
  try {
    std::ifstream file(path, std::ios::binary);
    if (!file) fail("{}", std::generic_category().message(errno));
    check(!std::filesystem::is_directory(path), "it is a folder, not a file");
    return parse_npy(std::string(std::istreambuf_iterator<char>(file), {}));
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace relight

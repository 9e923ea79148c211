#include "compiler/frontend/export/weights.h"

#include <array>

#include "compiler/frontend/archive/pickled.h"
#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/support/error.h"

namespace relight::exported {
namespace {

[[noreturn]] void refuse_dtype(int64_t code) {
  constexpr int64_t first_named = 29;
  constexpr std::array names = {"float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz",
                                "float8_e5m2fnuz", "float8_e8m0fnu"};
  check(code >= first_named && code - first_named < std::ssize(names),
        "relight lacks the dtype that torch.export numbers {}", code);
  fail("relight lacks the dtype {}; convert such tensors to a wider one before the export",
       names[code - first_named]);
}

Sizes read_sizes(const Json& sizes) {
  Sizes result;
  for (const Json& size : sizes.items()) result.push_back(size["as_int"].as_int());
  return result;
}

Layout read_layout(const Json& meta) {
  constexpr int64_t strided = 7;
  check(meta["layout"].as_int() == strided, "relight has no sparse tensors");
  return {dtype_from_code(dtype_code(meta["dtype"])), read_sizes(meta["sizes"]),
          read_sizes(meta["strides"]), meta["storage_offset"]["as_int"].as_int()};
}

class WeightReader {
 public:
  explicit WeightReader(const ZipReader& zip) : zip_(zip) {}

  Tensor read(const std::string& member, const Json& payload) {
    const Layout layout = read_layout(payload["tensor_meta"]);
    check(zip_.size(member) > 0 || storage_size(layout) == 0,
          "it was saved without its elements, as a meta tensor is");
    return {storage(member, layout.dtype), layout};
  }

 private:
  Ref<Storage> storage(const std::string& member, DType dtype) {
    Ref<Storage>& shared = storages_[member];
    if (!shared) {
      shared = zip_.read_storage(member);
      normalize_elements(*shared, dtype, std::endian::little);
    }
    return shared;
  }

  const ZipReader& zip_;
  std::map<std::string, Ref<Storage>> storages_;
};

void add_tensors(Weights& weights, const std::string& name, const Value& parts) {
  constexpr size_t longest_name = 4096;
  check(name.size() <= longest_name, "a tensor's name is longer than {} bytes", longest_name);
  if (parts.is_tensor()) weights.emplace(name, parts.as_tensor());
  if (!parts.is(Value::Tag::dict)) return;
  for (const auto& [key, part] : parts.as_dict().entries()) {
    if (key.is(Value::Tag::string)) add_tensors(weights, name + "." + key.as_string(), part);
  }
}

/// From PyTorch 2.9 on, an index names a member for each storage.
void add_indexed(Weights& weights, const ZipReader& zip, std::string_view folder,
                 std::string_view model) {
  check(!zip.has("byteorder") || zip.read("byteorder") == "little", "its tensors are big-endian");
  WeightReader reader(zip);
  const std::string name = fmt::format("data/{0}/{1}_{0}_config.json", folder, model);
  const Json index = Json::parse(zip.read(name), name);
  for (const Json& payload : index["config"].members()) {
    try {
      const std::string member =
          fmt::format("data/{}/{}", folder, payload["path_name"].as_string());
      if (payload["use_pickle"].as_bool()) {
        add_tensors(weights, payload.key(), load_plain_parts(zip.read(member)));
      } else {
        weights.emplace(payload.key(), reader.read(member, payload));
      }
    } catch (const Error& error) {
      error.rethrow_as(fmt::format("cannot load '{}': {}", payload.key(), error.what()));
    }
  }
}

/// Before PyTorch 2.9, one member is a dict as `torch.save` writes it.
void add_pickled(Weights& weights, const ZipReader& zip, const std::string& member) {
  if (zip.size(member) == 0) return;
  try {
    const Value saved = load_plain_parts(zip.read(member));
    for (const auto& [name, parts] : saved.as_dict().entries())
      add_tensors(weights, name.as_string(), parts);
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", member, error.what()));
  }
}

}  // namespace

Weights read_weights(const ZipReader& zip, std::string_view model) {
  Weights weights;
  for (const auto& [folder, before_2_8] : {std::pair{"weights", "serialized_state_dict.pt"},
                                           {"constants", "serialized_constants.pt"}}) {
    const std::string pickle =
        zip.has(before_2_8) ? before_2_8 : fmt::format("data/{}/{}.pt", folder, model);
    if (zip.has(pickle)) {
      add_pickled(weights, zip, pickle);
    } else {
      add_indexed(weights, zip, folder, model);
    }
  }
  return weights;
}

int64_t dtype_code(const Json& scalar_type) {
  // The other dtypes have the numbers of TorchScript, plus one.
  constexpr std::array<std::pair<int64_t, DType>, 4> renumbered = {
      {{13, DType::bfloat16}, {28, DType::uint16}, {34, DType::uint32}, {35, DType::uint64}}};
  const int64_t code = scalar_type.as_int();
  for (const auto& [number, dtype] : renumbered) {
    if (code == number) return static_cast<int64_t>(dtype);
  }
  if (code < 1 || code > renumbered.front().first) refuse_dtype(code);
  return code - 1;
}

}  // namespace relight::exported

#include "compiler/frontend/export/weights.h"

#include "compiler/frontend/archive/pickled.h"
#include "runtime/error.h"

namespace relight::exported {
namespace {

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

  Tensor read(std::string_view folder, const Json& payload) {
    check(!payload["use_pickle"].as_bool(), "it is a pickled object, not a plain tensor");
    const Layout layout = read_layout(payload["tensor_meta"]);
    const std::string member = fmt::format("data/{}/{}", folder, payload["path_name"].as_string());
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

}  // namespace

Weights read_weights(const ZipReader& zip, std::string_view model) {
  check(!zip.has("byteorder") || zip.read("byteorder") == "little", "its tensors are big-endian");
  WeightReader reader(zip);
  Weights weights;
  for (const std::string_view folder : {"weights", "constants"}) {
    const std::string name = fmt::format("data/{0}/{1}_{0}_config.json", folder, model);
    const Json index = Json::parse(zip.read(name), name);
    for (const Json& payload : index["config"].members()) {
      try {
        weights.emplace(payload.key(), reader.read(folder, payload));
      } catch (const Error& error) {
        error.rethrow_as(fmt::format("cannot load '{}': {}", payload.key(), error.what()));
      }
    }
  }
  return weights;
}

int64_t dtype_code(const Json& scalar_type) {
  constexpr int64_t bfloat16 = 13;
  const int64_t code = scalar_type.as_int();
  check(code >= 1 && code <= bfloat16, "relight lacks the dtype that torch.export numbers {}",
        code);
  return code == bfloat16 ? static_cast<int64_t>(DType::bfloat16) : code - 1;
}

}  // namespace relight::exported

#include "compiler/frontend/archive/saved_value.h"

#include "compiler/frontend/archive/file_kind.h"
#include "compiler/frontend/archive/pickler.h"
#include "compiler/frontend/archive/unpickler.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

Pickled contents_of(const OpenedFile& file) {
  check(file.kind == FileKind::saved_value, "it is {}, not a file that torch.save wrote",
        describe(file.kind));
  return run_pickle(*file.zip, "data");
}

std::string zipped(const Pickle& data, const std::vector<ZipMember>& others) {
  std::vector<ZipMember> members = {{"data.pkl", data.bytes}, {"byteorder", "little"}};
  members.insert(members.end(), others.begin(), others.end());
  for (size_t key = 0; key < data.storages.size(); ++key) {
    const Storage& storage = *data.storages[key];
    members.push_back({fmt::format("data/{}", key),
                       {reinterpret_cast<const char*>(storage.data()), storage.size()}});
  }
  return write_zip(members);
}

}  // namespace

Value load_value(const std::filesystem::path& path) {
  try {
    return contents_of(open_file(path)).value();
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Value load_value_from_memory(std::string_view bytes) {
  return contents_of(open_bytes(bytes)).value();
}

Value load_plain_parts(std::string_view bytes) {
  const Pickled contents = contents_of(open_bytes(bytes));
  const Value parts = contents.plain_parts();
  return parts.is_none() ? contents.value() : parts;
}

std::string save_value(const Value& value) { return zipped(pickle(value), {{"version", "3\n"}}); }

std::string save_module(std::string_view code, std::string_view class_name, const Value& state) {
  const std::string no_constants = pickle(Value::tuple({})).bytes;
  return zipped(
      pickle_instance(class_name, state),
      {{"version", "10\n"}, {"code/__torch__.py", code}, {"constants.pkl", no_constants}});
}

}  // namespace relight

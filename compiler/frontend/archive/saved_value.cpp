#include "compiler/frontend/archive/saved_value.h"

#include "compiler/frontend/archive/file_kind.h"
#include "compiler/frontend/archive/pickler.h"
#include "compiler/frontend/archive/unpickler.h"
#include "runtime/error.h"

namespace relight {
namespace {

Value value_in(const OpenedFile& file) {
  check(file.kind == FileKind::saved_value, "it is {}, not a file that torch.save wrote",
        describe(file.kind));
  return unpickle(*file.zip, "data");
}

}  // namespace

Value load_value(const std::filesystem::path& path) {
  try {
    return value_in(open_file(path));
  } catch (const Error& error) {
    error.rethrow_as(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Value load_value_from_memory(std::string_view bytes) { return value_in(open_bytes(bytes)); }

std::string save_value(const Value& value) {
  const Pickle pickled = pickle(value);
  std::vector<ZipMember> members = {
      {"data.pkl", pickled.bytes}, {"byteorder", "little"}, {"version", "3\n"}};
  for (size_t key = 0; key < pickled.storages.size(); ++key) {
    const Storage& storage = *pickled.storages[key];
    members.push_back({fmt::format("data/{}", key),
                       {reinterpret_cast<const char*>(storage.data()), storage.size()}});
  }
  return write_zip(members);
}

}  // namespace relight

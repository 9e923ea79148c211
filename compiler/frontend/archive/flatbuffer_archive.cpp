// PyTorch's flatbuffer holds a pool of values, each of which refers to earlier ones by index.

#include <algorithm>
#include <array>
#include <map>

#include "compiler/frontend/archive/archive.h"
#include "compiler/frontend/archive/flat_table.h"
#include "compiler/frontend/archive/pickled.h"
#include "compiler/frontend/packed_classes.h"
#include "runtime/autograd/history.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

// The positions of the fields in PyTorch's schema.
namespace module_field {
constexpr size_t extra_files = 1, state = 3, values = 4, storages = 6, classes = 7, sources = 8,
                 constants = 9;
}
namespace tensor_field {
constexpr size_t storage = 0, dtype = 1, offset = 2, sizes = 3, strides = 4, requires_grad = 5;
}
namespace object_field {
constexpr size_t class_index = 0, state = 1, attributes = 2;
}
namespace class_field {
constexpr size_t name = 0, restoration = 1, attribute_names = 2;
}

enum class ValueKind : uint8_t {
  none,
  integer,
  boolean,
  floating,
  complex,
  tensor,
  string,
  list,
  tuple,
  dict,
  object,
  integer_list,
  floating_list,
  boolean_list,
  device,
  enum_member,
};

/// A class is restored from its attributes, unless it has a state of its own.
constexpr uint8_t from_attributes = 1;

template <class T>
const T& item_at(const std::vector<T>& items, size_t index) {
  check(index < items.size(), "the flatbuffer is damaged: an index is out of range");
  return items[index];
}

template <class Item, class Stored = Item>
Value plain_list(const FlatTable& table) {
  std::vector<Value> items;
  for (const Stored item : table.numbers<Stored>(0)) items.emplace_back(static_cast<Item>(item));
  return Value::list(std::move(items));
}

/// Builds the values that are asked for, under the limits that a pickle has.
class Pool {
 public:
  Pool(const FlatTable& module, size_t file_size, ArchiveClasses& classes)
      : tables_(module.tables(module_field::values)),
        storage_tables_(module.tables(module_field::storages)),
        class_tables_(module.tables(module_field::classes)),
        classes_(classes),
        heaviest_(file_size + most_repeated_values) {}

  Value get(uint32_t index) {
    if (const auto found = built_.find(index); found != built_.end()) {
      return count(found->second);
    }
    // A value that contains itself ends here too.
    check(++level_ <= deepest_nesting, "values are nested more than {} deep", deepest_nesting);
    const size_t weight_before = weight_;
    const int outer_deepest = std::exchange(deepest_, level_);
    Built built{build(item_at(tables_, index))};
    built.weight = 1 + std::exchange(weight_, weight_before) - weight_before;
    built.depth = std::exchange(deepest_, outer_deepest) - --level_;
    return count(built_.emplace(index, std::move(built)).first->second);
  }

  std::vector<Value> get_each(const FlatTable& table, size_t field) {
    std::vector<Value> values;
    for (const uint32_t index : table.numbers<uint32_t>(field)) values.push_back(get(index));
    return values;
  }

 private:
  struct Built {
    Value value;
    /// The values that a walk from here meets.
    size_t weight = 1;
    int depth = 1;
  };

  const Value& count(const Built& built) {
    weight_ += built.weight;
    deepest_ = std::max(deepest_, level_ + built.depth);
    check(deepest_ <= deepest_nesting, "values are nested more than {} deep", deepest_nesting);
    check(weight_ <= heaviest_, "shared values are repeated too often");
    return built.value;
  }

  /// A union is two fields: its kind and its content.
  Value build(const FlatTable& either) {
    constexpr size_t content = 1;
    switch (either.number<ValueKind>(0)) {
      case ValueKind::none:
        return {};
      case ValueKind::integer:
        return either.boxed<int64_t>(content);
      case ValueKind::boolean:
        return either.boxed<uint8_t>(content) != 0;
      case ValueKind::floating:
        return either.boxed<double>(content);
      case ValueKind::complex: {
        const auto [real, imaginary] = either.boxed<std::array<double, 2>>(content);
        return Value::tuple({real, imaginary});
      }
      case ValueKind::tensor:
        return tensor(either.table(content));
      case ValueKind::string:
        return std::string(either.table(content).bytes(0));
      case ValueKind::list:
        return Value::list(get_each(either.table(content), 0));
      case ValueKind::tuple:
        return Value::tuple(get_each(either.table(content), 0));
      case ValueKind::dict:
        return dict(get_each(either.table(content), 0), get_each(either.table(content), 1));
      case ValueKind::object:
        return object(either.table(content));
      case ValueKind::integer_list:
        return plain_list<int64_t>(either.table(content));
      case ValueKind::floating_list:
        return plain_list<double>(either.table(content));
      case ValueKind::boolean_list:
        return plain_list<bool, uint8_t>(either.table(content));
      case ValueKind::device: {
        const Pickled name{Value(std::string(either.table(content).bytes(0)))};
        return call_builder("torch.device", {&name, 1}).value();
      }
      case ValueKind::enum_member: {
        const FlatTable member = either.table(content);
        return classes_.enum_member(std::string(member.bytes(0)), get(member.number<uint32_t>(1)));
      }
      default:
        fail("the flatbuffer holds a kind of value that relight lacks");
    }
  }

  static Value dict(const std::vector<Value>& keys, const std::vector<Value>& items) {
    Ref<Dict> made = make_ref<Dict>();
    for (size_t index = 0; index < keys.size(); ++index)
      made->set(keys[index], item_at(items, index));
    return made;
  }

  Value object(const FlatTable& table) {
    const FlatTable& type =
        item_at(class_tables_, table.number<uint32_t>(object_field::class_index));
    const std::string class_name(type.bytes(class_field::name));
    if (packed_state_type(class_name))
      return restore_packed(class_name, get(table.number<uint32_t>(object_field::state)));
    const Ref<Object> made = classes_.create(class_name);
    if (type.number<uint8_t>(class_field::restoration) != from_attributes) {
      classes_.restore(made, get(table.number<uint32_t>(object_field::state)));
      return made;
    }
    std::vector<Value> names;
    for (const std::string_view name : type.strings(class_field::attribute_names))
      names.emplace_back(std::string(name));
    classes_.restore(made, dict(names, get_each(table, object_field::attributes)));
    return made;
  }

  Value tensor(const FlatTable& table) {
    const auto* dtype =
        std::ranges::find(storable_dtypes, table.number<DType>(tensor_field::dtype));
    check(dtype != storable_dtypes.end(), "relight lacks the dtype of a tensor in the flatbuffer");
    const auto dims = [&](size_t field) {
      const std::vector<int32_t> narrow = table.numbers<int32_t>(field);
      return Sizes(narrow.begin(), narrow.end());
    };
    Tensor loaded(storage(table.number<uint32_t>(tensor_field::storage), *dtype),
                  {*dtype, dims(tensor_field::sizes), dims(tensor_field::strides),
                   table.number<int32_t>(tensor_field::offset)});
    set_requires_grad(loaded, table.number<uint8_t>(tensor_field::requires_grad) != 0);
    return loaded;
  }

  Ref<Storage> storage(uint32_t index, DType dtype) {
    const auto [found, is_new] = storages_.try_emplace(index);
    if (is_new) {
      const std::string_view bytes = item_at(storage_tables_, index).bytes(0);
      found->second = {make_ref<Storage>(bytes.size()), dtype};
      std::ranges::copy(bytes, reinterpret_cast<char*>(found->second.storage->data()));
      normalize_elements(*found->second.storage, dtype, std::endian::little);
    }
    check(found->second.dtype == dtype || found->second.storage->size() == 0,
          "a storage is used with two dtypes");
    return found->second.storage;
  }

  std::vector<FlatTable> tables_;
  std::vector<FlatTable> storage_tables_;
  std::vector<FlatTable> class_tables_;
  ArchiveClasses& classes_;
  std::map<uint32_t, Built> built_;
  std::map<uint32_t, Pickled::Elements> storages_;
  size_t heaviest_;
  size_t weight_ = 0;
  int level_ = 0;
  int deepest_ = 0;
};

}  // namespace

Archive open_flatbuffer_archive(std::string_view bytes) {
  const FlatTable module = FlatTable::root(bytes);
  Archive archive{.format = "TorchScript flatbuffer"};
  // Each file is a name and its contents.
  for (const FlatTable& file : module.tables(module_field::sources)) {
    const std::string prefix(file.bytes(0));
    archive.code.files[prefix] = {prefix, std::string(file.bytes(1))};
  }
  check(!archive.code.files.empty(),
        "it is a PyTorch Mobile flatbuffer without source; save the model with torch.jit.save");
  for (const FlatTable& file : module.tables(module_field::extra_files))
    archive.extra_files[std::string(file.bytes(0))] = file.bytes(1);
  archive.load_constants = [=](ArchiveClasses& own) {
    return Value::tuple(Pool(module, bytes.size(), own).get_each(module, module_field::constants));
  };
  archive.load_module = [=](ArchiveClasses& own) {
    return Pool(module, bytes.size(), own).get(module.number<uint32_t>(module_field::state));
  };
  return archive;
}

}  // namespace relight

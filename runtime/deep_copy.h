#pragma once

#include <functional>
#include <unordered_map>

#include "runtime/value.h"

namespace relight {

/// Copies values with all that they hold, but for objects. What the originals share, the copies
/// share too. The originals must outlive it.
class DeepCopier {
 public:
  using Filter = std::function<bool(const Storage&)>;
  using Replacer = std::function<Ref<Storage>(const Ref<Storage>&)>;
  using Storages = std::unordered_map<const Storage*, Ref<Storage>>;

  /// Tensors go to this stream's GPU, or else to the host, except those whose storage it `keeps`.
  explicit DeepCopier(cuda::Stream* stream, Filter keeps = nullptr)
      : stream_(stream), keeps_(std::move(keeps)) {}

  /// From now on it also copies the objects that no model's file holds.
  void include_objects() { includes_objects_ = true; }

  using SlotReader = std::function<Value(const Object&, size_t slot)>;
  /// From now on it copies all objects, with the attributes that `read` gives them.
  void include_all_objects(SlotReader read) { read_slot_ = std::move(read); }

  /// From now on it copies only the storages for which this gives null.
  void replace_storages(Replacer replace) { replace_ = std::move(replace); }
  /// From now on `copy` is what it gives for this very tensor.
  void substitute(const Tensor& original, const Tensor& copy);
  Value copy(const Value& value);

  /// The copies so far, by their originals.
  const Storages& storages() const { return storages_; }

 private:
  Value copy_tensor(const Tensor& tensor);
  Value copy_list(const List& list);
  Value copy_dict(const Dict& dict);
  Value copy_object(const Object& object);
  std::vector<Value> copy_items(const std::vector<Value>& items);

  cuda::Stream* stream_;
  Filter keeps_;
  Replacer replace_;
  SlotReader read_slot_;
  bool includes_objects_ = false;
  Storages storages_;
  /// The copy of each tensor, list, dict and object, by the address of its original.
  std::unordered_map<const void*, Value> copies_;
};

}  // namespace relight

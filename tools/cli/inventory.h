#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/program.h"

namespace relight {

/// All that a model holds and needs. Names are paths from its module, as in `layers.0.weight`.
struct Inventory {
  struct Entry {
    std::string name;
    /// The signature, which is absent if the method does not compile. `error` then says why.
    std::optional<Schema> signature;
    std::string error;
  };
  struct Weight {
    std::string name;
    Tensor tensor;
  };
  struct Attribute {
    std::string name;
    TypePtr type;
    /// The value, which is shallow and holds no tensor and no object.
    Value value;
  };
  struct Missing {
    std::string name;
    /// The arguments' types, where only that overload is missing.
    std::string arguments;
    std::vector<std::string> positions;
  };

  std::vector<Entry> methods;
  std::vector<Weight> weights;
  /// The size of the storages, so that weights which share one count once.
  int64_t weight_bytes = 0;
  std::vector<Attribute> attributes;
  std::vector<Missing> missing;
};

Inventory take_inventory(Program& program);

}  // namespace relight

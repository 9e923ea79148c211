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
    /// Absent where the method does not compile, for the reason in `error`.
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
    /// It holds no tensor and no object, and is shallow.
    Value value;
  };
  struct Missing {
    std::string name;
    /// As in a `Gap`.
    std::string arguments;
    std::vector<std::string> positions;
  };

  std::vector<Entry> methods;
  std::vector<Weight> weights;
  /// Of the storages, so that weights which share one count once.
  int64_t weight_bytes = 0;
  std::vector<Attribute> attributes;
  std::vector<Missing> missing;
};

Inventory take_inventory(Program& program);

}  // namespace relight

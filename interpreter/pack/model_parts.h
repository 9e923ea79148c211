#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "interpreter/tiering/profile.h"
#include "runtime/containers.h"

namespace relight {

/// Numbers a model's objects and constants as they were loaded, so that one process can tell
/// another which it means. The model must outlive this.
class ModelParts {
 public:
  explicit ModelParts(const Value& model) { visit(model); }

  /// The numbers of the attributes, lists and storages that are constants no longer.
  std::vector<uint64_t> variables() const;
  void make_variable(std::span<const uint64_t> numbers) const;

  /// Has each guess of an object give its number instead, or the other way round.
  void number_objects(Profile& profile) const;
  void find_objects(Profile& profile) const;

 private:
  void visit(const Value& value);

  std::vector<Value> objects_;
  std::unordered_map<const Object*, int64_t> object_numbers_;
  std::unordered_set<const List*> lists_;
  std::vector<Constancy*> constants_;
};

}  // namespace relight

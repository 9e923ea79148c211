#include "runtime/nested_values.h"

#include <unordered_set>

#include "runtime/containers.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr int deepest_release = 32;

constinit thread_local int descents = 0;
constinit thread_local int releases = 0;
/// The values whose release is put off. The list belongs to the outermost release.
constinit thread_local std::vector<Value>* postponed = nullptr;

}  // namespace

Descent::Descent() {
  check(descents < limit, "a value contains itself, or is nested more than {} deep", limit);
  ++descents;
}

Descent::~Descent() { --descents; }

void release_nested(Value& value) noexcept {
  if (value.tag() < Value::Tag::tuple) return;
  if (releases == deepest_release) return postponed->push_back(std::move(value));

  std::vector<Value> waiting;
  if (releases++ == 0) postponed = &waiting;
  value = {};
  while (!waiting.empty()) {
    const Value next = std::move(waiting.back());
    waiting.pop_back();
  }
  --releases;
}

void for_each_tensor(const Value& value, const std::function<void(const Tensor&)>& visit) {
  if (value.is_tensor()) return visit(value.as_tensor());
  std::unordered_set<const void*> seen;
  const auto is_new = [&](const auto& container) { return seen.insert(&container).second; };
  for (SmallVector<const Value*> unvisited = {&value}; !unvisited.empty();) {
    const Value& next = *unvisited.back();
    unvisited.pop_back();
    if (next.is_tensor()) {
      visit(next.as_tensor());
    } else if (next.is(Value::Tag::tuple) && is_new(next.as_tuple())) {
      for (const Value& item : next.as_tuple()) unvisited.push_back(&item);
    } else if (next.is(Value::Tag::list) && is_new(next.as_list())) {
      for (const Value& item : next.as_list().items) unvisited.push_back(&item);
    } else if (next.is(Value::Tag::dict) && is_new(next.as_dict())) {
      for (const auto& [key, item] : next.as_dict().entries()) {
        unvisited.insert(unvisited.end(), {&key, &item});
      }
    } else if (next.is(Value::Tag::object) && is_new(next.as_object())) {
      const Object& object = next.as_object();
      for (size_t slot = 0; slot < object.type()->fields().size(); ++slot) {
        unvisited.push_back(&object.get(slot));
      }
    }
  }
}

}  // namespace relight

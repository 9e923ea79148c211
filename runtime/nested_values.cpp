#include "runtime/nested_values.h"

#include "runtime/error.h"

namespace relight {
namespace {

constexpr int deepest_release = 32;

constinit thread_local int descents = 0;
constinit thread_local int releases = 0;
/// Belongs to the outermost release.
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

}  // namespace relight

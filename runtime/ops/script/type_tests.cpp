#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/scanner.h"
#include "runtime/typed_containers.h"

namespace relight {

void define_type_tests(Registry& registry) {
  constexpr auto copy = [](const Value& container, const std::string& type) {
    return typed_copy(container, Scanner(type, "type").type());
  };
  // Folding one would give a plain container again.
  constexpr Traits never_folded = {.has_side_effects = true};
  registry.add(opaque("relight::typed_copy.list(t[] self, str type) -> t[]", copy, never_folded));
  registry.add(opaque("relight::typed_copy.dict(Dict(tk, tv) self, str type) -> Dict(tk, tv)", copy,
                      never_folded));

  for (const auto& [word, tag] :
       {std::pair("list", Value::Tag::list), std::pair("tuple", Value::Tag::tuple),
        std::pair("dict", Value::Tag::dict)}) {
    registry.add(opaque(fmt::format("relight::is_{}(Any value) -> bool", word),
                        [wanted = tag](const Value& value) { return value.is(wanted); },
                        {.never_fails = true}));
  }
}

}  // namespace relight

#include "runtime/operator/registry.h"

#include <set>
#include <string>

#include <gtest/gtest.h>

#include "compiler/frontend/composites.h"

namespace relight {
namespace {

TEST(BuiltinRegistry, EveryCompositeCompiles) {
  for (const Operator& op : Registry::builtin().operators()) {
    if (op.form != Form::composite) continue;
    EXPECT_NO_THROW(frontend::compiled_composite(op)) << op.schema.str();
  }
}

TEST(BuiltinRegistry, EveryOverloadHasANameOfItsOwn) {
  std::set<std::string> names;
  for (const Operator& op : Registry::builtin().operators()) {
    EXPECT_TRUE(names.insert(op.schema.qualified_name()).second) << op.schema.str();
  }
}

TEST(BuiltinRegistry, EveryFormHasWhatTheCompilerAsksOfIt) {
  for (const Operator& op : Registry::builtin().operators()) {
    SCOPED_TRACE(op.schema.str());
    EXPECT_EQ(op.run == nullptr, op.form == Form::composite);
    EXPECT_EQ(op.place != nullptr, op.form == Form::concatenation || op.form == Form::padding);
    EXPECT_TRUE(op.infer || op.form == Form::composite || op.form == Form::opaque);
    EXPECT_TRUE(op.writes() || !(op.traits.overwrites || op.traits.reshapes));
  }
}

}  // namespace
}  // namespace relight

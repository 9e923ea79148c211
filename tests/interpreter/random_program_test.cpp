// The optimizer against the interpreter, on seeded programs. After each pass, `verify` also holds
// the alias database as updated against one built afresh.

#include <gtest/gtest.h>

#include "tests/support/device.h"
#include "tools/cli/stress/fuzz.h"

namespace relight::stress {
namespace {

void expect_no_difference(const FuzzCase& fuzzed, Tally& total) {
  const Verdict verdict = fuzzed.run();
  EXPECT_FALSE(verdict.difference) << fuzzed.program.source << *verdict.difference;
  total += verdict.tally;
}

Options verifying() { return {.threads = 2, .device = tested_device, .verify = true}; }

class RandomPrograms : public testing::TestWithParam<uint64_t> {};

TEST_P(RandomPrograms, BehaveAsInTheInterpreter) {
  const uint64_t count = tested_device == Device::cpu ? 50 : 8;
  Tally total;
  for (uint64_t seed = GetParam() * count; seed < (GetParam() + 1) * count; ++seed) {
    SCOPED_TRACE(seed);
    expect_no_difference(FuzzCase(seed, verifying()), total);
  }
  EXPECT_GT(total.optimized, total.trials / 3);
  EXPECT_GT(total.bailouts, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPrograms, testing::Range<uint64_t>(0, 4));

}  // namespace
}  // namespace relight::stress

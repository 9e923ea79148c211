// Archives of every version and container, with the results that PyTorch gives.

#include <gmock/gmock.h>

#include "compiler/frontend/program.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/module/module.h"
#include "runtime/value_text.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view class_line = "class M(Module):\n";

/// Calls a method of a module without attributes.
std::string call_saved(const std::string& members, const std::string& version,
                       const std::string& method = "forward", std::vector<Value> arguments = {}) {
  const ScratchFolder folder;
  const std::string path =
      folder.write("m.pt", zipped({{"code/__torch__.py", std::string(class_line) + members},
                                   {"data.pkl", "c__torch__\nM\n)\x81}b."},
                                   {"constants.pkl", ")."},
                                   {"version", version}}));
  return to_text(Module(path, {.jit = JitMode::off}).call(method, std::move(arguments)));
}

/// Of `n = [7, -7]` as integers and `x = [7, -7]` as floats.
std::string evaluate(int version, const std::string& expression) {
  return call_saved(
      "  def forward(self):\n    n = torch.tensor([7, -7])\n    x = torch.tensor([7., -7.])\n"
      "    return " +
          expression,
      std::to_string(version) + "\n");
}

TEST(Upgraders, DivideIntegersAsCDoesBeforeVersion4) {
  const std::string truncated = "[3, -3]\n[ CPULongType{2} ]";
  const std::string exact = "[3.5, -3.5]\n[ CPUFloatType{2} ]";
  for (const std::string call : {"div(n, 2)", "div(n, torch.tensor(2))", "div_(n, 2)",
                                 "div_(n, torch.tensor(2))", "div(n, torch.tensor(2), out=n)"}) {
    EXPECT_EQ(evaluate(3, "torch." + call), truncated) << call;
  }
  for (const std::string call :
       {"div(n, 2.)", "div(x, 2)", "div(n, torch.tensor(2.))", "div_(x, 2)",
        "div(n, torch.tensor(2), out=x)", "div(n, 2, rounding_mode=None)"}) {
    EXPECT_EQ(evaluate(1, "torch." + call), exact) << call;
  }
  EXPECT_EQ(evaluate(3, "torch.div(7, 2)"), "3.5");
  EXPECT_EQ(evaluate(4, "torch.div(n, 2)"), exact);
}

TEST(Upgraders, FillWithFloatsBeforeVersion5) {
  EXPECT_EQ(evaluate(4, "torch.full([1], 2)"), "[2.]\n[ CPUFloatType{1} ]");
  EXPECT_EQ(evaluate(4, "torch.full([1], 2, dtype=3)"), "[2]\n[ CPUIntType{1} ]");
  EXPECT_EQ(evaluate(5, "torch.full([1], 2)"), "[2]\n[ CPULongType{1} ]");
}

TEST(Upgraders, TakeAHundredStepsBeforeVersions8And9) {
  EXPECT_EQ(evaluate(7, "torch.size(torch.linspace(0, 1))"), "[100]");
  EXPECT_EQ(evaluate(7, "torch.size(torch.linspace(0, 1, None, out=x))"), "[100]");
  EXPECT_EQ(evaluate(7, "torch.linspace(0, 4, 3, dtype=4)"), "[0, 2, 4]\n[ CPULongType{3} ]");
  EXPECT_EQ(evaluate(8, "torch.size(torch.logspace(0, 1))"), "[100]");
  EXPECT_EQ(evaluate(8, "torch.logspace(0, 2, 3, 2., out=x)"), "[1., 2., 4.]\n[ CPUFloatType{3} ]");
  EXPECT_THROW(evaluate(8, "torch.linspace(0, 1)"), Error);
  EXPECT_THROW(evaluate(9, "torch.logspace(0, 1)"), Error);
}

TEST(SavedForms, RefuseAVersionThatIsUnknown) {
  EXPECT_THAT([] { evaluate(11, "1"); }, ThrowsMessage<Error>(HasSubstr("format version is 11")));
  EXPECT_THAT([] { call_saved("  pass", "x"); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

TEST(SavedForms, RunTheOutermostHooksOnlyWhereTheModuleItselfIsCalled) {
  const std::string members = R"(  __forward_pre_hooks__ = ["bump", "look", "bump", ]
  __forward_hooks__ = ["pair", ]
  def forward(self, n: int=5) -> int:
    return torch.mul(n, 10)
  def bump(self, inputs: Tuple[int]) -> int:
    return torch.add(inputs[0], 1)
  def look(self, inputs: Tuple[int]) -> NoneType:
    return None
  def pair(self, inputs: Tuple[int], output: int) -> Tuple[int, int]:
    return (inputs[0], output)
)";
  EXPECT_EQ(call_saved(members, "3"), "50");
  EXPECT_EQ(call_saved(members, "3", "__call__", {1}), "(3, 30)");
}

TEST(SavedForms, PassOverTheProfilerAndAwaitAtOnce) {
  EXPECT_EQ(call_saved(R"(  def forward(self) -> int:
    record = ops.profiler._record_function_enter_new("name", None)
    def later():
      return 3
    both = [awaitable(later), ops.prim.awaitable_nowait(4)]
    ops.profiler._record_function_exit(record)
    return torch.add(ops.prim.awaitable_wait(both[0]), ops.prim.awaitable_wait(both[1]))
)",
                       "3"),
            "7");
}

TEST(SavedForms, PickSubmodulesThroughAnInterfaceInBothTiers) {
  Module module(fixture("archives/routed.pt"), {.jit = JitMode::blocking, .verify = true});
  const Value x =
      Module(Source{"x.py", "def forward(): return torch.tensor(8.)"}, {}).call("forward", {});
  const auto call = [&](int index, const char* name) {
    return tensor_elements(module.call("forward", {x, index, name}).as_tensor())[0].as_float();
  };
  for (int round = 0; round < 4; ++round) EXPECT_EQ(call(1, "halve"), 10);
  EXPECT_EQ(call(0, "halve"), 2);
  EXPECT_EQ(call(1, "residual"), 30);
  EXPECT_THROW(call(2, "halve"), Error);
  EXPECT_THROW(call(0, "other"), Error);
}

TEST(SavedForms, IncludeBothOfPyTorchMobile) {
  for (const std::string name : {"archives/assorted.ptl", "archives/assorted.ff"}) {
    EXPECT_EQ(to_text(Module(fixture(name), {}).call("forward", {})),
              "([3., 9., 5., 11.]\n[ CPUFloatType{2, 2} ], "
              "(3, 0.5, True, None, [1, 2], [0.25], [False, True], cpu))");
    EXPECT_EQ(
        load_program(fixture(name), evaluate_graph)->accessories().extra_files.at("labels.txt"),
        "cat\ndog\n");
  }
}

TEST(SavedForms, CompareDevicesThatNoTensorIsOn) {
  EXPECT_EQ(evaluate(10, R"(torch.device("mps").type, torch.device("mps") == torch.device("xpu"))"),
            "(mps, False)");
}

TEST(SavedForms, UnpackTheLayersOfOptimizeForMobile) {
  // A weight of [[1, -2]] and an upper bound of 2.5, saved as both a constant and an attribute.
  const std::string layer =
      "c__torch__.torch.classes.xnnpack\nLinearOpContext\n)\x81("
      "ctorch._utils\n_rebuild_tensor_v2\n(("
      "\x8C\7storagectorch\nFloatStorage\n\x8C\1w\x8C\3cpuK\2tQ"
      "K\0K\1K\2\x86K\2K\1\x86tRNNG@\4\0\0\0\0\0\0tb"s;
  const std::string weight = "\0\0\x80\x3F\0\0\0\xC0"s;
  const std::string code = R"(  layer : __torch__.torch.classes.xnnpack.LinearOpContext
  def forward(self):
    x = torch.tensor([[5., 1.], [1., 5.]])
    return torch.cat([ops.prepacked.linear_clamp_run(x, CONSTANTS.c0),
                      ops.prepacked.linear_clamp_run(-x, self.layer)])
)";
  const ScratchFolder folder;
  const std::string path =
      folder.write("m.pt", zipped({{"code/__torch__.py", std::string(class_line) + code},
                                   {"data.pkl", "c__torch__\nM\n)\x81}\x8C\5layer" + layer + "sb."},
                                   {"constants.pkl", layer + "\x85."},
                                   {"data/w", weight},
                                   {"constants/w", weight},
                                   {"version", "3"}}));
  Module module(path, {.jit = JitMode::blocking});
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(to_text(module.call("forward", {})), "[2.5, -9., -3., 2.5]\n[ CPUFloatType{4, 1} ]");
}

TEST(SavedForms, RunPrepackedConvolutionsAsPlainOnes) {
  const std::string members = R"(  def forward(self):
    x = torch.arange(60.).sin().view(1, 2, 5, 6)
    w, b = torch.arange(12.).cos().view(2, 1, 2, 3), torch.tensor([0.5, -0.5])
    down = ops.prepacked.conv2d_clamp_prepack(w, b, [2, 1], [1, 0], [1, 2], 2, 0, None)
    up = ops.prepacked.conv2d_transpose_clamp_prepack(w, None, [2, 3], [1, 0], [0, 2], [3, 1], 2)
    return (torch.equal(ops.prepacked.conv2d_clamp_run(x, down),
                        torch.conv2d(x, w, b, [2, 1], [1, 0], [1, 2], 2).relu()),
            torch.equal(ops.prepacked.conv2d_transpose_clamp_run(x, up),
                        torch.conv_transpose2d(x, w, None, [2, 3], [1, 0], [0, 2], 2, [3, 1])))
)";
  EXPECT_EQ(call_saved(members, "3"), "(True, True)");
}

TEST(SavedForms, RefuseOrLoadADamagedFlatbuffer) {
  const std::string whole = read_file(fixture("archives/assorted.ff"));
  const ScratchFolder folder;
  int refusals = 0;
  for (size_t position = 8; position < whole.size(); position += 3) {
    std::string bytes = whole;
    bytes[position] = static_cast<char>(bytes[position] ^ (1 << position % 8));
    try {
      load_program(folder.write("damaged.ff", bytes), evaluate_graph);
    } catch (const Error&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
  const std::string half = folder.write("half.ff", whole.substr(0, whole.size() / 2));
  EXPECT_THAT([&] { load_program(half, evaluate_graph); },
              ThrowsMessage<Error>(HasSubstr("cut short")));
}

}  // namespace
}  // namespace relight

#include "compiler/frontend/archive/unpickler.h"

#include <random>

#include <gmock/gmock.h>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

const std::vector<Value>& group(const Value& everything, const char* name) {
  return everything.as_dict().find(name)->as_list().items;
}

std::vector<double> elements(const Value& value) {
  const Tensor dense = contiguous(converted(value.as_tensor(), DType::float64));
  return {dense.data<double>(), dense.data<double>() + dense.numel()};
}

void expect_plain_values(const std::vector<Value>& plain) {
  ASSERT_EQ(plain.size(), 12);
  EXPECT_EQ(to_text(Value::list({plain.begin(), plain.begin() + 7})),
            "[None, True, 255, 65535, -1, 1099511627776, -9223372036854775808]");
  EXPECT_EQ(plain[7].as_float(), 0.1);
  EXPECT_EQ(plain[8].as_string(), "größe");
  EXPECT_TRUE(plain[9].as_tuple().empty());
  EXPECT_EQ(plain[10].as_tuple().at(0).as_int(), 1);
  EXPECT_EQ(plain[11].as_dict().find(2)->as_string(), "b");
}

void expect_views(const std::vector<Value>& views) {
  EXPECT_THAT(views[1].as_tensor().strides(), ElementsAre(1, 4));
  EXPECT_THAT(elements(views[2]), ElementsAre(4, 6, 8, 10));
  EXPECT_THAT(views[3].as_tensor().strides(), ElementsAre(0, 1));
  EXPECT_THAT(views[4].as_tensor().sizes(), ElementsAre(0, 3));
  for (int index : {1, 2, 3}) {
    EXPECT_EQ(views[index].as_tensor().storage(), views[0].as_tensor().storage());
  }
}

void expect_everything(const Value& everything) {
  expect_plain_values(group(everything, "plain"));
  expect_views(group(everything, "views"));
  for (size_t index = 0; index < all_dtypes.size(); ++index) {
    const Value& tensor = group(everything, "dtypes").at(index);
    EXPECT_EQ(tensor.as_tensor().dtype(), all_dtypes[index]);
    EXPECT_THAT(elements(tensor), ElementsAre(0, 1));
  }
  const std::vector<Value>& torch = group(everything, "torch");
  EXPECT_EQ(torch[0].as_device(), Device::cpu);
  EXPECT_EQ(dtype_from_code(torch[1].as_int()), DType::float64);
  EXPECT_EQ(to_text(torch[2]), "[3, 4]");
  EXPECT_THAT(elements(torch[3]), ElementsAre(1));
}

TEST(SavedValue, ReadsWhatPyTorchSaves) {
  expect_everything(load_value(fixture("values/everything.pt")));
  expect_everything(load_value(fixture("values/everything_protocol_4.pt")));
}

TEST(SavedValue, ReadsAStateDictInOrder) {
  const Value state = load_value(fixture("values/state_dict.pt"));
  ASSERT_EQ(state.as_dict().entries().size(), 2);
  EXPECT_EQ(state.as_dict().entries()[0].first.as_string(), "weight");
  EXPECT_THAT(state.as_dict().entries()[0].second.as_tensor().sizes(), ElementsAre(1, 2));
}

TEST(SavedValue, SurvivesBeingWrittenAndReadAgain) {
  const ScratchFolder folder;
  const std::string bytes = save_value(load_value(fixture("values/everything.pt")));
  const Value again = load_value(folder.write("again.pt", bytes));
  expect_everything(again);
  EXPECT_EQ(save_value(again), bytes);
}

/// Pickles written by hand, in the notation of pickle_opcode.h, beside one storage.
class Unpickler : public testing::Test {
 protected:
  Value load(const std::string& pickle) const {
    const Members members = {{"data.pkl", pickle + "."}, {"data/0", storage}};
    return unpickle(ZipReader(folder_.write("file", zipped(members))), "data");
  }

  std::string refusal(const std::string& pickle) const {
    try {
      load(pickle);
      return "loaded";
    } catch (const Error& error) {
      return error.what();
    }
  }

  static std::string text(const std::string& content) {
    return "\x8C"s + static_cast<char>(content.size()) + content;
  }

  static std::string integer(int64_t number) {
    return "\x8A\x08" + std::string(reinterpret_cast<const char*>(&number), sizeof(number));
  }

  static std::string tuple(const std::vector<int64_t>& numbers) {
    std::string pickle = "(";
    for (int64_t number : numbers) pickle += integer(number);
    return pickle + "t";
  }

  struct TensorParts {
    std::string kind = "Float";
    std::string key = "0";
    std::string device = "cpu";
    int64_t count = 2;
    int64_t offset = 0;
    std::vector<int64_t> sizes = {2};
    std::vector<int64_t> strides = {1};
    std::string flags;
  };

  static std::string storage_and_layout(const TensorParts& parts) {
    return "(" + text("storage") + "ctorch\n" + parts.kind + "Storage\n" + text(parts.key) +
           text(parts.device) + integer(parts.count) + "tQ" + integer(parts.offset) +
           tuple(parts.sizes) + tuple(parts.strides);
  }

  static std::string tensor(const TensorParts& parts) {
    return "ctorch._utils\n_rebuild_tensor_v2\n(" + storage_and_layout(parts) + "\x89}" +
           parts.flags + "tR";
  }

  std::string storage = "\0\1\2\xFF\0\0\0\0"s;

 private:
  ScratchFolder folder_;
};

TEST_F(Unpickler, LoadsCudaStoragesOnTheCpu) {
  EXPECT_THAT(elements(load(tensor({.kind = "Byte", .device = "cuda:0", .offset = 2}))),
              ElementsAre(2, 255));
}

TEST_F(Unpickler, ReadsAComplexNumberAsItsParts) {
  const Value number = load("cbuiltins\ncomplex\nG?\xF0\0\0\0\0\0\0G@\0\0\0\0\0\0\0\x86R"s);
  EXPECT_EQ(number.as_tuple().at(0).as_float(), 1);
  EXPECT_EQ(number.as_tuple().at(1).as_float(), 2);
}

TEST_F(Unpickler, MakesEveryBoolZeroOrOne) {
  const Value flags = load(tensor({.kind = "Bool", .sizes = {4}}));
  EXPECT_EQ(std::string(flags.as_tensor().data<char>(), 4), "\0\1\1\1"s);
}

TEST_F(Unpickler, KeepsTensorsInsideTheirStorages) {
  constexpr int64_t huge = int64_t{1} << 62;
  for (const TensorParts& parts : std::vector<TensorParts>{
           {.sizes = {3}},
           {.sizes = {-1}},
           {.offset = 1},
           {.offset = -1},
           {.offset = huge},
           {.strides = {2}},
           {.offset = 1, .strides = {-1}},
           {.strides = {}},
           {.sizes = {5}, .strides = {huge}},
           {.sizes = {huge, huge}, .strides = {0, 0}},
       }) {
    EXPECT_THAT(refusal(tensor(parts)), HasSubstr("out of bounds"));
  }
  EXPECT_THAT(refusal(tensor({.count = 3})), HasSubstr("data/0 is shorter"));
  EXPECT_THAT(refusal(tensor({.key = "../data.pkl"})), HasSubstr("has no data/../data.pkl"));
  EXPECT_THAT(refusal(tensor({}) + tensor({.kind = "Bool"})), HasSubstr("two dtypes"));
}

TEST_F(Unpickler, NamesTheKindsOfTensorThatItLacks) {
  EXPECT_THAT(refusal(tensor({.kind = "QInt8"})), HasSubstr("no quantized tensors"));
  EXPECT_THAT(refusal(tensor({.kind = "ComplexHalf"})), HasSubstr("lacks the dtype"));
  EXPECT_THAT(refusal(tensor({.flags = "}" + text("neg") + "\x88s"})), HasSubstr("negated"));
}

TEST_F(Unpickler, CallsNothingButItsBuilders) {
  EXPECT_THAT(refusal("cmath\nsqrt\nK\4\x85R"), HasSubstr("refers to math.sqrt"));
  EXPECT_THAT(refusal("]cmath\nsqrt\na"), HasSubstr("refers to math.sqrt"));
  EXPECT_THAT(refusal("c__torch__\nNet\n)\x81"), HasSubstr("Python class __torch__.Net"));
  EXPECT_THAT(refusal("ctorch\ndevice\n)R"), HasSubstr("too few arguments"));
}

TEST_F(Unpickler, ReadsTheStorageIdsOfTheFirstArchives) {
  std::string pickle = tensor({.kind = "Byte"});
  pickle.insert(pickle.find("tQ"), "N");
  EXPECT_THAT(elements(load(pickle)), ElementsAre(0, 1));
}

TEST_F(Unpickler, PassesOverThePythonAttributesOfATensor) {
  // A set that holds an instance of some class, which has a state.
  const std::string attributes =
      "}" + text("marks") + "c__builtin__\nset\n]cmine\nMark\n)\x81]ba\x85Rs";
  const auto of_class = [&](const std::string& type) {
    return "ctorch._tensor\n_rebuild_from_type_v2\n(ctorch._utils\n_rebuild_tensor_v2\nc" + type +
           "\n(" + storage_and_layout({.kind = "Byte"}) + "\x89}t" + attributes + "tR";
  };
  const std::string parameter = "ctorch._utils\n_rebuild_parameter_with_state\n(" +
                                tensor({.kind = "Byte"}) + "\x88}" + attributes + "tR";
  EXPECT_THAT(elements(load(of_class("torch\nTensor"))), ElementsAre(0, 1));
  EXPECT_THAT(elements(load(parameter)), ElementsAre(0, 1));
  EXPECT_THAT(refusal(of_class("mine\nMasked")), HasSubstr("subclass mine.Masked"));
  EXPECT_THAT(refusal(attributes + "\x85"), HasSubstr("refers to __builtin__.set"));
}

TEST_F(Unpickler, KeepsTheKindOfADeviceThatItLacks) {
  const auto device = [&](const std::string& name) {
    return "ctorch\ndevice\n" + text(name) + "\x85R";
  };
  for (const std::string name : {"mps", "xpu", "meta"}) {
    EXPECT_EQ(to_text(load_value_from_memory(save_value(load(device(name))))), name);
  }
  EXPECT_THAT(refusal(device("abacus")), HasSubstr("no device 'abacus'"));
}

TEST_F(Unpickler, KeepsAListThatStandsInTwoPlacesOneList) {
  const Value pair = load("]q\1K\7ah\1\x86");
  EXPECT_TRUE(pair.as_tuple()[0].is_same(pair.as_tuple()[1]));
}

TEST_F(Unpickler, RefusesCycles) {
  EXPECT_THAT(refusal("]q\1h\1a"), HasSubstr("contains itself"));
  EXPECT_THAT(refusal("}q\1K\1h\1\x85s"), HasSubstr("contains itself"));
  // Through the second name that a wrapper gives to its argument.
  EXPECT_THAT(refusal("ctorch.jit._pickle\nbuild_intlist\n]q\1\x85Rh\1a"),
              HasSubstr("contains itself"));
}

TEST_F(Unpickler, BoundsTheWorkOfWalkingItsResult) {
  EXPECT_EQ(refusal("N" + std::string(100, '\x85')), "loaded");
  EXPECT_THAT(refusal("N" + std::string(100'000, '\x85')), HasSubstr("nested more than"));
  EXPECT_THAT(refusal(std::string(100'000, ']') + std::string(99'999, 'a')),
              HasSubstr("nested more than"));
  std::string doubling = "N";
  for (int level = 0; level < 64; ++level) doubling += "q\1h\1\x86";
  EXPECT_THAT(refusal(doubling), HasSubstr("repeated too often"));
  EXPECT_THAT(refusal("ca\nb\n" + doubling.substr(1)), HasSubstr("repeated too often"));
}

TEST_F(Unpickler, BoundsTheQuantizedTensorsThatItBuilds) {
  constexpr int64_t length = 1 << 20;
  storage.resize(length);
  // The builder and its arguments are remembered, so five bytes ask for four more megabytes.
  std::string pickle = "(ctorch._utils\n_rebuild_qtensor\nq\1(" +
                       storage_and_layout({.kind = "Char", .sizes = {length}}) + tuple({0, 3, 1}) +
                       "tq\2R";
  EXPECT_EQ(elements(load(pickle + "t").as_tuple().at(0)).at(2), (2 - 1) * 3);
  for (int copy = 0; copy < 20; ++copy) pickle += "h\1h\2R";
  EXPECT_THAT(refusal(pickle + "t"), HasSubstr("repeated too often"));
}

TEST_F(Unpickler, BoundsTheNamesThatItCopies) {
  EXPECT_THAT(refusal("c" + std::string(2000, 'a') + "\nb\n"), HasSubstr("longer than 1000 bytes"));
}

TEST_F(Unpickler, RefusesMalformedPrograms) {
  EXPECT_THAT(refusal(""), HasSubstr("stack is empty"));
  EXPECT_THAT(refusal("N(\x85"), HasSubstr("stack is empty"));
  EXPECT_THAT(refusal("Nt"), HasSubstr("lacks a mark"));
  EXPECT_THAT(refusal("h\5"), HasSubstr("never stored"));
  EXPECT_THAT(refusal("X\xFF\xFF\xFF\x7F"), HasSubstr("ends too early"));
  EXPECT_THAT(refusal("ctorch"), HasSubstr("ends too early"));
  EXPECT_THAT(refusal("}(Nu"), HasSubstr("has no value"));
  EXPECT_THAT(refusal("]Nb"), HasSubstr("other than a new object"));
  EXPECT_THAT(refusal("\x8A\x09" + std::string(9, '\1')), HasSubstr("64 bits"));
}

TEST(SavedValue, LoadsOrRefusesACorruptedPickle) {
  const ScratchFolder folder;
  const Members original = read_members(fixture("values/everything.pt"));
  std::mt19937 random(1);
  int refused = 0;
  constexpr int trials = 500;
  for (int trial = 0; trial < trials; ++trial) {
    Members members = original;
    std::string& pickle = members["data.pkl"];
    pickle[random() % pickle.size()] = static_cast<char>(random());
    try {
      save_value(load_value(folder.write("corrupted.pt", zipped(members))));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, trials / 2);
  EXPECT_LT(refused, trials);
}

}  // namespace
}  // namespace relight

#include "tests/libtorch/show.h"

namespace {

using torch::IValue;

void show_kinds() {
  const torch::Tensor x = torch::ones({2});
  for (const IValue& value : std::vector<IValue>{
           IValue(), true, 3, 2.5f, "text", std::string("more"), x, c10::Scalar(4),
           std::optional<int64_t>(), torch::kHalf, std::make_tuple(1, x),
           std::vector<int64_t>{1, 2}, std::vector<double>{0.5}, std::vector{x},
           c10::List<bool>({true}), std::unordered_map<std::string, int64_t>{{"one", 1}}}) {
    SHOW(c10::str(value.tagKind(), value.isNone(), value.isBool(), value.isInt(), value.isDouble(),
                  value.isScalar(), value.isString(), value.isTensor(), value.isTuple(),
                  value.isList(), value.isGenericDict(), value.isObject(), value.isModule(),
                  value.isTensorList(), value.isIntList(), value.isDoubleList(),
                  value.isBoolList()));
  }
  SHOW(c10::str(IValue(true).toBool(), IValue(3).toInt(), IValue(2.5).toDouble(),
                IValue(3).toScalar(), IValue("a").toStringRef(), IValue("b").toStringView(),
                IValue(torch::Device("cpu")).toDevice()));
  SHOW(c10::str(IValue(3).to<int>(), IValue(2.5).to<float>(), IValue("c").to<std::string>(),
                IValue().toOptional<int64_t>().has_value(),
                IValue(4).toOptional<int64_t>().value()));
  SHOW(IValue(3).toDouble());
  SHOW(IValue(3).toTensor());
  SHOW(c10::str(IValue(), " ", IValue(3), " ", IValue("text"), " ",
                IValue(std::vector<int64_t>{1, 2}), " ", IValue(std::make_tuple(1, true))));
}

void show_tuples() {
  const IValue pair = c10::ivalue::Tuple::create(torch::ones({1}), 2);
  const auto& elements = pair.toTuple()->elements();
  SHOW(std::make_tuple(elements[0].toTensor(), elements.at(1).toInt(), elements.size(),
                       pair.toTupleRef().size()));
  SHOW(pair.to<std::tuple<torch::Tensor, int64_t>>());
  SHOW(torch::ivalue::Tuple::create(elements.vec())->size());
  SHOW(torch::ivalue::Tuple::create({1, 2, 3})->size());
}

void show_lists() {
  c10::List<int64_t> list({1, 2});
  const IValue same = list;
  const c10::List<int64_t> copy = list.copy();
  list.reserve(8);
  list.push_back(3);
  list.emplace_back(4);
  list.pop_back();
  list.set(0, 7);
  list[1] = list[2];
  SHOW(std::make_tuple(same.toIntVector(), copy.vec(), same.toIntList().get(0),
                       same.toListRef()[2].toInt()));
  SHOW(list.get(3));
  for (const int64_t item : list) SHOW(item);
  for (const IValue& item : same.toList()) SHOW(item.toInt());
  SHOW(c10::impl::toTypedList<int64_t>(same.toList()).size());
  SHOW(same.to<std::vector<int64_t>>());
  list.clear();
  SHOW(same.toList().empty());
  const IValue tensors = torch::List<torch::Tensor>({torch::ones({1})});
  SHOW(std::make_tuple(tensors.toTensorVector(), tensors.toTensorList().get(0),
                       torch::Tensor(tensors.toTensorList()[0])));
  SHOW(std::make_tuple(IValue(std::vector<double>{0.5}).toDoubleVector(),
                       IValue(c10::List<double>({1.5})).toDoubleList().get(0),
                       IValue(c10::List<bool>({true})).toBoolList().get(0)));
}

void show_dicts() {
  const c10::Dict<std::string, int64_t> dict;
  const IValue same = dict;
  dict.reserve(4);
  SHOW(dict.insert("b", 1).second);
  SHOW(dict.insert("a", 2).second);
  SHOW(dict.insert("b", 3).second);
  SHOW(dict.insert_or_assign("c", 4).second);
  const auto copy = dict.copy();
  dict.insert_or_assign("a", 5);
  dict.find("c")->setValue(6);
  SHOW(c10::str(dict.erase("b"), dict.erase("z")));
  for (const auto& entry : same.toGenericDict())
    SHOW(c10::str(entry.key().toStringRef(), entry.value().toInt()));
  for (const auto& entry : copy) SHOW(c10::str(entry.key(), entry.value()));
  SHOW(c10::str(dict.at("a"), dict.contains("b"), dict.size(), same.toGenericDict().at("c").toInt(),
                c10::impl::toTypedDict<std::string, int64_t>(same.toGenericDict()).at("c")));
  SHOW(dict.at("b"));
  dict.clear();
  SHOW(same.to<c10::Dict<std::string, int64_t>>().empty());
}

}  // namespace

void show_values() {
  show_kinds();
  show_tuples();
  show_lists();
  show_dicts();
}

#include "interpreter/bytecode/size_formula.h"

#include <algorithm>

#include "runtime/support/error.h"
#include "runtime/tensor.h"

namespace relight {
namespace {

bool is_constant(const SymLayout& layout) {
  return layout.offset.is_constant() && std::ranges::all_of(layout.sizes, &SymInt::is_constant) &&
         std::ranges::all_of(layout.strides, &SymInt::is_constant);
}

}  // namespace

SizeFormula::SizeFormula(const SymInt& size) {
  if (size.is_constant()) {
    constant_ = size.hint();
    return;
  }
  std::vector<const Symbol*> symbols;
  size.collect_symbols(symbols);
  const auto [factor, rest] = size.split_multiples(SymInt(*symbols.front()));
  if (factor.is_constant() && rest.is_constant()) {
    constant_ = rest.hint();
    factor_ = factor.hint();
    symbol_ = symbols.front()->index;
  } else {
    general_ = size;
  }
}

LayoutFormula::LayoutFormula(const SymLayout& layout)
    : dtype_(layout.dtype),
      sizes_(layout.sizes.begin(), layout.sizes.end()),
      strides_(layout.strides.begin(), layout.strides.end()),
      offset_(layout.offset) {
  if (!is_constant(layout)) return;
  const int64_t no_symbol = 0;
  try {
    Layout constant = evaluate(&no_symbol);
    fixed_size_ = storage_size(constant);
    fixed_ = std::move(constant);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The error belongs to a call that gets this far, which evaluates the layout again.
  }
}

Layout LayoutFormula::evaluate(const int64_t* symbols) const {
  Layout layout{.dtype = dtype_, .offset = offset_.evaluate(symbols)};
  for (const SizeFormula& size : sizes_) layout.sizes.push_back(size.evaluate(symbols));
  for (const SizeFormula& stride : strides_) layout.strides.push_back(stride.evaluate(symbols));
  return layout;
}

}  // namespace relight

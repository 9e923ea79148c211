#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

/// In `x[index[mask]] = number`, an index that the mask drops may repeat one that it keeps. If it
/// keeps none, the first row is written with itself. Nothing is known of the operands yet, so the
/// replacement asks.
Rewrite fill_selected_rows() {
  return {.pattern = R"(graph(%x, %index, %masks : Tensor?[], %value, %accumulate : bool):
                          %kept = aten::index(%index, %masks)
                          %rows : Tensor?[] = prim::ListConstruct(%kept)
                          %y = aten::index_put_(%x, %rows, %value, %accumulate)
                          return (%y))",
          .replacement = R"(
def forward(x, index, masks: List[Optional[Tensor]], value, accumulate: bool):
    mask = masks[0] if len(masks) == 1 else None
    if (mask is not None and mask.dtype == torch.bool and index.dtype == torch.int64
            and index.dim() == 1 and mask.size() == index.size() and index.numel() > 0
            and value.dim() == 0 and value.dtype == x.dtype and not accumulate
            and x.dim() > 0 and x.numel() > 0):
        keeps_any = mask.any()
        spare = ops.relight.pick(index, mask.to(torch.uint8).argmax())
        rows = torch.where(mask, index, torch.where(keeps_any, spare, 0))
        value = torch.where(keeps_any, value, x[0])
    else:
        rows = torch.index(index, masks)
    return torch.index_put_(x, [rows], value, accumulate))",
          .takes_any_call = true};
}

}  // namespace

Rule avoid_waits() {
  static const Rule rule = rewriter({fill_selected_rows()});
  return rule;
}

}  // namespace relight

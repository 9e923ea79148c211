// Loss functions, which models that score their own results call.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/layers/families.h"

namespace relight {
namespace {

/// `statements` leave each element's loss in `losses`.
void define_loss(Registry& registry, std::string_view head, std::string_view statements) {
  registry.add(composite(
      fmt::format("aten::{} -> Tensor", head),
      fmt::format("{}\n      return ops.relight.reduce_losses(losses, reduction)", statements)));
}

void define_regressions(Registry& registry) {
  define_loss(registry, "mse_loss(Tensor self, Tensor target, int reduction=1)", R"(
      losses = (self - target).square())");
  define_loss(registry, "l1_loss(Tensor self, Tensor target, int reduction=1)", R"(
      losses = (self - target).abs())");
  define_loss(registry,
              "smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.)", R"(
      if beta < 0.:
          raise RuntimeError("smooth_l1_loss does not support negative values for beta.")
      gap = (self - target).abs()
      losses = torch.where(gap < beta, 0.5 * gap * gap / beta, gap - 0.5 * beta))");
  define_loss(registry, "huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.)",
              R"(
      if delta <= 0.:
          raise RuntimeError("huber_loss does not support non-positive values for delta.")
      gap = (self - target).abs()
      losses = torch.where(gap < delta, 0.5 * gap * gap, delta * (gap - 0.5 * delta)))");
}

void define_divergences(Registry& registry) {
  define_loss(registry,
              "kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False)", R"(
      if log_target:
          losses = target.exp() * (target - self)
      else:
          losses = target.xlogy(target) - target * self)");
  define_loss(
      registry,
      "binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)", R"(
      if not bool(((self >= 0) & (self <= 1) & (target >= 0) & (target <= 1)).all()):
          raise RuntimeError("all elements of input and target should be between 0 and 1")
      losses = (target - 1) * (-self).log1p().clamp_min(-100) - target * self.log().clamp_min(-100)
      if weight is not None:
          losses = losses * weight)");
  define_loss(registry,
              "binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, "
              "Tensor? pos_weight=None, int reduction=1)",
              R"(
      positive = target if pos_weight is None else target * pos_weight
      losses = (target - 1) * torch.log_sigmoid(-self) - positive * torch.log_sigmoid(self)
      if weight is not None:
          losses = losses * weight)");
}

void define_margins(Registry& registry) {
  define_loss(registry, "soft_margin_loss(Tensor self, Tensor target, int reduction=1)", R"(
      losses = (-self * target).exp().log1p())");
  define_loss(registry,
              "margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., "
              "int reduction=1)",
              R"(
      losses = (margin - target * (input1 - input2)).clamp_min(0))");
  define_loss(registry,
              "hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1)",
              R"(
      unlike = torch.where(target != 1, (margin - self).clamp_min(0), 0)
      losses = unlike + torch.where(target != -1, self, 0))");
  define_loss(registry,
              "cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., "
              "int reduction=1)",
              R"(
      squares = (input1.square().sum([-1]) + 1e-12) * (input2.square().sum([-1]) + 1e-12)
      cosines = (input1 * input2).sum([-1]) / squares.sqrt()
      unlike = torch.where(target == -1, (cosines - margin).clamp_min(0), 0)
      losses = unlike + torch.where(target == 1, 1 - cosines, 0))");
  define_loss(registry,
              "triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float "
              "margin=1., float p=2., float eps=1e-06, bool swap=False, int reduction=1)",
              R"(
      far = torch.pairwise_distance(anchor, negative, p, eps)
      if swap:
          far = far.minimum(torch.pairwise_distance(positive, negative, p, eps))
      losses = (margin + torch.pairwise_distance(anchor, positive, p, eps) - far).clamp_min(0))");
}

void define_classifications(Registry& registry) {
  // Views a number for each class so that it broadcasts against the scores.
  registry.add(
      composite("relight::class_weights(Tensor scores, Tensor(a)? weight) -> Tensor(a)", R"(
      dim = 0 if scores.dim() == 1 else 1
      weights = scores.new_ones([scores.size(dim)]) if weight is None else weight
      if weights.size() != [scores.size(dim)]:
          raise RuntimeError("weight tensor should be defined either for all or no classes")
      return ops.relight.place_dims(weights, [dim], scores.dim())
  )"));
  // The negative log likelihood of `target`, mixed with that of all classes alike.
  registry.add(
      composite("relight::smoothed_nll(Tensor self, Tensor target, Tensor? weight, int reduction, "
                "int ignore_index, float smoothing) -> Tensor",
                R"(
      dim = 0 if self.dim() == 1 else 1
      if target.size() != self.size()[:dim] + self.size()[dim + 1:]:
          raise RuntimeError("the target's sizes must be the input's without the classes")
      weights = ops.relight.class_weights(self, weight).expand(self.size())
      ignored = target == ignore_index
      classes = target.masked_fill(ignored, 0).unsqueeze(dim)
      chosen = weights.gather(dim, classes).squeeze(dim).masked_fill(ignored, 0)
      losses = -self.gather(dim, classes).squeeze(dim) * chosen
      if smoothing > 0.:
          losses = losses * (1. - smoothing) - (self * weights).mean([dim]) * smoothing
      losses = losses.masked_fill(ignored, 0)
      if reduction == 1:
          return losses.sum() / chosen.sum()
      else:
          return ops.relight.reduce_losses(losses, reduction)
  )"));
  add_composites(
      registry,
      {{"nll_loss", "nll_loss2d", "nll_loss_nd"},
       {"(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
        "ignore_index=-100)"}},
      "return ops.relight.smoothed_nll(self, target, weight, reduction, ignore_index, 0.)");
  registry.add(
      composite("aten::cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int "
                "reduction=1, SymInt ignore_index=-100, float label_smoothing=0.) -> Tensor",
                R"(
      if label_smoothing > 1.:
          raise RuntimeError("label_smoothing must be between 0.0 and 1.0")
      dim = 0 if self.dim() == 1 else 1
      scores = self.log_softmax(dim)
      if target.size() != self.size():
          return ops.relight.smoothed_nll(scores, target, weight, reduction, ignore_index,
                                          label_smoothing)
      if not target.is_floating_point():
          raise RuntimeError("Expected floating point type for target with class probabilities")
      wanted = target * (1. - label_smoothing) + label_smoothing / self.size(dim)
      losses = -(scores * wanted * ops.relight.class_weights(self, weight)).sum([dim])
      return ops.relight.reduce_losses(losses, reduction)
  )"));
}

}  // namespace

void define_losses(Registry& registry) {
  registry.add(composite("relight::reduce_losses(Tensor(a) losses, int reduction) -> Tensor(a)", R"(
      return losses.mean() if reduction == 1 else losses.sum() if reduction == 2 else losses
  )"));
  define_regressions(registry);
  define_divergences(registry);
  define_margins(registry);
  define_classifications(registry);
}

}  // namespace relight

#include "compiler/frontend/finishing/autocast.h"

#include <algorithm>
#include <array>

#include "runtime/operator/registry.h"

namespace relight::frontend {
namespace {

/// The operators' names, with a space on either side of each.
struct Policies {
  std::string_view narrow;
  std::string_view float32;
  /// These take float32 if any operand has it.
  std::string_view widest;
};

constexpr Policies in_all_lists = {
    .narrow =
        " _convolution addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_tbc conv_transpose1d "
        "linear matmul mm prelu ",
    .float32 =
        " binary_cross_entropy_with_logits cdist cosine_embedding_loss hinge_embedding_loss "
        "kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss "
        "nll_loss nll_loss2d prod smooth_l1_loss soft_margin_loss triplet_margin_loss "};

constexpr Policies in_scripts_and_on_cuda = {
    .narrow =
        " addmv addr chain_matmul convolution gru_cell lstm_cell mv rnn_relu_cell rnn_tanh_cell ",
    .float32 =
        " acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 frobenius_norm "
        "group_norm layer_norm log log10 log1p log2 log_softmax logsumexp native_layer_norm "
        "nuclear_norm pdist pow reciprocal renorm rsqrt sinh softplus sum tan "};

constexpr Policies in_eager_lists = {
    .narrow =
        " conv_transpose2d conv_transpose3d einsum inner linalg_multi_dot linalg_vecdot lstm "
        "scaled_dot_product_attention ",
    .float32 = " cross_entropy_loss deform_conv2d huber_loss nms poisson_nll_loss "};

/// In the order of `AutocastList`. A script widens whatever might meet a float32.
constexpr std::array<Policies, 3> in_one_list = {{
    {.float32 = " add addcdiv addcmul atan2 bilinear cross div dot equal gelu index_put mul sub "
                "tensordot "},
    {.narrow = " _addmm_activation _native_multi_head_attention addmv chain_matmul gru_cell "
               "lstm_cell tensordot ",
     .float32 =
         " adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy cholesky "
         "cholesky_inverse cholesky_solve ctc_loss fake_quantize_per_tensor_affine fft_fft "
         "fft_fft2 "
         "fft_fftn fft_hfft fft_ifft fft_ifft2 fft_ifftn fft_ihfft fft_irfft fft_irfft2 fft_irfftn "
         "fft_rfft fft_rfft2 fft_rfftn fractional_max_pool2d fractional_max_pool3d grid_sampler "
         "grid_sampler_2d grid_sampler_3d inverse linalg_cholesky linalg_cholesky_ex linalg_cond "
         "linalg_eigh linalg_eigvalsh linalg_inv linalg_inv_ex linalg_lstsq linalg_matrix_rank "
         "linalg_qr linalg_solve linalg_svd linalg_svdvals linalg_tensorinv linalg_tensorsolve "
         "lu_solve "
         "max_pool3d max_unpool2d max_unpool3d nanquantile pinverse polar qr quantile "
         "reflection_pad1d "
         "reflection_pad2d replication_pad1d replication_pad2d replication_pad3d stft svd trace "
         "triangular_solve view_as_complex ",
     .widest = " index_copy "},
    {.narrow = " gru rnn_relu rnn_tanh ",
     .float32 = " _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_nearest_exact1d "
                "_upsample_nearest_exact2d _upsample_nearest_exact3d linalg_matrix_norm "
                "linalg_vector_norm "
                "norm rms_norm softmax upsample_bicubic2d upsample_bilinear2d upsample_linear1d "
                "upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_trilinear3d ",
     .widest = " addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add "
               "tensordot vdot "},
}};

bool is_listed(std::string_view Policies::* policy, AutocastList list, std::string_view name) {
  const auto has = [&, word = fmt::format(" {} ", name)](const Policies& policies) {
    return (policies.*policy).find(word) != std::string_view::npos;
  };
  return has(in_all_lists) || has(in_one_list[static_cast<size_t>(list)]) ||
         (list != AutocastList::cpu && has(in_scripts_and_on_cuda)) ||
         (list != AutocastList::script && has(in_eager_lists));
}

bool holds_tensors(const Var* var) {
  return var->type->is_subtype_of(*Type::optional(Type::tensor())) ||
         var->type->is_subtype_of(*Type::list(Type::tensor()));
}

struct Region {
  AutocastList list;
  /// The tuple that `relight::autocast_dtypes` gives.
  Var* dtypes;
};

void replace_mark(Node* mark, const Region& region) {
  const std::string& name = mark->input(0)->constant()->as_string();
  const Vars operands = mark->inputs().subspan(1);
  Emitter emit{Builder(mark)};
  const auto converted = [&](Var* operand) {
    if (is_listed(&Policies::narrow, region.list, name))
      return emit.call("relight::autocast", {operand, region.dtypes, emit.constant(true)});
    if (is_listed(&Policies::float32, region.list, name))
      return emit.call("relight::autocast", {operand, region.dtypes, emit.constant(false)});
    if (!is_listed(&Policies::widest, region.list, name)) return operand;
    for (Var* other : operands) {
      if (Var* wider = emit.try_call("relight::widen_for", {{operand, other}})) operand = wider;
    }
    return operand;
  };
  for (Var* output : mark->outputs())
    output->replace_uses_with(emit.cast(converted(operands[output->index()]), output->type));
}

void apply_in(const Block* block, std::vector<Region> regions) {
  for (Node* node : block->nodes()) {
    for (const Block* nested : node->blocks()) apply_in(nested, regions);
    const std::string_view name = node->name();
    if (name == "relight::enter_autocast") {
      Emitter emit{Builder(node)};
      Var* outer = regions.empty() ? emit.constant(Value::tuple({-1, -1})) : regions.back().dtypes;
      regions.push_back({static_cast<AutocastList>(node->input(0)->constant()->as_int()),
                         emit.call("relight::autocast_dtypes",
                                   {outer, node->input(1), node->input(2), node->input(3)})});
    } else if (name == "relight::exit_autocast") {
      regions.pop_back();
    } else if (name == "relight::autocast_operands") {
      replace_mark(node, regions.back());
    } else if (name == "relight::current_autocast" && !regions.empty()) {
      node->output()->replace_uses_with(regions.back().dtypes);
    } else {
      continue;
    }
    node->erase();
  }
}

Node* add_mark(Emitter& emit, std::string_view name, Vars inputs) {
  return emit.builder.call(Registry::builtin().get(name), inputs);
}

}  // namespace

void enter_autocast(Emitter& emit, AutocastList list, Var* device, Var* dtype, Var* is_enabled) {
  add_mark(emit, "relight::enter_autocast",
           {emit.constant(static_cast<int64_t>(list)), device, dtype, is_enabled});
}

void exit_autocast(Emitter& emit) { add_mark(emit, "relight::exit_autocast", {}); }

void mark_autocast_operands(Emitter& emit, const Operator& op, std::span<Var*> operands) {
  const auto is_tensor = [](const Var* var) {
    return holds_tensors(var) && !var->type->is(Type::Kind::none);
  };
  const std::string& name = op.schema.name;
  // Only `einsum` and its like compute with the tensors of a list. `add` joins two.
  const bool gives_list =
      !op.schema.results.empty() && op.schema.results[0].type->is(Type::Kind::list);
  if (op.writes() || gives_list || std::ranges::none_of(operands, is_tensor)) return;
  std::vector<Var*> inputs = {emit.constant(name.substr(name.rfind(':') + 1))};
  std::ranges::copy_if(operands, std::back_inserter(inputs), is_tensor);
  Node* mark = add_mark(emit, "relight::autocast_operands", inputs);
  for (Var*& operand : operands) {
    if (is_tensor(operand)) operand = mark->add_output(operand->type);
  }
}

void apply_autocast(Graph& graph) { apply_in(graph.body(), {}); }

}  // namespace relight::frontend

#include "tests/libtorch/show.h"

using namespace torch::indexing;

namespace {

torch::Tensor grid() { return torch::arange(24, torch::kFloat).view({2, 3, 4}); }

void show_dtypes_and_devices() {
  for (const torch::Dtype dtype :
       {torch::kUInt8, torch::kInt8, torch::kInt16, torch::kInt32, torch::kInt64, torch::kFloat16,
        torch::kFloat32, torch::kFloat64, torch::kBool, torch::kBFloat16, torch::kComplexFloat,
        torch::kComplexDouble}) {
    const torch::Tensor one = torch::ones({2}, dtype);
    SHOW(c10::str(one.dtype(), one.scalar_type(), c10::toString(dtype), one.element_size(),
                  one.nbytes(), one.itemsize(), c10::elementSize(dtype), one.dtype() == dtype,
                  one.dtype() != grid().dtype()));
  }
  SHOW(c10::str(torch::kU8, torch::kI8, torch::kI16, torch::kI32, torch::kI64, torch::kF16,
                torch::kF32, torch::kF64));
  SHOW(c10::typeMetaToScalarType(grid().dtype()) == c10::CppTypeToScalarType<float>::value);
  for (const float number :
       {0.f, -0.1f, 1.00049f, 65519.f, 65520.f, 3e-8f, 6.1e-5f, 3.4e38f, 1e-40f, INFINITY}) {
    SHOW(c10::str(at::Half(number).x, " ", float(at::Half(number)), " ", at::BFloat16(number).x,
                  " ", float(at::BFloat16(number))));
  }
  SHOW(torch::Device("cuda:1"));
  SHOW(torch::Device("cuda:x"));
  SHOW(c10::str(torch::Device(torch::kCUDA, 2).str(), torch::Device("cpu").has_index(),
                torch::kMPS));
  SHOW(c10::str(grid().device(), grid().device() == torch::kCPU, grid().device().type(),
                grid().is_cpu(), grid().is_cuda(), grid().device().is_cuda(),
                grid().layout() == torch::kStrided));
  const c10::DeviceGuard guard(torch::kCPU);
  const c10::OptionalDeviceGuard no_guard;
}

void show_factories() {
  const auto options = torch::TensorOptions()
                           .dtype(torch::kDouble)
                           .device(torch::kCPU)
                           .layout(torch::kStrided)
                           .pinned_memory(false);
  SHOW(c10::str(options.dtype(), options.device(), options.requires_grad(),
                torch::TensorOptions().dtype()));
  SHOW(torch::zeros({2}, options));
  SHOW(torch::ones(3, torch::dtype(torch::kInt).device("cpu")));
  SHOW(torch::full({1}, 7, torch::device(torch::kCPU)));
  SHOW(torch::ones({1}, torch::requires_grad()).requires_grad());
  SHOW(torch::ones({1}, torch::requires_grad().dtype(torch::kLong)));
  SHOW(torch::zeros_like(grid(), grid().options().dtype(torch::kByte)));
  SHOW(torch::empty({1, 2, 3, 4},
                    torch::TensorOptions().memory_format(torch::MemoryFormat::ChannelsLast))
           .strides()
           .vec());
  SHOW(torch::tensor(2));
  SHOW(torch::tensor(0.1, options));
  SHOW(torch::tensor({1.5, 2.5}));
  SHOW(torch::tensor({{1, 2}, {3, 4}}));
  SHOW(torch::tensor({{1, 2}, {3}}));
  SHOW(torch::tensor({true, false}));
  SHOW(torch::tensor({}));
  SHOW(torch::tensor({7}, torch::kFloat));
  SHOW(torch::tensor(std::vector<double>{1, 2}));
  SHOW(torch::tensor(std::vector<int>{1, 2}));
  SHOW(torch::tensor(std::vector<int16_t>{1, 2}));
  SHOW(torch::tensor(std::vector<uint8_t>{}));
  SHOW(torch::tensor(grid().sizes()));
  torch::manual_seed(3);
  SHOW(torch::rand({3}));
  SHOW(torch::randint(0, 9, {4}));
}

void show_borrowed_memory() {
  std::array<float, 6> numbers = {1, 2, 3, 4, 5, 6};
  const torch::Tensor view = torch::from_blob(numbers.data(), {2, 3});
  const torch::Tensor copy = view.clone();
  view[1].mul_(10);
  SHOW(std::make_tuple(numbers[4], view, copy));
  SHOW(torch::from_blob(numbers.data(), {3, 2}, {1, 3}));
  SHOW(torch::from_blob(numbers.data(), {4}, torch::kByte));
  int deletions = 0;
  const auto count = [&](void* data) { deletions += data == numbers.data() ? 1 : 100; };
  torch::Tensor kept = torch::from_blob(numbers.data(), {6}, count).slice(0, 2);
  SHOW(torch::from_blob(numbers.data(), {2}, {2}, count, torch::kFloat));
  SHOW(deletions);
  kept.reset();
  SHOW(std::make_tuple(deletions, kept.defined(), kept.numel(), kept.sizes().vec()));
}

void show_layouts_and_elements() {
  const torch::Tensor x = grid();
  SHOW(c10::str(x.sizes(), x.strides(), x.dim(), x.ndimension(), x.numel(), x.size(-1), x.stride(0),
                torch::size(x, 1), torch::numel(x)));
  SHOW(x.size(3));
  SHOW(c10::str(x.sizes().slice(1), x.sizes().slice(0, 1), x.sizes().front(), x.sizes().back(),
                x.sizes().at(1), x.sizes().empty(), x.sizes() == c10::IntArrayRef{2, 3, 4},
                x.sizes().equals({2}), x.sizes() != x.strides()));
  SHOW(std::make_tuple(x.contiguous().is_same(x), x.to(torch::kFloat).is_same(x),
                       x.cpu().is_same(x), x.view({2, 3, 4}).is_same(x),
                       x.to(torch::kFloat, false, true).data_ptr() == x.data_ptr()));
  SHOW(x.transpose(0, 2).contiguous().strides().vec());
  SHOW(x.unsqueeze(0).contiguous(torch::MemoryFormat::ChannelsLast).strides().vec());
  SHOW(x.unsqueeze(0).to(torch::MemoryFormat::ChannelsLast).strides().vec());
  SHOW(x.to(torch::kCPU, torch::kInt).to(x[0].to(torch::kHalf)).to(torch::Device("cpu")));
  SHOW(x.toType(torch::kLong).to(x.dtype()).to(x.device(), x.gt(1).dtype()));
  SHOW(c10::str(x.data_ptr<float>()[5], *x[1].const_data_ptr<float>(), *x.mutable_data_ptr<float>(),
                x.const_data_ptr() == x.mutable_data_ptr()));
  SHOW(x.data_ptr<double>());
  SHOW(float(x.to(torch::kHalf).data_ptr<at::Half>()[23]));
  const torch::Tensor turned = x.permute({2, 0, 1});
  auto elements = turned.accessor<float, 3>();
  elements[3][1][0] = -1;
  SHOW(std::make_tuple(x[1][0], elements.size(0), elements[1].stride(0), *elements[2].data(),
                       elements.sizes().vec()));
  SHOW(x.accessor<float, 2>().size(0));
  SHOW(c10::str(x[0][1][1].item<int>(), x.mean().item<double>(), x.sum().item().toFloat(),
                x.argmax().item().toLong()));
  SHOW(x.item());
  SHOW(torch::tensor(1e10).item<int>());
  SHOW(std::make_tuple(x.std(0), x.var(1), torch::std(x, 0), torch::var(x, 0),
                       torch::std_mean(x, 2), torch::var_mean(x, 2)));
}

void show_scalars() {
  for (const c10::Scalar& number :
       {c10::Scalar(true), c10::Scalar(-3), c10::Scalar(2.5f), c10::Scalar(300), c10::Scalar()}) {
    SHOW(c10::str(number.type(), number.isBoolean(), number.isIntegral(true),
                  number.isIntegral(false), number.isFloatingPoint(), number.toBool(),
                  number.toShort(), number.toInt(), number));
    SHOW(+number.toByte());
  }
}

void show_arithmetic() {
  const torch::Tensor a = torch::tensor({1.5, -2., 4.});
  const torch::Tensor n = torch::tensor({1, 2, 7});
  SHOW(std::vector{a + n, a - n, a * n, a / n, a % n, -a, n + 0.5, n - 1, n * 2, n / 2, n % 2});
  SHOW(std::vector{2 + a, 2 - a, 2 * a, 2 / a, 5 % a, 2.5 - n, 2.5 * n, 9 % n});
  SHOW(2 / n);
  SHOW(std::vector{(a < n), a <= 4, (1 < a), a > n, a >= n, 2 >= n, a == 4, a != n, 1 == n, 1 != n,
                   2 <= n, 2 > n});
  SHOW(std::vector{n & 3, n | n, 5 ^ n, ~n, (a > 0) & (n > 1)});
  torch::Tensor x = a.clone();
  const torch::Tensor same = x;
  x += n, x -= 1, x *= 2, x /= a, x[0] += 100;
  SHOW(same);
  torch::Tensor bits = n.clone();
  bits |= n * 8, bits &= n * 9 - 1, bits ^= n;
  SHOW(bits);
  SHOW(bits += a);
  SHOW(torch::ones({2}, torch::kHalf) + torch::tensor(1., torch::kDouble));
}

void show_indexing() {
  const torch::Tensor x = grid();
  const torch::Tensor rows = torch::tensor({1, 0});
  SHOW(std::vector{x[-1][2], x[torch::tensor(1)][0], x[0][c10::Scalar(1)]});
  SHOW(x[2]);
  SHOW(x[rows]);
  SHOW(x.index({0, Slice(1, None), Slice(None, None, 2)}));
  SHOW(x.index({Ellipsis, -1}));
  SHOW(x.index({"...", None, Slice(-2)}));
  SHOW(x.index({None, 1, true}));
  SHOW(x.index({false}));
  SHOW(x.index({rows, Slice(), rows}));
  SHOW(x.index({Slice(), rows, rows}));
  SHOW(x.index({0, Slice(), rows}));
  SHOW(x.index({x > 20}));
  SHOW(x.index({x.select(2, 0) > 10, Slice(0, 1)}));
  SHOW(x.index({Ellipsis, x[0] > 9}));
  SHOW(x.index({0, 0, 0, 0}));
  SHOW(std::make_tuple(x.index({torch::tensor(0)}).data_ptr() == x.data_ptr(),
                       x.index({Ellipsis}).is_same(x)));
  SHOW(x.index(std::vector<TensorIndex>{1, Slice(0, 1)}));

  torch::Tensor y = torch::zeros({2, 3});
  const torch::Tensor before = y;
  y[0] = torch::tensor({1, 2, 3});
  y[1][2] = 9.5;
  y.select(1, 0) = y.select(1, 2) - 1;
  SHOW(before);
  SHOW(y.index_put_({Slice(), 1}, -1));
  SHOW(y.index_put_({0}, torch::ones({1, 1, 3})));
  SHOW(y.index_put_({y > 2}, 0.5));
  SHOW(y.index_put_({rows, rows}, torch::tensor({7., 8.})));
  SHOW(y.index_put_({torch::tensor({0, 0})}, torch::ones({3}), true));
  y = y + 1;
  SHOW(before.is_same(y));
}

/// No sample fits these, since their arguments must agree with each other.
void show_particular_operators() {
  const torch::Tensor x = grid().sin();
  const torch::Tensor row = x[0][0];
  SHOW(
      std::vector{x.clamp(-0.5, 0.5), x.clamp({}, 0.25), torch::clip(x, row), x.clone().clamp_(0)});
  SHOW(std::vector{torch::layer_norm(x, {4}, row, {}), torch::rms_norm(x, 4), torch::glu(x),
                   x.unflatten(2, {2, -1})});
  SHOW(
      std::vector{torch::addmv(row.slice(0, 1), x[0], row), torch::addbmm(x[0], x.slice(2, 1), x)});
  SHOW(row.scatter(0, torch::tensor({1, 1}), row, "add"));
  SHOW(row.index_reduce(0, torch::tensor({1, 1, 0, 3}), row, "prod"));
  SHOW(torch::scaled_dot_product_attention(x, x, x));
  SHOW(torch::stft(x.flatten(), 8, 4, 8, torch::hann_window(8), false, true, true));
  SHOW(torch::view_as_complex(x.view({-1, 2})));
  SHOW(std::vector{x.sum({0, 2}), x.sum(1, true), x.sum(torch::kDouble), x.mean({-1}), x.squeeze(0),
                   x.norm(2, 1)});
  SHOW(std::vector{torch::conv1d(x, x.slice(2, 2), {}, 2, 1), torch::max_pool2d(x, 2),
                   torch::pow(2, x)});
  SHOW(x.split({1, 3}, 2));

  const torch::Tensor square = x[0].mm(x[0].t()) + torch::eye(3);
  for (const auto& factors : {torch::svd(square), square.svd(), torch::linalg_svd(square)})
    SHOW(std::vector{std::get<0>(factors).abs().select(1, 0), std::get<1>(factors)});
  SHOW(std::get<0>(torch::linalg_eigh(square)));
  SHOW(std::make_tuple(torch::linalg_cholesky_ex(square), torch::linalg_matrix_norm(square),
                       torch::linalg_matrix_norm(square, 1)));
  SHOW(std::get<0>(torch::embedding_bag(square, torch::tensor({2, 0, 1}), torch::tensor({0, 1}))));
  const torch::Tensor state = x[0].slice(1, 0, 1).unsqueeze(0);
  SHOW(torch::lstm(x, {state, state}, {x.view({6, 4}).slice(0, 2), row.view({4, 1})}, false, 1, 0,
                   false, false, false));
  const torch::Tensor zeros = torch::zeros({2}, torch::kInt);
  SHOW(std::vector{
      torch::fake_quantize_per_tensor_affine(x, 0.1, 0, -5, 5),
      torch::fake_quantize_per_tensor_affine(x, torch::tensor(0.1), zeros[0], -5, 5),
      torch::fake_quantize_per_channel_affine(x, torch::tensor({0.1, 0.2}), zeros, 0, -5, 5)});
  SHOW(torch::sort(row, 0, 1));
}

void show_printing() {
  const torch::Tensor x = grid();
  for (const torch::Tensor& tensor :
       {torch::Tensor(), torch::tensor(3), torch::tensor(0.1), torch::tensor({0.5, 1e-3}),
        torch::tensor({2e-3, 1e-3}), torch::tensor({NAN, 1.5f, -INFINITY}),
        torch::tensor({123456789, 2}), torch::tensor({1e10, 2.}),
        torch::tensor({1e-120, 1.}, torch::kDouble), torch::zeros({0, 2}), x, x[0].gt(4),
        x[0] * 1e5 + 0.5, (x + 1) / 1e4, (x[0] + 1.5) * 5e5, -x.slice(1, 0, 1) / 7,
        torch::arange(60).view({2, 30}), (x.view({2, 1, 1, 12}) + 1) / 1e4,
        torch::complex(x[0][0], x[0][1])})
    std::cout << tensor << "\n";
}

void show_helpers_of_nn() {
  namespace functional = torch::nn::functional;
  namespace rnn = torch::nn::utils::rnn;
  const torch::Tensor x = grid() / 9;
  SHOW(functional::pad(x, functional::PadFuncOptions({1, 2}).mode(torch::kConstant).value(3)));
  SHOW(functional::pad(x, functional::PadFuncOptions({1, 2}).mode(torch::kReflect)));
  SHOW(functional::pad(x, functional::PadFuncOptions({1, 2}).mode(torch::kReplicate)));
  SHOW(functional::pad(x, functional::PadFuncOptions({1, 2}).mode(torch::kCircular)));
  SHOW(functional::softmax(x, functional::SoftmaxFuncOptions(1).dtype(torch::kDouble)));
  SHOW(functional::log_softmax(x, functional::LogSoftmaxFuncOptions(2)));
  SHOW(functional::normalize(x, functional::NormalizeFuncOptions().p(1).dim(2).eps(2)));
  SHOW(functional::cosine_similarity(x, x + 1,
                                     functional::CosineSimilarityFuncOptions().dim(0).eps(1e-6)));
  SHOW(functional::one_hot(torch::tensor({0, 2})));
  SHOW(rnn::pad_sequence({x[0], x[1].slice(0, 1)}, true, -1));
  const rnn::PackedSequence packed =
      rnn::pack_padded_sequence(x, torch::tensor({1, 3}), true, false);
  SHOW(std::vector{packed.data(), packed.batch_sizes(), packed.sorted_indices(),
                   packed.unsorted_indices()});
}

void show_switches() {
  at::init_num_threads();
  torch::set_num_threads(1);
  torch::set_num_interop_threads(1);
  SHOW(c10::str(torch::get_num_threads(), torch::get_num_interop_threads(), TORCH_VERSION_MAJOR,
                torch::hasMPS(), torch::mps::is_available(),
                torch::hasCUDA() == torch::cuda::is_available(),
                (torch::cuda::device_count() > 0) == torch::cuda::is_available()));
  SHOW(torch::set_num_threads(0));
  at::globalContext().setAllowTF32CuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  at::globalContext().setBenchmarkCuDNN(false);
  at::globalContext().setUserEnabledCuDNN(true);
  at::globalContext().setUserEnabledMkldnn(true);
  torch::jit::FusionStrategy strategy = {{torch::jit::FusionBehavior::STATIC, 1},
                                         {torch::jit::FusionBehavior::DYNAMIC, 9}};
  torch::jit::setFusionStrategy(strategy);
  torch::jit::setGraphExecutorOptimize(true);
  const torch::jit::GraphOptimizerEnabledGuard guard(false);
  torch::jit::getProfilingMode() = true;
  torch::jit::getExecutorMode() = true;
  try {
    TORCH_CHECK(grid().dim() == 2, "its rank is ", grid().dim());
  } catch (const c10::Error& error) {
    SHOW(c10::str(error.msg(), ", ", std::string(error.what_without_backtrace()).substr(0, 8)));
  }
}

}  // namespace

void show_tensors() {
  show_dtypes_and_devices();
  show_factories();
  show_borrowed_memory();
  show_layouts_and_elements();
  show_scalars();
  show_arithmetic();
  show_indexing();
  show_particular_operators();
  show_printing();
  show_helpers_of_nn();
  show_switches();
}

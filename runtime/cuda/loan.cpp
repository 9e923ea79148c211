#include "runtime/cuda/loan.h"

#include <utility>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/stream.h"

namespace relight::cuda {
namespace {

class Loan final : public Storage {
 public:
  Loan(Ref<Storage> original, Stream& borrower, Borrower kind)
      : Storage(Buffer::borrow({original->data(), original->size()}, &borrower)),
        original_(std::move(original)) {
    if (kind == Borrower::host) pledge_.emplace(borrower);
    if (original_->constancy().holds() || original_->constancy().is_read_only())
      constancy().make_read_only();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() override {
    try {
      settle();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The driver has failed for good, or is shutting down, so no work is left to wait for.
    }
  }

  const Ref<Storage>& original() const { return original_; }

 private:
  void settle() {
    Stream& borrower = *stream();
    const Stream& owner = *original_->stream();
    if (borrower.is_abandoned()) return;
    const Gpu& gpu = borrower.gpu();
    const Gpu::Current current(gpu);
    GraphHandle graph = gpu.capture_on(borrower.handle());
    if (graph == nullptr && !owner.is_abandoned()) graph = gpu.capture_on(owner.handle());
    if (graph != nullptr) {
      // No event may cross the bounds of a capture, so this is put off until the graph is gone.
      resources_kept_by(gpu, graph)
          .storages.emplace_back(make_ref<Loan>(original_, borrower, Borrower::module));
    } else if (owner.is_abandoned()) {
      gpu.driver().synchronize(borrower.handle());
    } else {
      gpu.order(borrower.handle(), owner.handle());
    }
  }

  Ref<Storage> original_;
  std::optional<Stream::Pledge> pledge_;
};

}  // namespace

Ref<Storage> lend(const Ref<Storage>& storage, Stream& borrower, Borrower kind) {
  const auto* loan = dynamic_cast<const Loan*>(storage.get());
  if (loan != nullptr && loan->original()->stream() == &borrower) return loan->original();
  return make_ref<Loan>(storage, borrower, kind);
}

}  // namespace relight::cuda

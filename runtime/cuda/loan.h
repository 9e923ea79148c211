#pragma once

#include "runtime/tensor.h"

namespace relight::cuda {

/// The host keeps its stream for as long as a loan to it lives, but a module's may go with the
/// module.
enum class Borrower : bool { module, host };

/// The same memory, for work on another stream of its GPU. The caller has made that stream wait for
/// the storage's own. The storage is released only once its own stream waits for that work in turn.
///
/// Lending a loan back gives the storage that it was made from.
Ref<Storage> lend(const Ref<Storage>& storage, Stream& borrower, Borrower kind);

}  // namespace relight::cuda

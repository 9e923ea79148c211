#include "runtime/buffer.h"

#include "runtime/cuda/stream.h"

namespace relight {

void Buffer::move_to(cuda::Stream* stream) {
  if (stream == stream_) return;
  if (stream != nullptr) move_to(nullptr);
  Buffer moved(size_, stream);
  if (stream != nullptr) {
    stream->upload(moved.data_, {data_, size_});
  } else {
    stream_->download({moved.data_, size_}, data_);
  }
  swap(moved);
}

std::byte* Buffer::allocate_on_gpu() const { return stream_->allocate(size_); }

void Buffer::free_on_gpu() const noexcept { stream_->free(data_, size_); }

}  // namespace relight

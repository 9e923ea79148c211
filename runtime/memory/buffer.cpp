#include "runtime/memory/buffer.h"

#include "runtime/cuda/stream.h"
#include "runtime/device.h"
#include "runtime/memory/memory_limit.h"

namespace relight {

// Having delegated, it is destroyed if the limit refuses it.
Buffer::Buffer(size_t size, cuda::Stream* stream) : Buffer() {
  size_ = size;
  stream_ = stream;
  data_ =
      stream == nullptr ? static_cast<std::byte*>(allocate_block(size)) : stream->allocate(size);
  if (MemoryLimit* limit = MemoryLimit::current(); limit != nullptr && size > 0) {
    limit->charge(size);
    limit_ = limit;
  }
}

Buffer Buffer::borrow(std::span<std::byte> bytes, cuda::Stream* stream) {
  Buffer buffer;
  buffer.size_ = bytes.size();
  buffer.stream_ = stream;
  buffer.data_ = bytes.data();
  buffer.is_borrowed_ = true;
  return buffer;
}

void Buffer::move_to(cuda::Stream* stream) {
  if (stream == stream_) return;
  Buffer moved(size_, stream);
  copy_bytes(moved.data_, stream, {data_, size_}, stream_);
  swap(moved);
}

void Buffer::release() noexcept {
  if (limit_ != nullptr) limit_->refund(size_);
  stream_ == nullptr ? free_block(data_, size_) : stream_->free(data_);
}

}  // namespace relight

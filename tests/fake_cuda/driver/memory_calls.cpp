#include <cstring>
#include <vector>

#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

void check_device_range(Context& context, Address address, size_t size, std::string_view role) {
  if (size == 0 || context.memory.find(address, size) != nullptr) return;
  fail(Status::invalid_value, "the {}, {} bytes at {:#x}, is out of bounds: {}", role, size,
       address, context.memory.describe(address));
}

/// All host memory is pageable, and a graph would keep its address and not its contents.
void check_host_side(Context& context, const void* pointer, size_t size, Handle stream) {
  require(size == 0 ||
              (pointer != nullptr && !context.memory.contains(reinterpret_cast<Address>(pointer))),
          Status::invalid_value, "{} is no host pointer", pointer);
  if (std::optional<Capture>& capture = context.stream(stream).capture) {
    capture->invalidate(Status::capture_unsupported, "a capture cannot use pageable host memory");
  }
}

}  // namespace

Status cuMemAlloc_v2(Address* address, size_t size) {
  return enter(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    Address& result = output(address);
    require(size > 0, Status::invalid_value, "an allocation cannot be empty");
    if (size > driver().settings->memory - context.allocated_bytes) {
      fail_quietly(Status::out_of_memory);
    }
    result = context.memory.allocate(size);
    context.allocated_bytes += size;
    ++driver().counters.allocations;
  });
}

Status cuMemFree_v2(Address address) {
  return enter(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    if (address == 0) return;
    context.drain();
    context.allocated_bytes -= context.memory.free(address);
    ++driver().counters.frees;
  });
}

Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, to, size, "destination");
    check_host_side(context, from, size, stream);
    if (size == 0) return;
    const auto* bytes = static_cast<const std::byte*>(from);
    context.submit(stream, [&context, to, staged = std::vector(bytes, bytes + size)] {
      std::memcpy(context.memory.bytes(to, staged.size(), "a copy's destination"), staged.data(),
                  staged.size());
    });
    ++driver().counters.host_to_device_copies;
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, from, size, "source");
    check_host_side(context, to, size, stream);
    if (size == 0) return;
    context.synchronize(stream);
    std::memcpy(to, context.memory.bytes(from, size, "a copy's source"), size);
    ++driver().counters.device_to_host_copies;
    ++driver().counters.synchronizations;
  });
}

}  // namespace fake_cuda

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

/// The driver stages a copy from pageable memory at once only up to this size.
constexpr size_t largest_staged_upload = size_t{64} << 10;

bool is_pinned(const void* pointer, size_t size) {
  const auto* start = static_cast<const std::byte*>(pointer);
  const auto below = driver().pinned.lower_bound(start);
  return below != driver().pinned.end() && start + size <= below->first + below->second.size();
}

/// A graph would keep the address of pageable memory, and not its contents.
void check_host_side(Context& context, const void* pointer, size_t size, Handle stream) {
  require(size == 0 ||
              (pointer != nullptr && !context.memory.contains(reinterpret_cast<Address>(pointer))),
          Status::invalid_value, "{} is no host pointer", pointer);
  std::optional<Capture>& capture = context.stream(stream).capture;
  if (capture && !is_pinned(pointer, size)) {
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

Status cuMemHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return enter(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    std::vector<std::byte> bytes(size, poison);
    std::byte* start = bytes.data();
    output(pointer) = start;
    driver().pinned.emplace(start, std::move(bytes));
  });
}

Status cuPointerGetAttribute(void* value, PointerAttribute attribute, Address address) {
  return enter(__func__, [&] {
    driver().check_initialized();
    require(attribute == PointerAttribute::device_ordinal, Status::not_supported,
            "the stand-in lacks the attribute {}", static_cast<int>(attribute));
    const std::optional<int> device = driver().find_device(
        [&](Context& each) { return each.memory.find(address, 1) != nullptr; });
    if (!device) fail_quietly(Status::invalid_value);
    output(static_cast<int*>(value)) = *device;
  });
}

Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, to, size, "destination");
    check_host_side(context, from, size, stream);
    if (size == 0) return;
    const auto* bytes = static_cast<const std::byte*>(from);
    std::vector<std::byte> staged;
    if (!is_pinned(from, size)) staged.assign(bytes, bytes + size);
    if (staged.size() > largest_staged_upload && !context.stream(stream).pending.empty())
      ++driver().counters.waits;
    context.submit(stream, [&context, to, bytes, size, staged = std::move(staged)] {
      std::memcpy(context.memory.bytes(to, size, "a copy's destination"),
                  staged.empty() ? bytes : staged.data(), size);
    });
    ++driver().counters.host_to_device_copies;
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, from, size, "source");
    check_host_side(context, to, size, stream);
    if (size == 0) return;
    context.submit(stream, [&context, to, from, size] {
      std::memcpy(to, context.memory.bytes(from, size, "a copy's source"), size);
    });
    ++driver().counters.device_to_host_copies;
    if (is_pinned(to, size)) return;
    context.synchronize(stream);
    ++driver().counters.synchronizations;
  });
}

Status cuMemcpyDtoDAsync_v2(Address to, Address from, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, to, size, "destination");
    check_device_range(context, from, size, "source");
    if (size == 0) return;
    require(to + size <= from || from + size <= to, Status::invalid_value, "the ranges overlap");
    context.submit(stream, [&memory = context.memory, to, from, size] {
      std::memcpy(memory.bytes(to, size, "a copy's destination"),
                  memory.bytes(from, size, "a copy's source"), size);
    });
  });
}

Status cuMemsetD8Async(Address to, unsigned char value, size_t size, Handle stream) {
  return enter(__func__, [&](Context& context) {
    check_device_range(context, to, size, "destination");
    if (size == 0) return;
    context.submit(stream, [&memory = context.memory, to, value, size] {
      std::memset(memory.bytes(to, size, "the range to fill"), value, size);
    });
  });
}

}  // namespace fake_cuda

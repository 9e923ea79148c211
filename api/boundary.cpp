#include "api/boundary.h"

#include <cstring>
#include <new>

#include <pthread.h>

#include "interpreter/interruption.h"

namespace relight::api {
namespace {

/// Unlike a `thread_local` string, it still works in the destructors of the host's statics.
pthread_key_t message_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, std::free);
    return made;
  }();
  return key;
}

constinit thread_local uint64_t failures = 0;

relight_status report(relight_status status, const char* message) noexcept {
  ++failures;
  void* earlier = pthread_getspecific(message_key());
  pthread_setspecific(message_key(), strdup(message));
  std::free(earlier);
  return status;
}

}  // namespace

relight_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const OutOfMemory& error) {
    return report(RELIGHT_OUT_OF_MEMORY, error.what());
  } catch (const Error& error) {
    return report(RELIGHT_FAILED, error.what());
  } catch (const Interrupted& interruption) {
    return report(RELIGHT_INTERRUPTED, interruption.what());
  } catch (const std::bad_alloc&) {
    return report(RELIGHT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(RELIGHT_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(RELIGHT_INTERNAL_ERROR, "an exception of an unknown type");
  }
}

uint64_t failure_count() { return failures; }

const Value& value_of(const relight_value* handle) {
  static const Value none;
  return handle != nullptr ? handle->value : none;
}

relight_value* handle_of(Value value) {
  return value.is_none() ? nullptr : make_ref<relight_value>(std::move(value)).detach();
}

Values values_of(relight_value* const* handles, size_t count) {
  check(handles != nullptr || count == 0, "an array of {} values is NULL", count);
  Values values;
  for (size_t index = 0; index < count; ++index) values.push_back(value_of(handles[index]));
  return values;
}

}  // namespace relight::api

using namespace relight::api;

const char* relight_version() { return RELIGHT_VERSION; }

const char* relight_last_error() {
  const void* message = pthread_getspecific(message_key());
  return message != nullptr ? static_cast<const char*>(message) : "";
}

relight_status relight_fail(const char* message) {
  return report(RELIGHT_FAILED, message != nullptr ? message : "");
}

/* relight's C interface, and the library's whole ABI. docs/embedding.md is its guide.
 *
 * A function that can fail returns a status, and then leaves its results untouched. Each value that
 * a function gives is the caller's to release. No function takes over a value that it is given. */

#ifndef RELIGHT_RELIGHT_H
#define RELIGHT_RELIGHT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RELIGHT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(readability-identifier-naming): this is C. */

/* The release, such as "0.1.0". */
RELIGHT_API const char* relight_version(void);

/* Errors. A later release may add statuses, kinds and dtypes. */

typedef int32_t relight_status;
enum {
  RELIGHT_OK = 0,
  RELIGHT_FAILED = 1, /* The script raised, or a file or an argument was refused. */
  RELIGHT_OUT_OF_MEMORY = 2,
  RELIGHT_INTERNAL_ERROR = 3, /* A fault of relight's own. */
  RELIGHT_INTERRUPTED = 4     /* The call was cancelled, or passed its time limit. */
};

/* The message of this thread's latest failure, with the script's call stack. Valid until the next.
 */
RELIGHT_API const char* relight_last_error(void);

/* Each thread has a generator of random numbers, for the calls that it makes to any module. This
 * seeds the calling thread's, which then gives what PyTorch's does after torch.manual_seed. */
RELIGHT_API void relight_manual_seed(uint64_t seed);

/* Values: what a script takes and returns. NULL is None. Any thread may use a value. */

typedef struct relight_value relight_value;

typedef int32_t relight_kind;
enum {
  RELIGHT_KIND_NONE = 0,
  RELIGHT_KIND_BOOL = 1,
  RELIGHT_KIND_INT = 2,
  RELIGHT_KIND_FLOAT = 3,
  RELIGHT_KIND_STRING = 4, /* A script's device is the string "cpu" or "cuda". */
  RELIGHT_KIND_TENSOR = 5,
  RELIGHT_KIND_TUPLE = 6,
  RELIGHT_KIND_LIST = 7,
  RELIGHT_KIND_DICT = 8,
  RELIGHT_KIND_OBJECT = 9 /* An instance of a script's class, which can only be passed back. */
};

RELIGHT_API relight_kind relight_kind_of(const relight_value* value);
/* Returns its argument, which then needs one more release. */
RELIGHT_API relight_value* relight_retain(relight_value* value);
RELIGHT_API void relight_release(relight_value* value);

RELIGHT_API relight_status relight_make_bool(bool flag, relight_value** value);
RELIGHT_API relight_status relight_make_int(int64_t number, relight_value** value);
RELIGHT_API relight_status relight_make_float(double number, relight_value** value);
RELIGHT_API relight_status relight_make_string(const char* text, size_t size,
                                               relight_value** value);
RELIGHT_API relight_status relight_make_tuple(relight_value* const* items, size_t count,
                                              relight_value** value);
RELIGHT_API relight_status relight_make_list(relight_value* const* items, size_t count,
                                             relight_value** value);
RELIGHT_API relight_status relight_make_dict(relight_value* const* keys,
                                             relight_value* const* items, size_t count,
                                             relight_value** value);

RELIGHT_API relight_status relight_get_bool(const relight_value* value, bool* flag);
RELIGHT_API relight_status relight_get_int(const relight_value* value, int64_t* number);
/* Also converts an int or a bool. */
RELIGHT_API relight_status relight_get_float(const relight_value* value, double* number);
/* The text is followed by a zero, and lives as long as the value. */
RELIGHT_API relight_status relight_get_string(const relight_value* value, const char** text,
                                              size_t* size);
/* The number of items in a tuple, a list or a dict. A dict keeps the order of insertion. */
RELIGHT_API relight_status relight_get_size(const relight_value* value, size_t* count);
RELIGHT_API relight_status relight_get_item(const relight_value* value, size_t index,
                                            relight_value** item);
RELIGHT_API relight_status relight_get_key(const relight_value* dict, size_t index,
                                           relight_value** key);

/* Tensors. */

typedef int32_t relight_dtype; /* PyTorch's numbers, so an int can stand for a script's dtype. */
enum {
  RELIGHT_UINT8 = 0,
  RELIGHT_INT8 = 1,
  RELIGHT_INT16 = 2,
  RELIGHT_INT32 = 3,
  RELIGHT_INT64 = 4,
  RELIGHT_FLOAT16 = 5,
  RELIGHT_FLOAT32 = 6,
  RELIGHT_FLOAT64 = 7,
  RELIGHT_COMPLEX64 = 9,
  RELIGHT_COMPLEX128 = 10,
  RELIGHT_BOOL = 11,
  RELIGHT_BFLOAT16 = 15,
  RELIGHT_UINT16 = 27,
  RELIGHT_UINT32 = 28,
  RELIGHT_UINT64 = 29
};

typedef int32_t relight_device;
enum { RELIGHT_CPU = 0, RELIGHT_CUDA = 1 };

/* In a description that relight gives: the host must not write it, as with a model's weights.
 * In one that the host gives: a script that tries to write it fails. */
enum { RELIGHT_READ_ONLY = 1 };

/* Describes a tensor's memory. */
typedef struct relight_tensor {
  void* data; /* The first element. */
  relight_dtype dtype;
  int32_t rank;
  const int64_t* sizes;
  const int64_t* strides; /* These count elements and are never negative. NULL is row-major. */
  uint32_t flags;
  relight_device device;
  void*
      cuda_stream; /* The CUstream that orders its reads and writes. It must outlive a wrapping. */
} relight_tensor;

/* A row-major tensor on the CPU, with undefined elements. */
RELIGHT_API relight_status relight_make_tensor(relight_dtype dtype, int32_t rank,
                                               const int64_t* sizes, relight_value** tensor);
/* Makes no copy. The memory must stay until the tensor and all its views are gone, those in a
 * result or in a module's state too. Then `release`, unless NULL, gets `context`, on any thread.
 * After a failure it is not called. */
RELIGHT_API relight_status relight_wrap(const relight_tensor* memory, void (*release)(void*),
                                        void* context, relight_value** tensor);
/* The pointers live as long as the value, unless a script reshapes the tensor in place. Even then,
 * the elements that the value had when it was given stay where they are. */
RELIGHT_API relight_status relight_get_tensor(const relight_value* tensor, relight_tensor* memory);
/* Marks a tensor of floats as one whose gradient a script or `relight_call_with_gradients` may
 * take. No call is using the tensor. */
RELIGHT_API relight_status relight_set_requires_grad(relight_value* tensor, int requires_grad);
/* A writable, row-major copy on the CPU. Waits for the GPU, if that has the tensor. */
RELIGHT_API relight_status relight_copy_to_cpu(const relight_value* tensor, relight_value** copy);

struct DLManagedTensor;
/* Takes `managed` over, unless it fails. `cuda_stream` is as in a `relight_tensor`. */
RELIGHT_API relight_status relight_from_dlpack(struct DLManagedTensor* managed, void* cuda_stream,
                                               relight_value** tensor);
/* The caller runs its deleter. This form cannot say read-only, so such a tensor is copied. */
RELIGHT_API relight_status relight_to_dlpack(const relight_value* tensor,
                                             struct DLManagedTensor** managed);

/* These use DLPack 1, which keeps a tensor read-only in both directions and copies nothing. */
struct DLManagedTensorVersioned;
RELIGHT_API relight_status relight_from_dlpack_versioned(struct DLManagedTensorVersioned* managed,
                                                         void* cuda_stream, relight_value** tensor);
RELIGHT_API relight_status relight_to_dlpack_versioned(const relight_value* tensor,
                                                       struct DLManagedTensorVersioned** managed);

/* GPUs. */

/* Gives 0 where there is no driver. */
RELIGHT_API int32_t relight_gpu_count(void);

/* Modules keep the memory that their calls have freed, until they are unloaded. This gives it back
 * now, and waits for the modules' streams. */
RELIGHT_API void relight_trim_gpu_memory(void);

/* Any thread may call these functions, with the device's primary context current. */
typedef struct relight_gpu_allocator {
  /* Gives NULL, or memory that is aligned to 256 bytes and ready for work on the stream. */
  void* (*allocate)(void* context, size_t bytes, int device, void* cuda_stream);
  /* No work uses the memory any more. */
  void (*free)(void* context, void* memory, size_t bytes, int device);
  void* context;
} relight_gpu_allocator;

/* All modules take their memory from it from now on, in large pieces. NULL stands for the driver.
 */
RELIGHT_API relight_status relight_set_gpu_allocator(const relight_gpu_allocator* allocator);

/* Operators of the host's. */

typedef struct relight_operator {
  /* The signature in PyTorch's notation: "audio::gate(Tensor x, float floor=0.1) -> Tensor". */
  const char* schema;
  /* Runs on each thread that calls the module, with every argument. Several results are a tuple.
   * relight takes the result over. */
  relight_status (*run)(void* context, relight_value* const* arguments, size_t count,
                        relight_value** result);
  /* Must outlive the module and its clones. */
  void* context;
} relight_operator;

/* Sets the message, and gives the status for an operator to return unless it has a better one. */
RELIGHT_API relight_status relight_fail(const char* message);

/* Modules. Many threads may use one at once. Calls of methods that write state take turns. */

typedef struct relight_module relight_module;

typedef int32_t relight_jit;
enum {
  RELIGHT_JIT_BACKGROUND = 0, /* Another thread compiles, and no call waits for it. */
  RELIGHT_JIT_BLOCKING = 1,   /* The calling thread compiles. */
  RELIGHT_JIT_OFF = 2
};

enum {
  RELIGHT_TENSOR_CORES = 1, /* relight's own kernels use them for 16-bit floats. */
  /* A call does not wait to learn of a bad index. A later one that does wait fails for it. */
  RELIGHT_DEFER_INDEX_ERRORS = 2
};

/* Zero is each field's default, and later releases add fields only at the end. */
typedef struct relight_options {
  size_t size; /* sizeof(relight_options) */
  relight_jit jit;
  int32_t threads;      /* The threads of one kernel, with the caller. 0 is one per core. */
  int32_t copy_weights; /* Unless 0, no weight stays in the file's pages. */
  relight_device device;
  void* cuda_stream;        /* A CUstream of the GPU. NULL is its default stream. */
  const char* cache_folder; /* The kernel cache's folder. NULL is the usual one, and "" none. */
  size_t memory_limit;      /* The most bytes for the tensors of the module and its clones. */
  const relight_operator* operators;
  size_t operator_count;
  double time_limit;   /* The most seconds for each call, and for the scripts that loading runs. */
  int32_t cuda_device; /* The GPU's number. */
  uint32_t cuda_flags;
  const char* precompiled; /* A pack that `relight compile` has made for this model, or NULL. */
} relight_options;

/* An archive of torch.jit.save or torch.export.save, or TorchScript source. `options` may be NULL.
 * The module needs neither the bytes nor the options afterwards. */
RELIGHT_API relight_status relight_load(const char* path, const relight_options* options,
                                        relight_module** module);
RELIGHT_API relight_status relight_load_memory(const void* bytes, size_t size,
                                               const relight_options* options,
                                               relight_module** module);
/* Shares the weights, the compiled code and the options, and copies the state. */
RELIGHT_API relight_status relight_clone(const relight_module* module, relight_module** clone);
enum { RELIGHT_SAME_DTYPE = -1 };
/* A module that shares nothing with this one, and has options of its own. Its parameters and
 * buffers of floats are converted to `dtype`, unless that is RELIGHT_SAME_DTYPE. */
RELIGHT_API relight_status relight_copy(const relight_module* module,
                                        const relight_options* options, relight_dtype dtype,
                                        relight_module** copy);
/* No other thread is using the module. Its clones and its results live on. */
RELIGHT_API void relight_unload(relight_module* module);

/* A NULL `method` is `forward`, between the module's hooks if it has any. A submodule's has a name
 * such as "encoder.forward". Arguments that are left out get their defaults. `result` may be NULL.
 */
RELIGHT_API relight_status relight_call(relight_module* module, const char* method,
                                        relight_value* const* arguments, size_t count,
                                        relight_value** result);
/* Does the same for a caller whose work goes to another CUstream than the module's. The results are
 * ordered by that one, and if the host is capturing it, the call joins the graph. */
RELIGHT_API relight_status relight_call_on_stream(relight_module* module, const char* method,
                                                  relight_value* const* arguments, size_t count,
                                                  void* cuda_stream, relight_value** result);
/* Calls a method, and differentiates the weighted sum of its result in the same code. `weights` has
 * the form of the result, with a tensor or a number for each tensor that counts. It may be NULL for
 * a result that is one number. `gradients` is a list with a row-major tensor for each marked one
 * among the arguments, in their order. `cuda_stream` points to the caller's CUstream, or is NULL
 * for the module's. `result` may be NULL. */
RELIGHT_API relight_status relight_call_with_gradients(relight_module* module, const char* method,
                                                       relight_value* const* arguments,
                                                       size_t count, const relight_value* weights,
                                                       void* const* cuda_stream,
                                                       relight_value** result,
                                                       relight_value** gradients);

/* A call whose gradients can be asked for later, when its result has decided the weights. */
typedef struct relight_pullback relight_pullback;
/* Calls a method, and keeps copies of its arguments and of the module's state. */
RELIGHT_API relight_status relight_call_with_pullback(relight_module* module, const char* method,
                                                      relight_value* const* arguments, size_t count,
                                                      void* const* cuda_stream,
                                                      relight_value** result,
                                                      relight_pullback** pullback);
/* Gives what `relight_call_with_gradients` would have, by making that call on the copies. It may be
 * used any number of times, and after the module is gone. */
RELIGHT_API relight_status relight_pull_back(const relight_pullback* pullback,
                                             const relight_value* weights, void* const* cuda_stream,
                                             relight_value** gradients);
RELIGHT_API void relight_free_pullback(relight_pullback* pullback);

/* Waits for the module's work on a GPU, and fails for a bad index whose error was deferred. */
RELIGHT_API relight_status relight_synchronize(relight_module* module);
/* Writes each tensor and number of the result, in order, to a tensor of the same dtype and sizes. A
 * number takes any tensor of one element that can hold it, and a None leaves its output alone. A
 * NULL output drops its result. An output that does not fit shows only after the method has run. */
RELIGHT_API relight_status relight_call_into(relight_module* module, const char* method,
                                             relight_value* const* arguments, size_t count,
                                             relight_value* const* outputs, size_t output_count);
/* Writes what another function has given for this module, as `relight_call_into` would. */
RELIGHT_API relight_status relight_write_outputs(relight_module* module,
                                                 const relight_value* result,
                                                 relight_value* const* outputs, size_t count);
/* Returns once calls like this one run compiled code, and this thread has the memory for them.
 * It runs the method several times, on copies of the state and of the arguments. That code is never
 * freed for room. It keeps the latest 16 such copies, whose calls stay warm even if a later one
 * changes their code. It compiles nothing while that is forbidden. */
RELIGHT_API relight_status relight_warm_up(relight_module* module, const char* method,
                                           relight_value* const* arguments, size_t count);
/* Applies to the module and its clones. Forbidding waits for the compilations that have begun. */
RELIGHT_API relight_status relight_allow_compilation(relight_module* module, bool allowed);
/* Ends the module's calls that are under way soon, between two operators, with RELIGHT_INTERRUPTED.
 * Later calls and those of clones go on. Any thread, or a signal handler, may call it. */
RELIGHT_API relight_status relight_cancel(relight_module* module);
/* This thread's later calls run `may_go_on` about ten times a second, between two operators, and
 * end with RELIGHT_INTERRUPTED if it gives false. NULL is no check. */
RELIGHT_API void relight_set_thread_check(bool (*may_go_on)(void* context), void* context);
/* Replaces `time_limit` for the module's later calls and later clones. 0 means no limit. */
RELIGHT_API relight_status relight_set_time_limit(relight_module* module, double seconds);

/* Ends training mode for good, in the module and its submodules. Later clones and saved state have
 * that too. It is as safe as setting an attribute, and does nothing to a model in eval mode. */
RELIGHT_API relight_status relight_eval(relight_module* module);

/* Takes a name such as "encoder.0.weight". Copies lists and dicts, but no tensor. */
RELIGHT_API relight_status relight_get_attribute(const relight_module* module, const char* name,
                                                 relight_value** value);
/* Copies the value. Safe during any call, which goes on with the old value, and which this may
 * wait for. Clones keep theirs. A weight takes only its own sizes, and keeps its dtype. Its other
 * names follow: tied weights, views of it, and containers that hold it. */
RELIGHT_API relight_status relight_set_attribute(relight_module* module, const char* name,
                                                 const relight_value* value);
/* Does that for each entry of a dict by name. A call sees all or none. */
RELIGHT_API relight_status relight_set_attributes(relight_module* module,
                                                  const relight_value* dict);
/* A string with the bytes that torch.save would write for a dict of the attributes that were set,
 * or that a method may write. */
RELIGHT_API relight_status relight_save_state(const relight_module* module, relight_value** bytes);
/* Sets each attribute in such a dict, or in a state dict of PyTorch's. A call sees all or none. */
RELIGHT_API relight_status relight_load_state(relight_module* module, const void* bytes,
                                              size_t size);

/* A list of the methods' names. */
RELIGHT_API relight_status relight_methods(const relight_module* module, relight_value** names);
/* A list with the tuple (name, type) or (name, type, default) for each of a method's parameters. */
RELIGHT_API relight_status relight_parameters(const relight_module* module, const char* method,
                                              relight_value** parameters);
/* Tells where a method's result has named tuples. It is None if there are none. Otherwise a tuple
 * has (class name or None, [field names], [the same for each item]), and a list or a dict has a
 * list with one such entry for its items. */
RELIGHT_API relight_status relight_named_tuples(const relight_module* module, const char* method,
                                                relight_value** form);
/* A dict that says of each name, such as "encoder.0.weight", whether it is a "parameter", a
 * "buffer", another "attribute", a "module" or a "method". */
RELIGHT_API relight_status relight_members(const relight_module* module, relight_value** dict);
/* A dict of every attribute, by name. */
RELIGHT_API relight_status relight_attributes(const relight_module* module, relight_value** dict);
/* A dict of the contents of torch.jit.save's `_extra_files`, by name. */
RELIGHT_API relight_status relight_extra_files(const relight_module* module, relight_value** dict);
/* A dict of the counts "compilations", "failed_compilations", "interpreted_calls" and "bailouts",
 * the float "compile_seconds", and "versions". That is a list with a dict for each optimized
 * version and the latest that were freed: "method", "number", "resume_point", "class", "calls",
 * "compile_seconds", "why_built" and "why_freed". A later release may add keys. */
RELIGHT_API relight_status relight_statistics(const relight_module* module, relight_value** dict);

/* Eager work: a host's own arithmetic, between its calls of modules. As in PyTorch, it is recorded
 * where a tensor requires a gradient, for the operators "aten::grad" and "aten::backward". The
 * operator "aten::set_grad_enabled" stops that for the calling thread. */

/* A list with the schema of each operator, as `relight operators` prints them. */
RELIGHT_API relight_status relight_operators(relight_value** schemas);
/* Runs one of those. "aten::add.Tensor" names an overload,
 * "aten::sum." the unnamed one, and "aten::add" the first that takes the arguments. Those are in
 * the schema's order, and the last may be left to their defaults. Tensors on a GPU must be ordered
 * by its default stream. A write to a weight reaches its module's clones too. `result` may be NULL.
 */
RELIGHT_API relight_status relight_call_operator(const char* name, relight_value* const* arguments,
                                                 size_t count, relight_value** result);
/* Does what `relight_call` does, as eager work. Gradients go back from the result to the arguments,
 * and not to the module's weights. */
RELIGHT_API relight_status relight_call_recorded(relight_module* module, const char* method,
                                                 relight_value* const* arguments, size_t count,
                                                 relight_value** result);
/* Makes the tensor forget its `.grad`. */
RELIGHT_API relight_status relight_clear_grad(relight_value* tensor);
/* The tensor's `.grad`, or None if it has none. */
RELIGHT_API relight_status relight_get_grad(const relight_value* tensor, relight_value** grad);
/* How many threads a kernel of eager work may use, in the whole process. 0 is one per core. */
RELIGHT_API relight_status relight_set_eager_threads(int32_t threads);
RELIGHT_API relight_status relight_get_eager_threads(int32_t* threads);

/* NOLINTEND(readability-identifier-naming) */
#ifdef __cplusplus
}
#endif

#endif

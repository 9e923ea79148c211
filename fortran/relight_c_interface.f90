! What the module `relight` needs of relight.h, where each function's contract stands.

module relight_c_interface
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int32_t), parameter :: dtype_int32 = 3, dtype_int64 = 4, dtype_float32 = 6, dtype_float64 = 7

  type, bind(c) :: c_tensor
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: dtype = 0, rank = 0
    type(c_ptr) :: sizes = c_null_ptr, strides = c_null_ptr
    integer(c_int32_t) :: flags = 0, device = 0
    type(c_ptr) :: cuda_stream = c_null_ptr
  end type

  type, bind(c) :: c_options
    integer(c_size_t) :: size = 0
    integer(c_int32_t) :: jit = 0, threads = 0, copy_weights = 0, device = 0
    type(c_ptr) :: cuda_stream = c_null_ptr, cache_folder = c_null_ptr
    integer(c_size_t) :: memory_limit = 0
    type(c_ptr) :: operators = c_null_ptr
    integer(c_size_t) :: operator_count = 0
    real(c_double) :: time_limit = 0
    integer(c_int32_t) :: cuda_device = 0, cuda_flags = 0
    type(c_ptr) :: precompiled = c_null_ptr
  end type

  interface
    integer(c_size_t) function strlen(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
    type(c_ptr) function relight_last_error() bind(c)
      import
    end function
    integer(c_int32_t) function relight_fail(message) bind(c)
      import
      character(kind=c_char), intent(in) :: message(*)
    end function

    subroutine relight_release(value) bind(c)
      import
      type(c_ptr), value :: value
    end subroutine
    integer(c_int32_t) function relight_make_bool(flag, value) bind(c)
      import
      logical(c_bool), value :: flag
      type(c_ptr), intent(inout) :: value
    end function
    integer(c_int32_t) function relight_make_int(number, value) bind(c)
      import
      integer(c_int64_t), value :: number
      type(c_ptr), intent(inout) :: value
    end function
    integer(c_int32_t) function relight_make_float(number, value) bind(c)
      import
      real(c_double), value :: number
      type(c_ptr), intent(inout) :: value
    end function
    integer(c_int32_t) function relight_make_tuple(items, count, value) bind(c)
      import
      type(c_ptr), intent(in) :: items(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: value
    end function
    integer(c_int32_t) function relight_wrap(memory, release, context, tensor) bind(c)
      import
      type(c_tensor), intent(in) :: memory
      type(c_funptr), value :: release
      type(c_ptr), value :: context
      type(c_ptr), intent(inout) :: tensor
    end function
    integer(c_int32_t) function relight_set_requires_grad(tensor, requires_grad) bind(c)
      import
      type(c_ptr), value :: tensor
      integer(c_int), value :: requires_grad
    end function

    integer(c_int32_t) function relight_load(path, options, module) bind(c)
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_options), intent(in) :: options
      type(c_ptr), intent(inout) :: module
    end function
    subroutine relight_unload(module) bind(c)
      import
      type(c_ptr), value :: module
    end subroutine
    integer(c_int32_t) function relight_eval(module) bind(c)
      import
      type(c_ptr), value :: module
    end function
    integer(c_int32_t) function relight_warm_up(module, method, arguments, count) bind(c)
      import
      type(c_ptr), value :: module
      character(kind=c_char), intent(in), optional :: method(*)
      type(c_ptr), intent(in) :: arguments(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int32_t) function relight_call_into(module, method, arguments, count, outputs, &
                                                  output_count) bind(c)
      import
      type(c_ptr), value :: module
      character(kind=c_char), intent(in), optional :: method(*)
      type(c_ptr), intent(in) :: arguments(*), outputs(*)
      integer(c_size_t), value :: count, output_count
    end function
    integer(c_int32_t) function relight_write_outputs(module, result, outputs, count) bind(c)
      import
      type(c_ptr), value :: module, result
      type(c_ptr), intent(in) :: outputs(*)
      integer(c_size_t), value :: count
    end function
    integer(c_int32_t) function relight_call_with_gradients(module, method, arguments, count, weights, &
                                                            cuda_stream, result, gradients) bind(c)
      import
      type(c_ptr), value :: module, weights, cuda_stream
      character(kind=c_char), intent(in), optional :: method(*)
      type(c_ptr), intent(in) :: arguments(*)
      integer(c_size_t), value :: count
      type(c_ptr), intent(inout) :: result, gradients
    end function
  end interface
end module

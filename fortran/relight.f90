! relight for Fortran 2018, over its C interface. docs/fortran.md is its guide.
!
! A compiled module suits only its own compiler, so a host compiles this folder with its sources.

! Each procedure that can fail takes `stat` and `errmsg`, as `allocate` does, and without `stat` it
! stops the program.
module relight
  use relight_c_interface
  implicit none
  private

  ! An argument or an output of a call. Giving it another value releases the one that it had.
  type, public :: relight_value
    ! This is for the C interface.
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: release, requires_grad
    procedure, private :: wrap_int32, wrap_int64, wrap_real32, wrap_real64
    generic :: wrap => wrap_int32, wrap_int64, wrap_real32, wrap_real64
    procedure, private :: set_logical, set_int32, set_int64, set_real32, set_real64
    generic :: set => set_logical, set_int32, set_int64, set_real32, set_real64
  end type

  type, public :: relight_module
    ! This is for the C interface.
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: load, unload, eval, warm_up, call_into, call_with_gradients
  end type

contains

  subroutine report(status, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), pointer :: letters(:)
    character(:), allocatable :: message

    if (present(stat)) stat = status
    if (status == 0) return
    call c_f_pointer(relight_last_error(), letters, [strlen(relight_last_error())])
    message = transfer(letters, repeat(" ", size(letters)))
    if (.not. present(stat)) error stop "relight: " // message
    if (present(errmsg)) errmsg = message
  end subroutine

  ! Leaves `name` unallocated without a method, which C then gets as NULL.
  subroutine name_for_c(method, name)
    character(*), intent(in), optional :: method
    character(:, c_char), allocatable, intent(out) :: name
    if (present(method)) name = trim(method) // c_null_char
  end subroutine

  impure elemental subroutine release(self)
    class(relight_value), intent(inout) :: self
    call relight_release(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! Makes a tensor of an array or a scalar without a copy, so that must be a target which outlives it.
  ! `array(i, j)` is `tensor[i - 1, j - 1]`, or `tensor[j - 1, i - 1]` if it is `reversed`.
  subroutine wrap_any(self, array, dtype, reversed, stat, errmsg)
    class(relight_value), intent(inout) :: self
    type(*), target :: array(..)
    integer(c_int32_t), intent(in) :: dtype
    logical, intent(in), optional :: reversed
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), target :: sizes(15), strides(15)
    type(c_tensor) :: memory
    integer :: dim, last

    call self%release()
    if (.not. is_contiguous(array)) then
      call report(relight_fail("an array with gaps cannot be wrapped; copy it first" // c_null_char), &
                  stat, errmsg)
      return
    end if
    last = rank(array)
    sizes(:last) = shape(array, c_int64_t)
    strides(:last) = [(product(sizes(:dim - 1)), dim = 1, last)]
    if (present(reversed)) then
      if (reversed) sizes(:last) = sizes(last:1:-1)
      if (reversed) strides(:last) = strides(last:1:-1)
    end if
    memory = c_tensor(dtype=dtype, rank=last, sizes=c_loc(sizes), strides=c_loc(strides))
    if (all(sizes(:last) > 0)) memory%data = c_loc(array)
    call report(relight_wrap(memory, c_null_funptr, c_null_ptr, self%handle), stat, errmsg)
  end subroutine

  subroutine wrap_int32(self, array, reversed, stat, errmsg)
    class(relight_value), intent(inout) :: self
    integer(c_int32_t), target :: array(..)
    logical, intent(in), optional :: reversed
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_any(self, array, dtype_int32, reversed, stat, errmsg)
  end subroutine

  subroutine wrap_int64(self, array, reversed, stat, errmsg)
    class(relight_value), intent(inout) :: self
    integer(c_int64_t), target :: array(..)
    logical, intent(in), optional :: reversed
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_any(self, array, dtype_int64, reversed, stat, errmsg)
  end subroutine

  subroutine wrap_real32(self, array, reversed, stat, errmsg)
    class(relight_value), intent(inout) :: self
    real(c_float), target :: array(..)
    logical, intent(in), optional :: reversed
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_any(self, array, dtype_float32, reversed, stat, errmsg)
  end subroutine

  subroutine wrap_real64(self, array, reversed, stat, errmsg)
    class(relight_value), intent(inout) :: self
    real(c_double), target :: array(..)
    logical, intent(in), optional :: reversed
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call wrap_any(self, array, dtype_float64, reversed, stat, errmsg)
  end subroutine

  ! Marks a tensor as one whose gradient may be taken.
  subroutine requires_grad(self, stat, errmsg)
    class(relight_value), intent(inout) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(relight_set_requires_grad(self%handle, 1), stat, errmsg)
  end subroutine

  subroutine set_logical(self, given)
    class(relight_value), intent(inout) :: self
    logical, intent(in) :: given
    call self%release()
    call report(relight_make_bool(logical(given, c_bool), self%handle))
  end subroutine

  subroutine set_int32(self, given)
    class(relight_value), intent(inout) :: self
    integer(c_int32_t), intent(in) :: given
    call self%release()
    call report(relight_make_int(int(given, c_int64_t), self%handle))
  end subroutine

  subroutine set_int64(self, given)
    class(relight_value), intent(inout) :: self
    integer(c_int64_t), intent(in) :: given
    call self%release()
    call report(relight_make_int(given, self%handle))
  end subroutine

  subroutine set_real32(self, given)
    class(relight_value), intent(inout) :: self
    real(c_float), intent(in) :: given
    call self%release()
    call report(relight_make_float(real(given, c_double), self%handle))
  end subroutine

  subroutine set_real64(self, given)
    class(relight_value), intent(inout) :: self
    real(c_double), intent(in) :: given
    call self%release()
    call report(relight_make_float(given, self%handle))
  end subroutine

  ! With `gpu`, the model runs on the GPU of that number, counted from 0.
  subroutine load(self, path, threads, gpu, stat, errmsg, precompiled)
    class(relight_module), intent(inout) :: self
    character(*), intent(in) :: path
    integer, intent(in), optional :: threads, gpu
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), intent(in), optional :: precompiled
    character(:, c_char), allocatable, target :: pack_path
    type(c_options) :: options

    options%size = c_sizeof(options)
    if (present(threads)) options%threads = threads
    if (present(gpu)) options%device = 1
    if (present(gpu)) options%cuda_device = gpu
    if (present(precompiled)) then
      pack_path = trim(precompiled) // c_null_char
      options%precompiled = c_loc(pack_path)
    end if
    call self%unload()
    call report(relight_load(trim(path) // c_null_char, options, self%handle), stat, errmsg)
  end subroutine

  subroutine unload(self)
    class(relight_module), intent(inout) :: self
    call relight_unload(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine eval(self, stat, errmsg)
    class(relight_module), intent(in) :: self
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call report(relight_eval(self%handle), stat, errmsg)
  end subroutine

  ! Returns once calls like this one run compiled code.
  subroutine warm_up(self, arguments, method, stat, errmsg)
    class(relight_module), intent(in) :: self
    type(relight_value), intent(in) :: arguments(:)
    character(*), intent(in), optional :: method
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, c_char), allocatable :: name

    call name_for_c(method, name)
    call report(relight_warm_up(self%handle, name, arguments%handle, size(arguments, kind=c_size_t)), &
                stat, errmsg)
  end subroutine

  ! Writes each tensor and number of the result, in order, to one of the outputs.
  subroutine call_into(self, arguments, outputs, method, stat, errmsg)
    class(relight_module), intent(in) :: self
    type(relight_value), intent(in) :: arguments(:), outputs(:)
    character(*), intent(in), optional :: method
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, c_char), allocatable :: name

    call name_for_c(method, name)
    call report(relight_call_into(self%handle, name, arguments%handle, size(arguments, kind=c_size_t), &
                                  outputs%handle, size(outputs, kind=c_size_t)), stat, errmsg)
  end subroutine

  ! Also writes the gradient for each marked argument. That is the gradient of the result's sum, with
  ! `weights` for its elements. A tuple needs a weight for each item, and a single number needs none.
  subroutine call_with_gradients(self, arguments, outputs, gradients, weights, method, stat, errmsg)
    class(relight_module), intent(in) :: self
    type(relight_value), intent(in) :: arguments(:), outputs(:), gradients(:)
    type(relight_value), intent(in), optional :: weights(:)
    character(*), intent(in), optional :: method
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:, c_char), allocatable :: name
    type(relight_value) :: tuple, result, found
    type(c_ptr) :: weighting
    integer(c_int32_t) :: status

    call name_for_c(method, name)
    weighting = c_null_ptr
    if (present(weights)) then
      call report(relight_make_tuple(weights%handle, size(weights, kind=c_size_t), tuple%handle))
      weighting = tuple%handle
      if (size(weights) == 1) weighting = weights(1)%handle
    end if
    status = relight_call_with_gradients(self%handle, name, arguments%handle, &
                                         size(arguments, kind=c_size_t), weighting, c_null_ptr, &
                                         result%handle, found%handle)
    if (status == 0) status = write_to(outputs, result)
    if (status == 0) status = write_to(gradients, found)
    call tuple%release()
    call result%release()
    call found%release()
    call report(status, stat, errmsg)
  contains
    integer(c_int32_t) function write_to(places, value)
      type(relight_value), intent(in) :: places(:), value
      write_to = relight_write_outputs(self%handle, value%handle, places%handle, &
                                       size(places, kind=c_size_t))
    end function
  end subroutine
end module

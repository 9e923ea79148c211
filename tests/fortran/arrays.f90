! Runs in the folder of arrays.py.

program arrays
  use, intrinsic :: iso_fortran_env
  use relight
  implicit none

  type(relight_module) :: model
  type(relight_value) :: given(3), taken(2), weights(2), slopes(1)
  real(real32), target :: cube(2, 3, 4), row(4), column(2), slope(2, 3, 4)
  real(real64), target :: total, none(0, 3)
  integer(int32), target :: counts(2, 2)
  integer(int64), target :: length
  character(200) :: message
  integer :: index, status

  call model%load("missing.pt", stat=status, errmsg=message)
  call expect(status /= 0 .and. message(:11) == "missing.pt:", "a missing file is named")
  call model%call_into(given(:0), taken(:0), stat=status)
  call expect(status /= 0, "a module that is not loaded is refused")
  call model%load("arrays.py", stat=status, errmsg=message, precompiled="missing.pack  ")
  call expect(status /= 0 .and. message(:13) == "missing.pack:", "a missing pack is named")
  call model%load("arrays.py     ")
  call model%eval()

  cube = reshape([(index, index = 1, 24)], shape(cube))
  call given(1)%wrap(cube)
  call given(2)%set(1)
  call given(3)%set(2_int64)
  call taken(1)%wrap(row)
  call model%warm_up(given)
  call model%call_into(given, taken(:1))
  call expect(all(nint(row) == nint(cube(2, 3, :))), "indices keep their order")
  call given(1)%wrap(cube, reversed=.true.)
  call taken(1)%wrap(column)
  call model%call_into(given, taken(:1))
  call expect(all(nint(column) == nint(cube(:, 3, 2))), "indices can be reversed")

  counts = reshape([1, 2, 3, 4], [2, 2])
  call given(1)%wrap(counts)
  call given(2)%set(.true.)
  call given(3)%set(0.5)
  call taken(1)%wrap(total)
  call taken(2)%wrap(length)
  call model%call_into(given, taken, method="clear_first_row")
  call expect(all(counts(1, :) == 0) .and. nint(total) == 3 .and. length == 2, "a script writes in place")
  call given(1)%wrap(none)
  call given(2)%set(.false.)
  call model%call_into(given, taken, method="clear_first_row")
  call expect(length == 0, "an array may be empty")

  call given(1)%wrap(cube(:, 2, :), stat=status, errmsg=message)
  call expect(status /= 0 .and. message(:18) == "an array with gaps", "a section with gaps is refused")

  call given(1)%wrap(cube)
  call given(1)%requires_grad()
  call taken(1)%wrap(row)
  call taken(2)%wrap(column)
  call weights(1)%set(3.0_real64)
  call slopes(1)%wrap(slope)
  call model%call_with_gradients(given(:1), taken, slopes, weights, method="sums")
  call expect(all(nint(slope) == 6 * nint(cube)) .and. nint(column(1)) == 144, "a weight of None counts for nothing")

contains
  subroutine expect(holds, claim)
    logical, intent(in) :: holds
    character(*), intent(in) :: claim
    if (.not. holds) error stop "it is not true that " // claim
  end subroutine
end program

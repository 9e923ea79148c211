! A plate cools, with a model for each step. The model works on Fortran's own column-major arrays.

program heat
  use, intrinsic :: iso_fortran_env, only: real64
  use relight
  implicit none

  integer, parameter :: width = 48, height = 32
  real(real64), parameter :: rate = 0.2_real64
  real(real64), target :: plate(width, height), next(width, height), slope(width, height), roughness
  type(relight_module) :: model
  type(relight_value) :: arguments(2), outputs(1), gradients(1)
  integer :: step

  plate = 0
  plate(5:12, 20:27) = 100

  call model%load("heat.py", threads=1)
  call arguments(1)%wrap(plate)
  call arguments(2)%set(rate)
  call outputs(1)%wrap(next)
  do step = 1, 500
    call model%call_into(arguments, outputs)
    plate = next
  end do
  print "(a, f0.2, a, f0.2)", "The hottest cell is at ", maxval(plate), ", and the total is ", sum(plate)
  if (abs(sum(plate) - 6400) > 1e-8) error stop "heat was lost"

  ! Heat flows down the gradient of the roughness, so that must give the same step.
  call model%call_into(arguments, outputs)
  call arguments(1)%requires_grad()
  call outputs(1)%wrap(roughness)
  call gradients(1)%wrap(slope)
  call model%call_with_gradients(arguments(:1), outputs, gradients, method="roughness")
  if (maxval(abs(plate - rate * slope - next)) > 1e-10) error stop "the gradient gives another step"

  call arguments%release()
  call outputs%release()
  call gradients%release()
  call model%unload()
end program

! Diffusion in a box with one halo layer, in array syntax. The last index picks the buffer, by the step's parity.
subroutine diffuse(u, nx, ny, nz, steps)
  !dir$ noinline
  implicit none
  integer, intent(in) :: nx, ny, nz, steps
  real(8), intent(inout) :: u(0:nx+1, 0:ny+1, 0:nz+1, 0:1)
  integer :: step, old, new, k
  do step = 0, steps - 1
    old = mod(step, 2)
    new = 1 - old
    do concurrent (k = 1:nz)
      call plane(u(:, :, k, new), u(:, :, k-1, old), u(:, :, k, old), u(:, :, k+1, old))
    end do
  end do
contains
  pure subroutine plane(out, below, here, above)
    real(8), intent(inout) :: out(0:nx+1, 0:ny+1)
    real(8), intent(in), dimension(0:nx+1, 0:ny+1) :: below, here, above
    out(1:nx, 1:ny) = 0.4d0 * here(1:nx, 1:ny) + 0.1d0 * (here(0:nx-1, 1:ny) + here(2:nx+1, 1:ny) &
      + here(1:nx, 0:ny-1) + here(1:nx, 2:ny+1) + below(1:nx, 1:ny) + above(1:nx, 1:ny))
  end subroutine
end subroutine

include "bench.inc"

subroutine run(nx, ny, steps)
  use bench
  integer :: nx, ny, steps
  real(8), allocatable :: u(:, :, :, :)
  allocate(u(0:nx+1, 0:ny+1, 0:ny+1, 0:1))
  call fill(u, size(u))
  call toggle_clock
  call diffuse(u, nx, ny, ny, steps)
  call toggle_clock
  call digest(u, size(u))
end subroutine

program main
  use bench
  call run_all(200, 220, 30)
end program

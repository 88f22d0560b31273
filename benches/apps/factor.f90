! Gaussian elimination without pivots, row by row as in a textbook, in a matrix with a leading dimension.
subroutine eliminate(a, lda, n)
  !dir$ noinline
  implicit none
  integer, intent(in) :: lda, n
  real(8), intent(inout) :: a(lda, *)
  real(8) :: factor
  integer :: i, j, k
  do k = 1, n - 1
    do i = k + 1, n
      factor = a(i, k) / a(k, k)
      a(i, k) = factor
      do j = k + 1, n
        a(i, j) = a(i, j) - factor * a(k, j)
      end do
    end do
  end do
end subroutine

include "bench.inc"

subroutine run(n, padding, unused)
  use bench
  integer :: n, padding, unused, i
  real(8), allocatable :: a(:, :)
  allocate(a(n + padding, n))
  call fill(a, size(a))
  forall (i = 1:n) a(i, i) = n
  call toggle_clock
  call eliminate(a, n + padding, n)
  call toggle_clock
  call digest(a, size(a))
end subroutine

program main
  use bench
  call run_all(1000, 3, 1)
end program

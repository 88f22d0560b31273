! Centres the variables of a table and takes their covariances. A sample is a column, so each statistic walks a row.
module statistics
  implicit none
contains
  subroutine covariance(x, mean, cov)
    !dir$ noinline
    real(8), allocatable, intent(inout) :: x(:, :)
    real(8), intent(out) :: mean(:), cov(:, :)
    integer :: a, b, n
    n = size(x, 2)
    do a = 1, size(x, 1)
      mean(a) = sum(x(a, :)) / n
      x(a, :) = x(a, :) - mean(a)
    end do
    do a = 1, size(x, 1)
      do b = 1, a
        cov(a, b) = sum(x(a, :) * x(b, :)) / max(n - 1, 1)
        cov(b, a) = cov(a, b)
      end do
    end do
  end subroutine
end module

include "bench.inc"

subroutine run(variables, samples, unused)
  use bench
  use statistics
  integer :: variables, samples, unused
  real(8), allocatable :: x(:, :), mean(:), cov(:, :)
  allocate(x(variables, samples), mean(variables), cov(variables, variables))
  call fill(x, size(x))
  call toggle_clock
  call covariance(x, mean, cov)
  call toggle_clock
  call digest(cov, size(cov))
end subroutine

program main
  use bench
  call run_all(600, 1500, 1)
end program

! A loop that does the same to each unknown of a cell becomes one loop over all, if the cells have no others.
! RUN: %cc -O3 -march=native -ffp-contract=off %s -o plain && ./plain >wanted
! RUN: %cc -O3 -march=native -ffp-contract=off %load -mllvm -hedra-lockstep-depth=2 -mllvm -hedra-stats -mllvm -hedra-only=damp %s && ./a.out 2>&1 >got && cmp wanted got
! CHECK: 9 optimized, 0 too small, 9 failed (an array is not contiguous)
module flow
  real(8), allocatable :: q(:, :, :), r(:, :, :)
  real(8) :: viscosity = 0.1d0
contains
  subroutine damp(n)
    integer, intent(in) :: n
    integer :: i, j, m
    do j = 2, size(q, 3) - 1
      do i = 1, n
        do m = 1, 5
          r(m, i, j) = r(m, i, j) - viscosity * (q(m, i, j - 1) - 2 * q(m, i, j) + q(m, i, j + 1))
        end do
      end do
    end do
  end subroutine
end module

program main
  use flow
  integer, volatile :: sizes(3) = [1, 6, 37]
  integer :: i, k, n, unknowns
  do unknowns = 5, 6
    do k = 1, 3
      n = sizes(k)
      q = reshape([(mod(i * 37, 101) / 7d0, i = 1, unknowns * n * 5)], [unknowns, n, 5])
      r = q / 3
      !dir$ noinline
      call damp(n)
      print '(z16)', iparity(transfer(r, [0_8]))
    end do
  end do
end program

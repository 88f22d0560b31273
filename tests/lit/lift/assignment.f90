! The temporary of an array assignment does not hide the loop around it.
! SAME: -ffp-contract=off
! RUN: %cc -O3 -march=native %load -Rpass=hedra -c %s
subroutine relax(n, m, steps, u)
  integer, intent(in) :: n, m, steps
  real(8), intent(inout) :: u(0:n+1, 0:m+1)
  integer :: step
  ! CHECK: :[[@LINE+1]]:{{.*}} skewed
  do step = 1, steps
    u(1:n, 1:m) = 0.3d0 * (u(0:n-1, 1:m) + u(2:n+1, 1:m) + u(1:n, 0:m-1)) - 0.1d0 * u(1:n, 2:m+1)
  end do
end subroutine

program main
  integer, volatile :: sizes(3, 5) = reshape([1, 1, 1, 0, 4, 2, 5, 18, 3, 33, 7, 19, 101, 53, 37], [3, 5])
  real(8), allocatable :: u(:)
  integer :: i, k
  do k = 1, 5
    u = [(mod(i * 37, 101) / 7d0, i = 1, (sizes(1, k) + 2) * (sizes(2, k) + 2))]
    !dir$ noinline
    call relax((sizes(1, k)), (sizes(2, k)), (sizes(3, k)), u)
    print '(z16)', iparity(transfer(u, [0_8]))
  end do
end program

! The upper triangle by columns, as LAPACK packs it.
! SAME: -ffp-contract=off
! RUN: %cc -O3 -march=native %load -Rpass=hedra -c %s
subroutine factor(n, ap)
  integer, intent(in) :: n
  real(8), intent(inout) :: ap(*)
  integer :: i, j, k, column
  real(8) :: s
  column = 0
  ! CHECK: :[[@LINE+1]]:{{.*}} optimized
  do j = 1, n
    do i = 1, j - 1
      s = ap(column + i)
      do k = 1, i - 1
        s = s - ap(k + i * (i - 1) / 2) * ap(column + k)
      end do
      ap(column + i) = s / ap(i * (i + 1) / 2)
    end do
    column = column + j
  end do
end subroutine

program main
  integer, volatile :: sizes(6) = [0, 1, 2, 9, 34, 101]
  real(8), allocatable :: ap(:)
  integer :: i, k, n
  do k = 1, 6
    n = sizes(k)
    ap = [(mod(i * 37, 101) / 70d0, i = 1, n * (n + 1) / 2)]
    ap([(i * (i + 1) / 2, i = 1, n)]) = n
    !dir$ noinline
    call factor(n, ap)
    print '(z16)', iparity(transfer(ap, [0_8]))
  end do
end program

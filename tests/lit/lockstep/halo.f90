! Lower bounds that are arguments, a root, a test and a running minimum.
! SAME: -ffp-contract=off
! CHECK: limit_: 4 optimized, 0 too small, 0 failed
subroutine limit(low, high, rows, speed, width, sound, step)
  integer, intent(in) :: low, high, rows
  real(8), intent(in), dimension(low - 2:high + 2, 0:rows + 1) :: speed, width
  real(8), intent(inout) :: sound(low - 2:high + 2, 0:rows + 1), step
  integer :: i, j
  do j = 1, rows
    do i = low, high
      sound(i, j) = sqrt(width(i - 1, j) / (1 + width(i + 2, j - 1)))
      if (speed(i, j) > speed(i, j + 1)) step = min(step, width(i, j) / (speed(i, j) + sound(i, j)))
    end do
  end do
end subroutine

program main
  integer, volatile :: sizes(5) = [0, 1, 7, 33, 100]
  real(8), allocatable :: a(:), b(:), c(:)
  real(8) :: step
  integer :: i, k, n
  do k = 1, 5
    n = sizes(k)
    a = [(mod(i * 37, 101) / 70d0, i = 1, (n + 4) * 11)]
    b = a(size(a):1:-1) + 1
    c = a
    step = 9
    !dir$ noinline
    call limit(k - 3, k - 4 + n, 9, a, b, c, step)
    print '(z16)', iparity(transfer(c, [0_8])), step
  end do
end program

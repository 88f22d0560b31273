! flang fuses whatever it can, so a higher level must not give it the chance.
! REQUIRES: test "$(uname -m)" = x86_64
! RUN: %cc -O2 %s -o plain && ./plain >wanted
! RUN: HEDRA_FLAGS='-hedra-cpus=x86-64-v3 -hedra-stats' %cc -O2 %load %s -o new && ./new >got && cmp wanted got
! CHECK: 1 optimized
! RUN: HEDRA_FLAGS=-hedra-cpus=x86-64-v3 %cc -O2 %load -S %s -o new.s && ! grep -q fmadd new.s && grep -q ymm new.s
subroutine multiply(n, a, b, c)
  integer, intent(in) :: n
  real(8), intent(in) :: a(n, n), b(n, n)
  real(8), intent(inout) :: c(n, n)
  do i = 1, n
    do j = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

program main
  integer, volatile :: n = 150
  real(8) :: a(150, 150), c(150, 150)
  a = reshape([(1d0 / k, k = 1, size(a))], shape(a))
  c = 0
  call multiply((n), a, a, c)
  print '(z16)', c
end program

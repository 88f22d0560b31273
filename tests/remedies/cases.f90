! Each nest walks along rows, which another order would mend.

! REMEDY: move it out of the loops
subroutine f(n, a)
  real(8) :: a(n, n)
  do i = 1, n
    do j = 1, n
      a(i, j) = 2 * a(i, j)
#ifndef FOLLOWED
      print *, a(i, j)
#endif
    end do
  end do
end subroutine

! REMEDY: move it out of the loops
subroutine f(n, a, noise)
  real(8) :: a(n, n), noise(n, n)
#ifdef FOLLOWED
  call random_number(noise)
#endif
  do i = 1, n
    do j = 1, n
#ifndef FOLLOWED
      call random_number(noise(i, j))
#endif
      a(i, j) = a(i, j) + noise(i, j)
    end do
  end do
end subroutine

! REMEDY: allocate before the loops, and write array expressions as `do` loops
subroutine f(n, a, sums)
  real(8) :: a(n, n)
  real(8), allocatable :: sums(:)
#ifdef FOLLOWED
  allocate(sums(n))
#endif
  do i = 1, n
#ifndef FOLLOWED
    if (allocated(sums)) deallocate(sums)
    allocate(sums(n))
#endif
    do j = 1, n
      sums(j) = 2 * a(i, j)
      a(i, j) = sums(j)
    end do
  end do
end subroutine

! REMEDY: write it as `do` loops
subroutine f(n, a, b)
  real(8), pointer :: a(:, :), b(:, :)
  do i = 1, n
#ifndef FOLLOWED
    a(i, :) = b(i, :)
#endif
    do j = 1, n
#ifdef FOLLOWED
      a(i, j) = b(i, j)
#endif
      a(i, j) = 2 * a(i, j)
    end do
  end do
end subroutine

! REMEDY: write `!dir$ forceinline` before the call
! FLAGS: -mllvm -hedra-no-lockstep -mllvm -inline-threshold=0 -mllvm -locally-hot-callsite-threshold=0
subroutine advance(x)
  real(8) :: x
  x = (((((((((((x**2 + 1)**2 - 2)**2 + 3)**2 - 4)**2 + 5)**2 - 6)**2 + 7)**2 - 8)**2 + 9)**2 - 1)**2 + 2)**2 - 3
end subroutine

subroutine f(n, a)
  real(8) :: a(n, n)
  do i = 1, n
    do j = 1, n
#ifdef FOLLOWED
      !dir$ forceinline
#endif
      call advance(a(i, j))
    end do
  end do
end subroutine

! REMEDY: make its body visible in this file, or move it out of the loops
#ifdef FOLLOWED
subroutine twice(cell)
  real(8) :: cell
  cell = 2 * cell
end subroutine
#endif

subroutine f(n, a)
  real(8) :: a(n, n)
  do i = 1, n
    do j = 1, n
      call twice(a(i, j))
    end do
  end do
end subroutine

! REMEDY: remove it to let Hedra decide
subroutine f(n, a)
  real(8) :: a(n, n)
  do i = 1, n
#ifndef FOLLOWED
    !dir$ unroll 2
#endif
    do j = 1, n
      a(i, j) = 2 * a(i, j)
    end do
  end do
end subroutine

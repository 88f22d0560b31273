! Copies between sections of one array keep their meaning, however the two overlap. Text stays with the library.
! RUN: %cc -O3 %s -o plain && ./plain >wanted
! RUN: %cc -O3 %load -Rpass=hedra %s -o new && ./new >got && cmp wanted got
module copies
contains
  subroutine of_reals(q, a, b)
    real, intent(inout) :: q(:, :, :)
    integer, intent(in) :: a(3, 3), b(3, 3)
    ! CHECK: :[[@LINE+1]]:{{.*}} without a temporary
    q(a(1,1):a(2,1):a(3,1), a(1,2):a(2,2):a(3,2), a(1,3):a(2,3):a(3,3)) = q(b(1,1):b(2,1):b(3,1), b(1,2):b(2,2):b(3,2), b(1,3):b(2,3):b(3,3))
  end subroutine

  subroutine of_complex(z, a, b)
    complex(8), intent(inout) :: z(7, 7)
    integer, intent(in) :: a(3, 3), b(3, 3)
    ! CHECK: :[[@LINE+1]]:{{.*}} without a temporary
    z(a(1,1):a(2,1):a(3,1), a(1,2):a(2,2):a(3,2)) = z(b(1,1):b(2,1):b(3,1), b(1,2):b(2,2):b(3,2))
  end subroutine

  subroutine of_text(c, a, b)
    character(4), intent(inout) :: c(7)
    integer, intent(in) :: a(3, 3), b(3, 3)
    ! CHECK-NOT: without a temporary
    c(a(1,1):a(2,1):a(3,1)) = c(b(1,1):b(2,1):b(3,1))
  end subroutine
end module

program main
  use copies
  integer(8) :: seed = 1
  real :: q(7, 7, 7)
  complex(8) :: z(7, 7)
  character(4) :: c(7)
  integer :: a(3, 3), b(3, 3), trial, dim, count, step
  do trial = 1, 40000
    do dim = 1, 3
      step = 1 + draw(5) / 4
      count = draw(8 / step)
      a(:, dim) = section(count, step)
      b(:, dim) = section(count, merge(1, step, draw(9) == 0))
      if (draw(2) == 0) b(:, dim) = a(:, dim)
    end do
    q = reshape([(i, i = 1, 343)], shape(q))
    z = cmplx(q(:, :, 1), q(:, :, 2), 8)
    c = [(repeat(achar(64 + i), 4), i = 1, 7)]
    !dir$ noinline
    call of_reals(q, a, b)
    !dir$ noinline
    call of_complex(z, a, b)
    !dir$ noinline
    call of_text(c, a, b)
    print *, sum(int(pack(q, .true.), 8) * [(i * i, i = 1, 343)]), sum(pack(z, .true.) * [(i * i, i = 1, 49)]), c
  end do
contains
  integer function draw(below)
    integer, intent(in) :: below
    seed = modulo(seed * 48271, 2147483647_8)
    draw = modulo(seed / 7, int(below, 8))
  end function

  function section(count, step)
    integer, intent(in) :: count, step
    integer :: section(3), first
    first = 1 + draw(7 - max(count - 1, 0) * step)
    section = [first, first + (count - 1) * step, step]
    if (draw(4) == 0) section = [section(2), first, -step]
  end function
end program

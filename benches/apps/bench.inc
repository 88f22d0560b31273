! What the Fortran programs share: seeded inputs, a digest of results, a stopwatch and the sizes to run.
module bench
  implicit none
  integer(8) :: state = 88172645463325252_8, ticks = 0, rate
contains
  subroutine fill(values, count)
    integer :: count, i
    real(8) :: values(count)
    do i = 1, count
      state = ieor(state, shiftl(state, 13))
      state = ieor(state, shiftr(state, 7))
      state = ieor(state, shiftl(state, 17))
      values(i) = shiftr(state, 11) * 2d0**(-53)
    end do
  end subroutine

  subroutine digest(values, count)
    integer :: count, i
    real(8) :: values(count)
    integer(8) :: total
    total = count
    do i = 1, count
      total = ieor(ishftc(total, 7), transfer(values(i), total))
      total = ieor(total, shiftr(total, 29))
    end do
    print '(z16.16)', total
  end subroutine

  subroutine toggle_clock
    integer(8) :: now
    call system_clock(now, rate)
    ticks = now - ticks
  end subroutine

  subroutine run_all(x, y, z)
    integer :: x, y, z, i
    integer, parameter :: odd(3, 6) = reshape([1, 1, 1, 2, 3, 2, 5, 18, 1, 13, 7, 9, 32, 16, 24, 45, 37, 19], [3, 6])
    external :: run
    if (command_argument_count() == 0) call run(x, y, z)
    do i = 1, 6 * command_argument_count()
      call run(odd(1, i), odd(2, i), odd(3, i))
    end do
    write (0, '(a, f12.6)') 'time: ', real(ticks, 8) / rate
  end subroutine
end module

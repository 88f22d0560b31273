! Lines whose routines are in another file wait for link time, and LLVM does not vectorize inside them before.
! RUN: f="-O3 -march=native -ffp-contract=off -cpp"; %cc $f -DLIBRARY -c %s -o blocks.o && %cc $f %s blocks.o -o plain && ./plain >wanted
! RUN: f="-O3 -march=native -ffp-contract=off -cpp -flto"; export HEDRA_FLAGS='-hedra-stats -hedra-no-trials'; %hedra fortran $f -DLIBRARY -c %s -o blocks.o && %hedra fortran $f -fuse-ld=lld %s blocks.o -o new && ./new 2>&1 >got && cmp wanted got
! CHECK: hedra: ld-temp.o{{.*}}: 1 optimized, 0 too small, 0 failed
! REMEDY: link through Hedra's wrapper with -fuse-ld=lld
! RUN: %hedra fortran -O3 -march=native -ffp-contract=off -cpp -flto -Rpass-missed=hedra -c %s 2>&1
! CHECK: is looked at when the program is linked; link through Hedra's wrapper with -fuse-ld=lld
#ifdef LIBRARY
subroutine eliminate(d, r)
  real(8) :: d(3, 3), r(3)
  integer :: p, row
  do p = 1, 3
    r(p) = r(p) / d(p, p)
    d(p, :) = d(p, :) / d(p, p)
    do row = p + 1, 3
      r(row) = r(row) - d(row, p) * r(p)
      d(row, :) = d(row, :) - d(row, p) * d(p, :)
    end do
  end do
end subroutine
#else
module fields
  real(8), allocatable :: r(:, :, :, :)
  real(8) :: blocks(3, 3, 40)
  logical :: is_traced = .false.
end module

subroutine solve(lines, length)
  use fields
  integer :: lines, length, i, j, m, n
  do j = 1, lines
    do i = 1, length
      do n = 1, 3; do m = 1, 3
        blocks(m, n, i) = merge(4, 0, m == n) + r(m, i, j, 1) / (1 + r(n, i, j, 1)**2)
      end do; end do
    end do
    if (is_traced) print *, j
    do i = 2, length
      r(1:3, i, j, 1) = r(1:3, i, j, 1) - blocks(1, 3, i - 1) * r(1:3, i - 1, j, 1)
      call eliminate(blocks(1, 1, i), r(1, i, j, 1))
    end do
  end do
end subroutine

program main
  use fields
  integer, volatile :: lines = 61, length = 37
  integer :: i
  is_traced = command_argument_count() > 0
  r = reshape([(mod(i * 37, 101) / 70d0, i = 1, 3 * length * lines)], [3, length, lines, 1])
  call solve((lines), (length))
  print '(z16)', iparity(transfer(r, [0_8])), iparity(transfer(blocks, [0_8]))
end program
#endif

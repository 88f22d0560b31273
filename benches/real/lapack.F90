! Calls the BLAS with each of its options, and LAPACK's solvers, in all four types. The file includes itself for each.
#ifndef KIND_OF
program drive
  use iso_fortran_env, only: int8, int32, int64
  implicit none
  integer :: step
  integer, parameter :: sizes(4) = [1, 9, 70, 211]
  integer(int64) :: seed = 1999
  do step = 1, size(sizes)
    call singles(sizes(step)); call doubles(sizes(step))
    call single_pairs(sizes(step)); call double_pairs(sizes(step))
  end do
contains
  real(8) function draw()
    seed = modulo(seed * 48271_int64, 2147483647_int64)
    draw = seed / 2147483647d0 - 0.5d0
  end function

  subroutine digest(name, words)
    character(*), intent(in) :: name
    integer(int32), intent(in) :: words(:)
    integer(int64) :: hash
    integer :: at
    hash = 0
    do at = 1, size(words)
      hash = modulo(hash * 1000003_int64 + words(at), 2147483647_int64)
    end do
    print '(a, 1x, z8.8)', name, hash
  end subroutine

#define KIND_OF 4
#define NAME singles
#define IN(name) s##name
#include "lapack.F90"
#undef NAME
#undef IN
#define PAIRS
#define NAME single_pairs
#define IN(name) c##name
#include "lapack.F90"
#undef NAME
#undef IN
#undef KIND_OF
#define KIND_OF 8
#define NAME double_pairs
#define IN(name) z##name
#include "lapack.F90"
#undef NAME
#undef IN
#undef PAIRS
#define NAME doubles
#define IN(name) d##name
#include "lapack.F90"
end program
#else
  subroutine NAME(n)
    integer, intent(in) :: n
#ifdef PAIRS
    complex(KIND_OF) :: a(n+3, n), b(n+3, n), c(n+3, n), d(n+3, n), e(n+3, n), tau(n), work(200*n+200), one, half
    real(KIND_OF) :: scratch(10*n)
#else
    real(KIND_OF) :: a(n+3, n), b(n+3, n), c(n+3, n), d(n+3, n), e(n+3, n), tau(n), work(200*n+200), one, half
#endif
    real(KIND_OF) :: values(n)
    integer :: i, j, k, ld, pivots(n), info
    character :: side, part, turn
    ld = n + 3; one = 1; half = 0.5; d = 0; e = 0
    do j = 1, n; do i = 1, ld
      a(i, j) = cmplx(draw(), draw(), KIND_OF); b(i, j) = cmplx(draw(), draw(), KIND_OF)
    end do; a(j, j) = n; end do
#define SHOW(name, x) call digest(name, transfer(x, [0_int32]))
    do k = 0, 7
      side = merge('L', 'R', btest(k, 0)); part = merge('U', 'L', btest(k, 1)); turn = merge('N', 'T', btest(k, 2))
      c = b
      call IN(gemm)(turn, merge('N', 'C', btest(k, 0)), n, n, n, half, a, ld, b, ld, merge(half, 0*one, btest(k, 1)), c, ld)
      call IN(symm)(side, part, n, n, half, a, ld, b, ld, half, c, ld)
      call IN(syrk)(part, turn, n, n, half, b, ld, one, c, ld)
      call IN(syr2k)(part, turn, n, n, half, a, ld, b, ld, half, c, ld)
      call IN(trmm)(side, part, turn, 'N', n, n, half, a, ld, c, ld)
      call IN(trsm)(side, part, turn, 'N', n, n, one, a, ld, c, ld)
      call IN(gemv)(turn, n, n, half, a, ld, b, 1, half, c, merge(1, ld, btest(k, 0)))
      call IN(gbmv)(turn, n, n, 1, 2, half, a, ld, b, 1, half, c, 1)
      call IN(trmv)(part, turn, 'N', n, a, ld, c, 1); call IN(trsv)(part, turn, 'N', n, a, ld, c, 1)
      call IN(tpmv)(part, turn, 'U', n, b, c, 1); call IN(lacpy)(part, n, n, c, ld, d, ld)
      SHOW('blas', c); SHOW('copy', d)
    end do
    c = a; d = b; call IN(gesv)(n, n, c, ld, pivots, d, ld, info); SHOW('gesv', d)
    call IN(getri)(n, c, ld, pivots, work, size(work), info); SHOW('getri', c)
    c = a; d = b; call IN(posv)('L', n, n, c, ld, d, ld, info); SHOW('posv', d)
    c = b; d = a; call IN(sysv)('U', n, n, c, ld, pivots, d, ld, work, size(work), info); SHOW('sysv', d)
    c = a; d = b; call IN(gels)('N', ld, n, n, c, ld, d, ld, work, size(work), info); SHOW('gels', d)
    c = b; call IN(gehrd)(n, 1, n, c, ld, tau, work, size(work), info); SHOW('gehrd', c)
#ifdef PAIRS
    c = b; call IN(heev)('V', 'U', n, c, ld, values, work, size(work), scratch, info); SHOW('heev', c)
    c = b; call IN(gesvd)('S', 'S', n, n, c, ld, values, d, ld, e, ld, work, size(work), scratch, info)
#else
    c = b; call IN(syev)('V', 'U', n, c, ld, values, work, size(work), info); SHOW('syev', c)
    c = b; call IN(gesvd)('S', 'S', n, n, c, ld, values, d, ld, e, ld, work, size(work), info)
#endif
    SHOW('gesvd', d); SHOW('values', values)
    if (info /= 0) error stop 'the decomposition does not converge'
  end subroutine
#endif

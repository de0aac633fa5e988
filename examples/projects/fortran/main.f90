! Multiplies the matrix A(i, j) = i + j by the vector x(j) = j, and compares with the exact sums.
program multiply
  use, intrinsic :: iso_c_binding, only: c_double, c_int64_t, c_null_ptr
  use mpi_f08
  use matvec_mpi_interface
  implicit none

  integer(c_int64_t), parameter :: m = 10, n = 7
  integer(c_int64_t) :: rows, first_row, elements, first_element, i, j
  real(c_double), allocatable :: a(:, :), x(:), y(:)
  integer :: ranks, rank, wrong
  type(MPI_Comm) :: line

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.false.], .false., line)
  call MPI_Comm_rank(line, rank)
  call own(m, rows, first_row)
  call own(n, elements, first_element)

  ! The kernel's arrays are row-major, so its tile of rows x n is (n, rows) here.
  allocate (a(n, rows), x(elements), y(rows))
  do i = 1, rows
    a(:, i) = [(real(first_row + i + j, c_double), j = 1, n)]
  end do
  x(:) = [(real(first_element + j, c_double), j = 1, elements)]

  ! M is LOCAL. N is GLOBAL, because each rank holds whole rows of A.
  call matvec_mpi(a, x, y, rows, n, line%MPI_VAL, c_null_ptr, 0_c_int64_t)

  wrong = count(abs(y - [(real(sum([((first_row + i + j) * j, j = 1, n)]), c_double), i = 1, rows)]) > 1d-12)
  call MPI_Allreduce(MPI_IN_PLACE, wrong, 1, MPI_INTEGER, MPI_SUM, line)
  if (rank == 0) print '(a, f0.1, a, i0, a)', 'y(1) is ', y(1), '; ', wrong, ' elements are wrong'

  call MPI_Comm_free(line)
  call MPI_Finalize()
  if (wrong /= 0) error stop

contains

  ! This rank's block of an axis: its length, and how many indices come before it.
  subroutine own(extent, length, before)
    integer(c_int64_t), intent(in) :: extent
    integer(c_int64_t), intent(out) :: length, before
    integer(c_int64_t) :: extra

    extra = mod(extent, int(ranks, c_int64_t))
    length = extent / ranks + merge(1, 0, rank < extra)
    before = rank * (extent / ranks) + min(int(rank, c_int64_t), extra)
  end subroutine own
end program multiply
